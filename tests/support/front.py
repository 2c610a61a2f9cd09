"""A loopback proxy before the stack's AWS emulator and API server, with which a test fails or answers requests."""

import base64
import re
import ssl

import httpx
from werkzeug import Request, Response

from .live import aws


def refusal(status=403):
    return Response('{"message": "refused by the test"}', status)


class Front:
    """Runs reach the API server through it too, because it gives its own address as the cluster's endpoint."""

    def __init__(self, stack):
        cluster = aws(stack, "eks").describe_cluster(name="acme-ci")["cluster"]
        trusted = ssl.create_default_context(cadata=base64.b64decode(cluster["certificateAuthority"]["data"]).decode())
        self.client = httpx.Client(verify=trusted, trust_env=False, timeout=60)
        self._kube, self._aws, self._hooks = cluster["endpoint"], stack.environ["AWS_ENDPOINT_URL"], []

    def on(self, pattern, hook, times=10**6):
        """Call `hook(request)` when `METHOD /path` ends in a match. Unless it gives a response, the request goes on."""
        self._hooks.append((re.compile(f"{pattern}$"), hook, iter(range(times, 0, -1))))

    def refuse(self, pattern, status=403, **options):
        self.on(pattern, lambda _: refusal(status), **options)

    def clear(self):
        self._hooks.clear()

    @Request.application
    def __call__(self, request):
        for pattern, hook, left in self._hooks:
            if pattern.search(f"{request.method} {request.path}") and next(left, 0):
                answer = hook(request)
                if isinstance(answer, Response):
                    return answer
        upstream = self._kube if request.headers.get("Authorization", "").startswith("Bearer") else self._aws
        headers = {name: value for name, value in request.headers if name != "Host"}
        url = upstream + request.environ["REQUEST_URI"]
        reply = self.client.request(request.method, url, headers=headers, content=request.get_data())
        body = reply.content.replace(self._kube.encode(), request.host_url.rstrip("/").encode())
        return Response(body, reply.status_code, content_type=reply.headers.get("Content-Type"))
