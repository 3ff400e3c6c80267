"""Converts the extras of an Airflow MySQL connection into options of the URL that the setting `data` takes."""

import json
from collections.abc import Mapping
from typing import Any

from scheduler.errors import InputError

_FOR_ITS_OWN_CLIENT = ("client", "cursor", "local_infile", "charset")
_CONNECTOR_FLAGS = {"ssl_verify_cert": "VERIFY_CA", "ssl_verify_identity": "VERIFY_IDENTITY"}


def query(extra: Mapping[str, Any]) -> dict[str, str]:
    """Return the URL's options for a connection's `extra`. Each way of asking for TLS becomes an `ssl_mode`."""
    if extra.get("iam"):
        raise InputError("connection faircall_data: IAM logins work for Postgres only; give MySQL a password")
    options = {name: value for name, value in extra.items() if value and name not in _FOR_ITS_OWN_CLIENT}
    if tls := options.pop("ssl", None):
        tls = json.loads(tls) if isinstance(tls, str) else tls
        files = tls if isinstance(tls, dict) else {}
        options |= {f"ssl_{name}": files[name] for name in ("ca", "capath", "cert", "key") if files.get(name)}
        options.setdefault("ssl_mode", "REQUIRED")
    for flag, mode in _CONNECTOR_FLAGS.items():
        if options.pop(flag, None) and str(options.get("ssl_mode")).upper() != "VERIFY_IDENTITY":  # the strictest
            options["ssl_mode"] = mode
    if "ssl_ca" in options:
        options.setdefault("ssl_mode", "REQUIRED")
    return {name: str(value) for name, value in options.items()}
