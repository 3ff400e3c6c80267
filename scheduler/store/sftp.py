"""Checks an SFTP server's key before a password is sent to it. fsspec does not check it."""

from pathlib import Path

import paramiko

from scheduler.errors import InputError

KNOWN_HOSTS = "~/.ssh/known_hosts"


class KnownHostsOnly(paramiko.MissingHostKeyPolicy):  # type: ignore[misc]
    """A paramiko policy that accepts only the servers in the user's known_hosts file."""

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        """Raise InputError if the key is not known.

        paramiko calls this for every server, since fsspec loads no keys.
        """
        path = Path(KNOWN_HOSTS).expanduser()
        if not (path.exists() and paramiko.HostKeys(str(path)).check(hostname, key)):
            raise InputError(
                f"setting data: the key of {hostname}, {key.get_name()} {key.fingerprint}, is not in {KNOWN_HOSTS}, so "
                "it may be another server. Ask whoever runs it for that key, and add it there"
            )
