"""Says each NAME:PORT's name to a listener of its own on loopback, and prints those that are cut off."""

import json
import select
import socket
import sys


def is_reset(address, target):
    name, port = target.split(":")
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with (
        socket.create_server((address, int(port)), family=family) as listener,
        socket.create_connection((address, int(port)), timeout=30) as client,
        listener.accept()[0] as server,
    ):
        client.sendall(f"GET / HTTP/1.1\r\nHost: {name}\r\n\r\n".encode())
        readable = select.select([client, server], [], [], 30)[0]
        assert readable, f"{target} was neither delivered nor reset"
        return client in readable


print(
    json.dumps(
        {address: [each for each in sys.argv[1:] if is_reset(address, each)] for address in ("127.0.0.1", "::1")}
    )
)
