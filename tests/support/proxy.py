"""A loopback proxy before the API server, with which a test fails, answers or holds back requests."""

import base64
import re
import socket
import ssl
from contextlib import contextmanager
from itertools import chain

import httpx
import trustme
from werkzeug import Request, Response
from werkzeug.serving import make_server

from .live import aws
from .servers import running

DROP, DROP_REPLY = object(), object()
_CLUSTER, _REGION = "acme-ci", "us-east-2"


def refusal(status=403):
    return Response('{"message": "refused by the test"}', status)


def is_write(request):
    return request.method != "GET" and "dryRun" not in request.args


class Proxy:
    """A WSGI application. Served without TLS, it stands before the AWS emulator instead."""

    def __init__(self, client, upstreams):
        self._client, self._upstreams, self._hooks = client, upstreams, []

    def on(self, pattern, hook, times=10**6):
        """Call `hook(request)` when `METHOD /path` ends in a match. It may give a Response, DROP or DROP_REPLY."""
        self._hooks.append((re.compile(f"{pattern}$"), hook, iter(range(times, 0, -1))))

    def refuse(self, pattern, status=403, **options):
        self.on(pattern, lambda _: refusal(status), **options)

    def clear(self):
        self._hooks.clear()

    @Request.application
    def __call__(self, request):
        request.get_data()
        for pattern, hook, left in self._hooks:
            if pattern.search(f"{request.method} {request.path}") and next(left, 0):
                answer = hook(request)
                if answer is DROP_REPLY:
                    self._relay(request).close()
                if answer is DROP or answer is DROP_REPLY:
                    request.environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
                    return Response()
                if isinstance(answer, Response):
                    return answer
        return self._relay(request)

    def _relay(self, request):
        url = self._upstreams[request.scheme] + request.environ["REQUEST_URI"]
        headers = {name: value for name, value in request.headers if name != "Host"}
        sent = self._client.build_request(request.method, url, headers=headers, content=request.get_data())
        reply = self._client.send(sent, stream=True)
        # Helm watches, and needs the headers before the first event.
        body = chain([b""], reply.iter_bytes())
        response = Response(body, reply.status_code, content_type=reply.headers.get("Content-Type"))
        response.call_on_close(reply.close)
        return response


def _advertise(stack, endpoint, certificate):
    httpx.post(
        f"{stack.environ['AWS_ENDPOINT_URL']}/clusters/{_CLUSTER}/update-config",
        json={"endpoint": endpoint, "certificateAuthority": {"data": certificate}},
        headers={"Authorization": f"Credential=test/date/{_REGION}/eks/aws4_request"},
        trust_env=False,
    ).raise_for_status()


@contextmanager
def proxied(stack, hook=None):
    """Meanwhile EKS gives the Proxy that this yields as the cluster's endpoint. `hook` sees every request."""
    real = aws(stack, "eks", _REGION).describe_cluster(name=_CLUSTER)["cluster"]
    endpoint, certificate = real["endpoint"], real["certificateAuthority"]["data"]
    trusted = ssl.create_default_context(cadata=base64.b64decode(certificate).decode())
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with httpx.Client(verify=trusted, trust_env=False, timeout=60) as client:
        proxy = Proxy(client, {"https": endpoint, "http": stack.environ["AWS_ENDPOINT_URL"]})
        if hook:
            proxy.on("", hook)
        with running(make_server("127.0.0.1", 0, proxy, threaded=True, ssl_context=context)) as server:
            server.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            _advertise(stack, f"https://127.0.0.1:{server.port}", base64.b64encode(authority.cert_pem.bytes()).decode())
            try:
                yield proxy
            finally:
                _advertise(stack, endpoint, certificate)
