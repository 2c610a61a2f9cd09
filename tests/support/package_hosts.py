"""Stand-ins on loopback for a package index, its file host and PyTorch's index, with their DNS and their CA."""

import hashlib
import html
import io
import json
import socketserver
import ssl
import struct
import zipfile
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import quote

import trustme

from .servers import running

JSON = "application/vnd.pypi.simple.v1+json"
BINARY = {"Content-Type": "application/octet-stream"}
CERTIFIED = ("index.example.com", "files.example.com", "torch.example.com")


def wheel(file_name, origin):
    """An installable wheel, whose module says where it came from."""
    name, version, tag = file_name.removesuffix(".whl").split("-", 2)
    files = {
        f"{name}.py": f"ORIGIN = {origin!r}\n",
        f"{name}-{version}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{name}-{version}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    record = f"{name}-{version}.dist-info/RECORD"
    files[record] = "".join(f"{path},,\n" for path in (*files, record))
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return content.getvalue()


class _Names(socketserver.BaseRequestHandler):
    """Every name is 127.0.0.1."""

    def handle(self):
        query, connection = self.request
        is_ipv4 = query[-4:-2] == b"\0\1"
        record = b"\xc0\x0c" + struct.pack("!HHIH4B", 1, 1, 60, 4, 127, 0, 0, 1) if is_ipv4 else b""
        header = query[:2] + struct.pack("!5H", 0x8180, 1, is_ipv4, 0, 0)
        connection.sendto(header + query[12:] + record, self.client_address)


def name_server():
    return running(socketserver.UDPServer(("127.0.0.1", 0), _Names))


class _Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        hosts, host = self.server.hosts, self.headers["Host"]
        hosts.requests.append(SimpleNamespace(host=host, path=self.path, headers=self.headers))
        pages = hosts.pages.get((host, self.path), {})
        kind = JSON if JSON in pages and JSON in self.headers.get("Accept", "") else "text/html"
        # As S3 does for a key that is not there.
        status, body, headers = pages.get(kind, (403 if host == hosts.torch else 404, b"", {}))
        self.send_response(status)
        sent = {"Content-Type": kind, "Content-Length": len(body), "Cache-Control": "no-store", **headers}
        for name, value in sent.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class PackageHosts:
    """One TLS server that answers by Host, and records what it is asked."""

    def __init__(self, folder):
        authority, self._tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1", *CERTIFIED).configure_cert(self._tls)
        self.certificate, self._running = folder / "certificate.pem", ExitStack()
        authority.cert_pem.write_to_path(self.certificate)
        self._tls.sni_callback = lambda _, name, __: self.server_names.append(name)
        self.pages, self.requests, self.server_names, self.port = {}, [], [], 0
        self.start()
        self.index, self.files, self.torch = (f"{name}:{self.port}" for name in CERTIFIED)
        # The index, for a client that does not use the name server.
        self.direct = f"127.0.0.1:{self.port}"

    def start(self):
        server = ThreadingHTTPServer(("127.0.0.1", self.port), _Pages)
        server.socket = self._tls.wrap_socket(server.socket, server_side=True)
        server.hosts, self.port = self, server.server_port
        self._running.enter_context(running(server))

    def stop(self):
        self._running.close()

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def serve(self, host, path, body, status=200, kind="text/html", **headers):
        content = body if isinstance(body, bytes) else body.encode()
        self.pages.setdefault((host, path), {})[kind] = (status, content, headers)

    def describe(self, name, version, *file_names):
        """The release in the index's JSON API."""
        urls = [{"filename": file_name} for file_name in file_names]
        self.serve(self.direct, f"/pypi/{name}/{version}/json", json.dumps({"urls": urls}))

    def publish(self, name, *file_names):
        """Wheels on the file host, and the project's page on the index."""
        files, links = [], []
        for file_name in file_names:
            content = wheel(file_name, "upstream")
            digest = hashlib.sha256(content).hexdigest()
            path = f"/packages/{digest[:2]}/{digest[2:]}/{quote(file_name)}"
            self.serve(self.files, path, content, **BINARY)
            url = f"https://{self.files}{path}"
            facts = {"hashes": {"sha256": digest}, "requires-python": ">=3.8", "size": len(content)}
            files.append({"filename": file_name, "url": url, **facts})
            links.append(f'<a href="{url}#sha256={digest}" data-requires-python="{html.escape(">=3.8")}">x</a><br/>')
        self.serve(self.index, f"/simple/{name}/", f"<html><body>{''.join(links)}</body></html>")
        page = {"meta": {"api-version": "1.1"}, "name": name, "files": files}
        self.serve(self.index, f"/simple/{name}/", json.dumps(page), kind=JSON)
