"""Stands in for EKS's authenticator, on the socket that receives all of the API server's outbound traffic."""

import base64
import json
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingUnixStreamServer
from urllib.parse import parse_qs, urlsplit

AUTHENTICATOR_HOST = "authenticator.invalid:80"
OPERATOR = "rehearsal-operator"
_PREFIX = "k8s-aws-v1."


def _is_eks_token(token: str) -> bool:
    """Its shape is checked; its signature is not."""
    try:
        query = parse_qs(urlsplit(base64.urlsafe_b64decode(token.removeprefix(_PREFIX) + "==").decode()).query)
    except ValueError:
        return False
    names_cluster = "x-k8s-aws-id" in "".join(query.get("X-Amz-SignedHeaders", ()))
    return token.startswith(_PREFIX) and query.get("Action") == ["GetCallerIdentity"] and names_cluster


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_CONNECT(self) -> None:
        """Tunnel to ourselves, and to nothing else: webhooks and aggregated APIs end here."""
        self._reply(200 if self.path == AUTHENTICATOR_HOST else 403)

    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        user = {"username": OPERATOR, "groups": ["system:masters"]}
        review["status"] = {"authenticated": _is_eks_token(review["spec"]["token"]), "user": user}
        self._reply(200, json.dumps(review).encode())

    def _reply(self, status: int, body: bytes = b"") -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def authenticator(socket: Path) -> ThreadingUnixStreamServer:
    server = ThreadingUnixStreamServer(str(socket), _Handler)
    server.daemon_threads = True
    return server
