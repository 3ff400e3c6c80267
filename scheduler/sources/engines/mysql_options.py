"""Translates the options of a MySQL URL, as MySQL's clients and Airflow spell them, for PyMySQL."""

import inspect
import ssl
from typing import Any

import pymysql
import sqlalchemy as sa

from scheduler.errors import InputError

_MODES = ("disabled", "preferred", "required", "verify_ca", "verify_identity")
_FILES = ("ssl_ca", "ssl_capath", "ssl_cert", "ssl_key")
_FLAGS = ("ssl_verify_identity", "ssl_check_hostname", "ssl_verify_cert")
_YES = ("1", "true", "yes", "on")
_KNOWN = {*inspect.signature(pymysql.Connection).parameters, *_FILES, "ssl_cipher", "ssl_check_hostname"}


def _ssl_context(mode: str, files: dict[str, Any]) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=files["ssl_ca"], capath=files["ssl_capath"])
        if files["ssl_cert"]:
            context.load_cert_chain(files["ssl_cert"], files["ssl_key"])
    except OSError as error:
        raise InputError(f"setting data: a certificate or key that it names cannot be read: {error.strerror}") from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13 sets it, and MySQL's self-made certificates fail it
    context.check_hostname = mode == "verify_identity"
    if mode == "required" and not (files["ssl_ca"] or files["ssl_capath"]):
        context.verify_mode = ssl.CERT_NONE
    return context


def _implied_mode(query: dict[str, Any]) -> str:
    """Return the ssl-mode that the other TLS options imply, and remove the _FLAGS from `query`.

    A user who names a certificate or asks for verification does not want an unencrypted connection.
    """
    flags = {name: str(query.pop(name)).lower() in _YES for name in _FLAGS if name in query}
    has_ca = "ssl_ca" in query or "ssl_capath" in query
    if flags.get("ssl_verify_identity", flags.get("ssl_check_hostname", has_ca)):
        return "verify_identity"
    if has_ca or flags.get("ssl_verify_cert"):
        return "verify_ca"
    return "required" if query.keys() & {*_FILES, "ssl_cipher"} else "preferred"


def adapt_url(url: sa.URL) -> tuple[sa.URL, dict[str, Any]]:
    """Return the URL as PyMySQL needs it, and the connection arguments that a URL cannot carry.

    The arguments include `ssl` if the connection must be encrypted.
    """
    query = {name.lower().replace("-", "_").replace("sslmode", "ssl_mode"): value for name, value in url.query.items()}
    query["charset"] = "utf8mb4"  # it can encode every character, and the weekly query's collation needs it
    mode = str(query.pop("ssl_mode", "preferred")).lower()
    if mode not in _MODES:
        raise InputError(f"setting data: ssl-mode must be one of {', '.join(_MODES).upper()}")
    if unknown := sorted(set(query) - _KNOWN):
        raise InputError(f"setting data: MySQL's driver has no option {unknown[0]}")
    if "ssl" in query:
        raise InputError("setting data: in place of ssl, give ssl-mode=REQUIRED or ssl-mode=VERIFY_IDENTITY")
    if mode == "preferred":
        mode = _implied_mode(query)
    if mode == "preferred":
        return url.set(query=query), {}
    files = {name: query.pop(name, None) for name in _FILES}
    return url.set(query=query), {"ssl_disabled": True} if mode == "disabled" else {"ssl": _ssl_context(mode, files)}
