"""Samples the memory and CPU of jobs' pods at their kubelets.

It asks each kubelet itself, since the way through the API server needs `nodes/proxy`, which also allows exec. A
`docker` job can be that kubelet. So the token is that of an account with no other right than to read such metrics,
and a kubelet is believed only about its own pods.
"""

import asyncio
import logging
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from .api import Api, ApiError
from .objects import LARGEST_AMOUNT
from .pace import Pace
from .state import Pod, State

_MEMORY, _CPU = "pod_memory_working_set_bytes", "pod_cpu_usage_seconds_total"
_LINES = re.compile(rf"^(?:{_MEMORY}|{_CPU})\{{.{{1,1000}}$", re.MULTILINE)
_AT_ONCE = 32
_TIMEOUT = aiohttp.ClientTimeout(total=5)
_MOST_BYTES = 2**19
_TOKEN_SECONDS = 600


class Sampler:
    """Keeps the peaks of each pod in which steps run."""

    def __init__(
        self, api: Api, state: State, pace: Pace, environ: Mapping[str, str], reached: Callable[[], float]
    ) -> None:
        self._api, self._state, self._pace, self._reached = api, state, pace, reached
        self._account = environ["SAMPLER_ACCOUNT"], environ["OWN_NAMESPACE"]
        self._namespace = environ["RUNNER_NAMESPACE"]
        self._was_failing = False

    async def run(self) -> None:
        # An open connection to each of thousands of nodes would take more memory than all else.
        connector = aiohttp.TCPConnector(ssl=self._api.authority, force_close=True)
        async with aiohttp.ClientSession(
            connector=connector,
            timeout=_TIMEOUT,
            headers={"Accept-Encoding": "identity"},
            auto_decompress=False,
            cookie_jar=aiohttp.DummyCookieJar(),
        ) as session:
            while True:
                await asyncio.gather(self._sample_all(session), asyncio.sleep(self._pace.sample))

    async def _sample_all(self, session: aiohttp.ClientSession) -> None:
        work, failures = self._pods_by_kubelet(), []
        remaining = iter(work.items())

        async def take_turns(token: str) -> None:
            for kubelet, pods in remaining:
                # Short of CPU, the records come first.
                while time.time() - self._reached() > self._pace.idle:
                    await asyncio.sleep(self._pace.cycle / 10)
                try:
                    self._note(await _fetch(session, kubelet, token), pods)
                except Exception as error:
                    # Whatever one kubelet answers, the others are still asked.
                    failures.append(f"{kubelet}: {type(error).__name__}: {str(error)[:200]}")

        if not work:
            return
        try:
            token = await self._api.token(*self._account, _TOKEN_SECONDS)
        except (ApiError, aiohttp.ClientError, OSError, ValueError) as error:
            failures.append(f"no token: {error}")
        else:
            await asyncio.gather(*(take_turns(token) for _ in range(_AT_ONCE)))
        if failures and not self._was_failing:
            logging.warning("some jobs' peaks are not being measured, such as at %s", failures[0])
        self._was_failing = bool(failures)

    def _pods_by_kubelet(self) -> dict[str, dict[str, Pod]]:
        kubelets = {node.facts.get("name"): node.kubelet for node in self._state.nodes.values() if node.live}
        found: dict[str, dict[str, Pod]] = defaultdict(dict)
        for pod in self._state.pods.values():
            is_running = pod.started_at is not None and pod.exited_at is None and pod.until is None
            if is_running and pod.mode != "container" and (kubelet := kubelets.get(pod.node_name)):
                found[kubelet][pod.name] = pod
        return found

    def _note(self, text: str, pods: Mapping[str, Pod]) -> None:
        for name, pod_name, value, at in _samples(text, self._namespace):
            if pod := pods.get(pod_name):
                if name == _MEMORY:
                    pod.peak_memory_bytes = max(pod.peak_memory_bytes or 0, int(value))
                else:
                    _note_cpu(pod, value, at)


def _note_cpu(pod: Pod, used: float, at: float) -> None:
    if pod.cpu_sample:
        earlier, used_earlier = pod.cpu_sample
        if at - earlier < 1:
            return
        if used >= used_earlier:
            pod.peak_cpu_cores = max(pod.peak_cpu_cores or 0, round((used - used_earlier) / (at - earlier), 3))
    pod.cpu_sample = [at, used]


def _samples(text: str, namespace: str) -> Iterator[tuple[str, str, float, float]]:
    """Yield the name, pod, value and time of each. A kubelet says 0 of a pod that it cannot measure."""
    for family in text_string_to_metric_families("\n".join(_LINES.findall(text))):
        for sample in family.samples:
            at = float(sample.timestamp or time.time())
            if sample.labels.get("namespace") == namespace and 0 < sample.value < LARGEST_AMOUNT and 0 < at < 2**53:
                yield sample.name, sample.labels.get("pod", ""), sample.value, at


async def _fetch(session: aiohttp.ClientSession, kubelet: str, token: str) -> str:
    url, headers, body = f"https://{kubelet}/metrics/resource", {"Authorization": f"Bearer {token}"}, bytearray()
    async with session.get(url, headers=headers, allow_redirects=False, raise_for_status=True) as response:
        async for chunk in response.content.iter_any():
            body += chunk
            if len(body) > _MOST_BYTES:
                raise ValueError("the answer is too long")
    return body.decode()
