"""A proxy in front of the API server that fails requests as it is told."""

import base64
import http.client
import ssl
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import httpx
import trustme

from .live import aws
from .servers import running

DROP, DROP_REPLY = "drop", "drop the reply"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.decide(self)
        self.close_connection = True
        if isinstance(fault, int):
            self.send_response(fault)
            self.send_header("Content-Length", "0")
            self.send_header("Connection", "close")
            self.end_headers()
        elif fault != DROP:
            upstream = http.client.HTTPSConnection(self.server.upstream, context=self.server.trust)
            upstream.request(self.command, self.path, self.body, dict(self.headers))
            reply = upstream.getresponse()
            if fault != DROP_REPLY:
                self.send_response_only(reply.status)
                for name in ("Content-Type", "Content-Encoding", "Content-Length"):
                    if reply.getheader(name):
                        self.send_header(name, reply.getheader(name))
                self.send_header("Connection", "close")
                self.end_headers()
                while chunk := reply.read1():
                    self.wfile.write(chunk)
            upstream.close()

    def handle(self):
        with suppress(OSError, http.client.HTTPException):
            super().handle()

    def log_message(self, *_):
        pass

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay


def is_write(request):
    return request.command != "GET" and "dryRun=" not in request.path


@contextmanager
def proxied(stack, decide, cluster="acme-ci", region="us-east-2"):
    """Meanwhile EKS gives the proxy as the cluster's endpoint. `decide(request)` is a status, a drop, or None."""
    real = aws(stack, "eks", region).describe_cluster(name=cluster)["cluster"]
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.socket.listen(128)
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.decide, server.upstream = decide, urlsplit(real["endpoint"]).netloc
    server.trust = ssl.create_default_context(cadata=base64.b64decode(real["certificateAuthority"]["data"]).decode())

    def advertise(endpoint, data):
        httpx.post(
            f"{stack.environ['AWS_ENDPOINT_URL']}/clusters/{cluster}/update-config",
            json={"endpoint": endpoint, "certificateAuthority": {"data": data}},
            headers={"Authorization": f"Credential=test/date/{region}/eks/aws4_request"},
            trust_env=False,
        ).raise_for_status()

    advertise(f"https://127.0.0.1:{server.server_port}", base64.b64encode(authority.cert_pem.bytes()).decode())
    try:
        with running(server):
            yield
    finally:
        advertise(real["endpoint"], real["certificateAuthority"]["data"])
