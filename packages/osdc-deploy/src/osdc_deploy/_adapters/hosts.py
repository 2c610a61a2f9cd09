"""Looking up the addresses of a company's hosts."""

import socket
from collections.abc import Mapping
from fnmatch import fnmatchcase
from ipaddress import ip_address

from .._core.errors import DeployError

HOSTS_VARIABLE = "OSDC_HOSTS"
"""Words `PATTERN=ADDRESS` that answer in place of DNS. Without an address, there is no such host."""


def addresses_of(host: str, environ: Mapping[str, str]) -> list[str] | None:
    """Return the host's addresses, which are none if there is no such name. Returns None if DNS gives no answer."""
    for word in environ.get(HOSTS_VARIABLE, "").split():
        pattern, _, address = word.partition("=")
        if fnmatchcase(host.lower(), pattern.lower()):
            try:
                return [str(ip_address(address))] if address else []
            except ValueError as error:
                raise DeployError(f"{HOSTS_VARIABLE} has '{word}'; expected PATTERN=ADDRESS") from error
    try:
        return sorted({str(answer[4][0]) for answer in socket.getaddrinfo(host, None)})
    except socket.gaierror as error:  # pragma: no cover - no test may ask a DNS server
        return [] if error.errno == socket.EAI_NONAME else None
