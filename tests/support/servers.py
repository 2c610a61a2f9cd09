"""Servers on loopback that last as long as a `with` block."""

import threading
from contextlib import contextmanager

from werkzeug.serving import make_server


@contextmanager
def running(server):
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def serving(application):
    """Yields the address of a WSGI application."""
    with running(make_server("127.0.0.1", 0, application, threaded=True)) as server:
        yield f"http://127.0.0.1:{server.port}"
