"""A MySQL connection, as Airflow's provider stores it, as the URL that the setting `data` takes."""

import json
from collections.abc import Mapping
from typing import Any

from scheduler.errors import InputError

_FOR_ITS_OWN_CLIENT = ("client", "cursor", "local_infile", "charset")
_CONNECTOR_FLAGS = {"ssl_verify_cert": "VERIFY_CA", "ssl_verify_identity": "VERIFY_IDENTITY"}


def query(extra: Mapping[str, Any]) -> dict[str, str]:
    """The URL's options. Any of the provider's ways of asking for TLS becomes an `ssl_mode`."""
    if extra.get("iam"):
        raise InputError("connection faircall_data: IAM logins work for Postgres only; give MySQL a password")
    found = {name: value for name, value in extra.items() if value and name not in _FOR_ITS_OWN_CLIENT}
    if tls := found.pop("ssl", None):
        tls = json.loads(tls) if isinstance(tls, str) else tls
        files = tls if isinstance(tls, dict) else {}
        found |= {f"ssl_{name}": files[name] for name in ("ca", "capath", "cert", "key") if files.get(name)}
        found.setdefault("ssl_mode", "REQUIRED")
    for flag, mode in _CONNECTOR_FLAGS.items():
        if found.pop(flag, None):
            found["ssl_mode"] = mode
    if "ssl_ca" in found:
        found.setdefault("ssl_mode", "REQUIRED")
    return {name: str(value) for name, value in found.items()}
