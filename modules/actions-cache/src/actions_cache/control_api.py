"""The calls with which a job starts a save, ends it, and looks an entry up: GitHub's Twirp service, in JSON."""

import asyncio
import json
import logging
import time
from contextlib import suppress
from typing import Any

from aiohttp import web

from . import entries, layout, metrics
from .allowance import Allowance
from .bucket import Bucket
from .errors import NotUnderstood, Refused, Unavailable
from .github import GitHub
from .links import Links
from .tokens import Caller, Tokens

_SERVICE = "/twirp/github.actions.results.api.v1.CacheService"
_UPLOAD_SECONDS, _DOWNLOAD_SECONDS = 2 * 3600, 3600
# GitHub's own limits. BuildKit repeats the key among the restore keys.
_LONGEST_KEY, _MOST_RESTORE_KEYS = 512, 10
_GITHUB_SECONDS = 5

_Fields = dict[str, Any]


class ControlApi:
    """Each call has the job's token. If that is not understood, GitHub answers the call."""

    def __init__(self, bucket: Bucket, tokens: Tokens, links: Links, github: GitHub, allowance: Allowance) -> None:
        self._bucket, self._tokens, self._links, self._github = bucket, tokens, links, github
        self._allowance = allowance
        self._methods = {
            "CreateCacheEntry": self._create,
            "FinalizeCacheEntryUpload": self._finalize,
            "GetCacheEntryDownloadURL": self._look_up,
        }

    def routes(self) -> list[web.RouteDef]:
        calls = [web.post(f"{_SERVICE}/{method}", self._answer) for method in self._methods]
        return [web.get("/osdc/admission", self._admit), *calls]

    async def _admit(self, request: web.Request) -> web.Response:
        """Tell an action, before it starts, whether the cache would work for it. If not, it keeps GitHub's address."""
        try:
            if request.query.get("results_url", "").rstrip("/") != self._github.url:
                raise NotUnderstood(f"the job's artifacts do not go to {self._github.url}")
            await self._tokens.caller(request.headers.get("Authorization", ""))
            # Any call shows whether S3 answers.
            await asyncio.to_thread(self._bucket.read, f"{layout.PENDING}none")
        except (NotUnderstood, Unavailable) as error:
            metrics.ADMISSIONS.labels("declined").inc()
            logging.warning("a job was sent to GitHub's cache: %s", error)
            return web.json_response({"ok": False, "message": str(error)})
        metrics.ADMISSIONS.labels("admitted").inc()
        return web.json_response({"ok": True})

    async def _answer(self, request: web.Request) -> web.Response:
        # Such as sccache's calls, which are in protobuf.
        if request.content_type != "application/json":
            return await self._github.forward(request)
        try:
            caller = await self._tokens.caller(request.headers.get("Authorization", ""))
        except NotUnderstood:
            return await self._github.forward(request)
        method = self._methods[request.path.rpartition("/")[2]]
        return await method(request, caller, _fields(await request.read()))

    async def _create(self, request: web.Request, caller: Caller, fields: _Fields) -> web.Response:
        """Nothing is reserved, so an upload that is cut off holds no key against the next job."""
        if caller.writable is None:
            return _write_denied()
        space, key = layout.space(caller.repository, caller.writable, fields["version"]), fields["key"]
        if await asyncio.to_thread(entries.read, self._bucket, layout.entry(space, key)):
            raise Refused(409, "already_exists", "a cache entry with this key and version already exists")
        if not self._allowance.has_room(caller.repository):
            # A refusal would fail a Docker build. Look-ups find the entry there.
            logging.warning("repository %s saves to GitHub's cache: this hour's allowance is used", caller.repository)
            return await self._github.forward(request)
        deadline = int(time.time()) + _UPLOAD_SECONDS
        path = f"/uploads/{_ticket(caller, fields)}/{layout.new_upload(deadline)}"
        return web.json_response({"ok": True, "signed_upload_url": self._link(request, path, deadline)})

    async def _finalize(self, request: web.Request, caller: Caller, fields: _Fields) -> web.Response:
        """A job that loses a race for a key is told of the winner's entry, since an error would fail a Docker build."""
        if caller.writable is None:
            return _write_denied()
        pending = await asyncio.to_thread(self._bucket.read, layout.PENDING + _ticket(caller, fields))
        if not pending and (answer := await self._success_at_github(request)) is not None:
            return answer
        if not pending or layout.deadline_of(pending["upload"]) < time.time():
            raise Refused(404, "not_found", "this job has no whole and recent upload for this key and version")
        upload, size = pending["upload"], pending["size"]
        # Node sends the size as text, and Go as a number.
        if str(fields.get("size_bytes", fields.get("sizeBytes", 0))) != str(size):
            raise _invalid(f"size_bytes is not the {size} bytes that were uploaded")
        space = layout.space(caller.repository, caller.writable, fields["version"])
        entry = await asyncio.to_thread(entries.publish, self._bucket, space, fields["key"], upload, size)
        if entry.upload == upload:
            metrics.SAVES.inc()
            logging.info("repository %s saved %r to %r: %d bytes", caller.repository, entry.key, caller.writable, size)
        return web.json_response({"ok": True, "entry_id": str(entry.created)})

    async def _look_up(self, request: web.Request, caller: Caller, fields: _Fields) -> web.Response:
        if not caller.readable:
            raise Refused(403, "permission_denied", "cache read denied: the job's token may read no scope")
        restore_keys = fields.get("restore_keys", fields.get("restoreKeys")) or []
        if not isinstance(restore_keys, list) or len(restore_keys) > _MOST_RESTORE_KEYS:
            raise _invalid(f"restore_keys must be a list of at most {_MOST_RESTORE_KEYS} keys")
        keys = [fields["key"], *(_text(key, "a restore key") for key in restore_keys if key != "")]
        spaces = [layout.space(caller.repository, ref, fields["version"]) for ref in caller.readable]
        entry = await asyncio.to_thread(entries.find, self._bucket, spaces, keys)
        if entry is None:
            return await self._look_up_at_github(request)
        metrics.LOOKUPS.labels("hit").inc()
        url = self._link(request, f"/downloads/blob/{entry.upload}", int(time.time()) + _DOWNLOAD_SECONDS)
        return web.json_response({"ok": True, "signed_download_url": url, "matched_key": entry.key})

    async def _look_up_at_github(self, request: web.Request) -> web.Response:
        """BuildKit does not upload a layer that GitHub's REST API lists, so it has to be able to get it from there."""
        if (answer := await self._success_at_github(request)) is not None:
            metrics.LOOKUPS.labels("hit_at_github").inc()
            return answer
        metrics.LOOKUPS.labels("miss").inc()
        return web.json_response({"ok": False, "signed_download_url": "", "matched_key": ""})

    async def _success_at_github(self, request: web.Request) -> web.Response | None:
        """Pass the call on, and return GitHub's answer only if that says `ok`."""
        with suppress(Unavailable, ValueError):
            answer = await self._github.forward(request, _GITHUB_SECONDS)
            match json.loads(answer.text or ""):
                case {"ok": True}:
                    return answer
        return None

    def _link(self, request: web.Request, path: str, expires: int) -> str:
        return f"http://{request.host}{self._links.sign(path, expires)}"


def _ticket(caller: Caller, fields: _Fields) -> str:
    return layout.ticket(caller.repository, caller.job, fields["key"], fields["version"])


def _write_denied() -> web.Response:
    return web.json_response({"ok": False, "message": "cache write denied: the job's token may write to no scope"})


def _invalid(message: str) -> Refused:
    return Refused(400, "invalid_argument", message)


def _fields(body: bytes) -> _Fields:
    """Read a call's body, and check the two fields that every call has."""
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise Refused(400, "malformed", "the body is not a JSON object")
    for name in ("key", "version"):
        _text(fields.get(name), name)
    return fields


def _text(value: object, name: str) -> str:
    # JSON can spell half of a surrogate pair, which is no character.
    if isinstance(value, str) and 0 < len(value) <= _LONGEST_KEY and value.encode(errors="replace").decode() == value:
        return value
    raise _invalid(f"{name} must be text of 1 to {_LONGEST_KEY} characters")
