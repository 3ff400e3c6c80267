"""Checks an SFTP server's key, which fsspec does not, before a password goes to it."""

from pathlib import Path

import paramiko

from scheduler.errors import InputError

KNOWN_HOSTS = "~/.ssh/known_hosts"


class KnownHostsOnly(paramiko.MissingHostKeyPolicy):  # type: ignore[misc]
    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        """It is asked about every server, since fsspec loads no keys."""
        path = Path(KNOWN_HOSTS).expanduser()
        if not (path.exists() and paramiko.HostKeys(str(path)).check(hostname, key)):
            raise InputError(
                f"setting data: the key of {hostname}, {key.get_name()} {key.fingerprint}, is not in {KNOWN_HOSTS}, so "
                "it may be another server. Ask whoever runs it for that key, and add it there"
            )
