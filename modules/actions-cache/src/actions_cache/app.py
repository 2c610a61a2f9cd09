"""Puts the service together, and turns its errors into the answers that each kind of client expects."""

import asyncio
import logging
import traceback
from concurrent.futures import ThreadPoolExecutor
from xml.sax.saxutils import escape

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import generate_latest

from . import metrics
from .allowance import Allowance
from .blocks import Blocks
from .bucket import THREADS, Bucket
from .control_api import ControlApi
from .data_api import DataApi
from .errors import Refused, Unavailable
from .github import GitHub
from .links import Links
from .tokens import Tokens


async def make_app(
    bucket: Bucket, allowance: Allowance, *, signing_key: str, issuer: str, results_url: str, max_entry_bytes: int
) -> web.Application:
    """Build the application. `issuer` signs the jobs' tokens, and `results_url` gets every call that is not ours."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
    # With a limit on connections, slow uploads would hold up everyone else. A cookie would pass from job to job.
    session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar())
    links, github = Links(signing_key), GitHub(session, results_url)

    app = web.Application(middlewares=[_answer_errors], handler_args={"auto_decompress": False})
    app.add_routes(ControlApi(bucket, Tokens(session, issuer), links, github, allowance).routes())
    app.add_routes(DataApi(bucket, Blocks(session, bucket), links, allowance, max_entry_bytes).routes())
    app.add_routes([web.get("/metrics", _metrics), web.route("*", "/{other:.*}", github.forward)])
    app.on_cleanup.append(lambda _: session.close())
    return app


async def _metrics(_: web.Request) -> web.Response:
    return web.Response(body=generate_latest(), content_type="text/plain")


@web.middleware
async def _answer_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Refused as error:
        return _error(request, error)
    except web.HTTPRequestEntityTooLarge:
        return _error(request, Refused(413, "invalid_argument", "the request's body is too large"))
    except Exception as error:
        has_job_gone = request.transport is None or isinstance(error, ConnectionError | TimeoutError)
        # Another's message might quote a header or a signed URL.
        message = str(error) if isinstance(error, Unavailable) else type(error).__name__
        if not has_job_gone:
            metrics.FAILURES.inc()
            frames = [] if isinstance(error, Unavailable) else traceback.format_tb(error.__traceback__)
            logging.error("%s", "\n".join([f"a {request.method} failed: {message}", *frames]))
        if request.transport and request.writer.output_size:
            # A download has begun, and only a cut tells its client that it is not whole.
            request.transport.abort()
        return _error(request, Refused(503, "unavailable", message))


def _error(request: web.Request, error: Refused) -> web.Response:
    if not request.path.startswith(("/uploads/", "/downloads/")):
        return web.json_response({"code": error.code, "msg": str(error)}, status=error.status)
    text = f"<Error><Code>{error.code}</Code><Message>{escape(str(error))}</Message></Error>"
    headers = {"x-ms-error-code": error.code}
    return web.Response(status=error.status, text=text, content_type="application/xml", headers=headers)
