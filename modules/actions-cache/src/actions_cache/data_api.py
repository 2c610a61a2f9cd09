"""The calls that move an entry's bytes: as much of Azure's API for block blobs as the clients use."""

import asyncio
import re
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import aclosing
from xml.etree import ElementTree

from aiohttp import web

from . import layout, metrics
from .allowance import Allowance
from .blocks import Blocks, pieces
from .bucket import Bucket
from .errors import Refused
from .links import Links

# Azure's own limit, and room for a list of so many.
_MOST_BLOCKS, _LONGEST_LIST_BYTES = 50_000, 6 * 2**20
_REMEMBERED_UPLOADS = 10_000
# A job that neither sends nor reads for this long loses its connection, and frees the memory that it holds.
_STALL_SECONDS = 60


class DataApi:
    """Each call has a signed URL. Azure's clients want three segments in its path."""

    def __init__(
        self, bucket: Bucket, blocks: Blocks, links: Links, allowance: Allowance, max_entry_bytes: int
    ) -> None:
        self._bucket, self._blocks, self._links = bucket, blocks, links
        self._allowance, self._max_entry_bytes = allowance, max_entry_bytes
        # Only this replica's share, to stop a huge upload early. The list of blocks is what the limit is held to.
        self._received: Counter[str] = Counter()

    def routes(self) -> list[web.RouteDef]:
        return [
            web.route("*", "/uploads/{ticket}/{upload}", self._upload),
            web.route("*", "/downloads/blob/{upload}", self._download),
        ]

    def _check(self, request: web.Request, *methods: str) -> None:
        self._links.check(request)
        if request.method not in methods:
            raise Refused(403, "AuthorizationPermissionMismatch", f"this URL is only for {' and '.join(methods)}")

    async def _upload(self, request: web.Request) -> web.Response:
        self._check(request, "PUT")
        match request.query.get("comp"), request.query.get("blockid"):
            case None, None:
                await self._commit(request, [await self._take_block(request, "")])
            case "block", str(block_id) if block_id:
                await self._take_block(request, block_id)
            case "blocklist", None:
                self._allowance.take(layout.repository_of(request.match_info["ticket"]), request.content_length or 0)
                await self._commit(request, await self._listed_blocks(request))
            case _:
                raise Refused(400, "InvalidQueryParameterValue", "expected a whole blob, a block or a list of blocks")
        # BuildKit crashes without this header.
        return web.Response(status=201, headers={"x-ms-request-id": request.match_info["upload"]})

    async def _take_block(self, request: web.Request, block_id: str) -> tuple[str, int]:
        upload, size = request.match_info["upload"], request.content_length
        if size is None:
            raise Refused(411, "MissingContentLengthHeader", "a block needs a Content-Length")
        self._check_size(self._received[upload] + size)
        self._allowance.take(layout.repository_of(request.match_info["ticket"]), size)
        name = layout.block(upload, block_id)
        if await self._blocks.write(name, size, _body(request)):
            metrics.BYTES.labels("saved").inc(size)
            self._received[upload] += size
        if len(self._received) > _REMEMBERED_UPLOADS:
            del self._received[next(iter(self._received))]
        return name, size

    async def _listed_blocks(self, request: web.Request) -> list[tuple[str, int]]:
        upload = request.match_info["upload"]
        block_ids = _block_ids(await request.clone(client_max_size=_LONGEST_LIST_BYTES).read())
        names = [layout.block(upload, block_id) for block_id in block_ids]
        stored = await asyncio.to_thread(list, self._bucket.objects(f"{layout.BLOBS}{upload}/"))
        sizes = {each.name: each.size for each in stored}
        if not sizes.keys() >= set(names):
            raise Refused(400, "InvalidBlockList", "the list names a block that was not uploaded")
        return [(name, sizes[name]) for name in names]

    async def _commit(self, request: web.Request, blocks: list[tuple[str, int]]) -> None:
        """Record that the upload is whole. It is no entry until its job finalises it."""
        upload, ticket = request.match_info["upload"], request.match_info["ticket"]
        size = sum(size for _, size in blocks)
        self._check_size(size)
        standing = await asyncio.to_thread(self._bucket.create, layout.block_list(upload), blocks)
        if list(map(tuple, standing)) != blocks:
            raise Refused(409, "BlobAlreadyExists", "this upload is whole, and cannot change")
        await asyncio.to_thread(self._bucket.write, layout.PENDING + ticket, {"upload": upload, "size": size})
        self._received.pop(upload, None)

    def _check_size(self, size: int) -> None:
        if size > self._max_entry_bytes:
            message = f"an entry may have at most {self._max_entry_bytes:,} bytes; see actions_cache.max_entry_size"
            raise Refused(413, "RequestBodyTooLarge", message)

    async def _download(self, request: web.Request) -> web.StreamResponse:
        self._check(request, "GET", "HEAD")
        upload = request.match_info["upload"]
        blocks = await asyncio.to_thread(self._bucket.read, layout.block_list(upload))
        if blocks is None:
            raise Refused(404, "BlobNotFound", "the entry has been deleted")
        size = sum(size for _, size in blocks)
        response = web.StreamResponse(headers={"x-ms-request-id": upload, "Accept-Ranges": "bytes"})
        start, stop = 0, size
        if wanted := request.headers.get("x-ms-range") or request.headers.get("Range"):
            start, stop = _range(wanted, size)
            response.set_status(206)
            response.headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
        response.content_length = stop - start
        if request.method == "GET":
            async with aclosing(self._blocks.read(pieces(blocks, start, stop))) as chunks:
                async for chunk in chunks:
                    # Not before the first bytes are here, so that an early failure is a status, which clients retry.
                    await response.prepare(request)
                    async with asyncio.timeout(_STALL_SECONDS):
                        await response.write(chunk)
            metrics.BYTES.labels("restored").inc(stop - start)
        return response


async def _body(request: web.Request) -> AsyncIterator[bytes]:
    while chunk := await asyncio.wait_for(request.content.readany(), _STALL_SECONDS):
        yield chunk


def _block_ids(body: bytes) -> list[str]:
    refusal = Refused(400, "InvalidXmlDocument", f"expected a BlockList of at most {_MOST_BLOCKS:,} blocks")
    # A declaration could define entities that expand without end, and each tag takes memory.
    if b"<!" in body or body.count(b"<") > 2 * _MOST_BLOCKS + 3:
        raise refusal
    try:
        root = ElementTree.fromstring(body.decode())
    except (ElementTree.ParseError, ValueError):
        raise refusal from None
    if root.tag != "BlockList":
        raise refusal
    return [element.text or "" for element in root]


def _range(header: str, size: int) -> tuple[int, int]:
    """Return the first byte, and the one after the last."""
    if found := re.fullmatch(r"bytes=([0-9]{1,18})-([0-9]{0,18})", header):
        start, stop = int(found[1]), min(size, int(found[2] or size) + 1)
        if start < stop:
            return start, stop
    raise Refused(416, "InvalidRange", f"expected one range that starts within the entry's {size} bytes")
