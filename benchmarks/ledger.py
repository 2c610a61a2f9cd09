"""Have the job ledger follow 20,000 live pods, while 30 jobs a second end and begin, and kill it halfway.

Meanwhile it makes the table of an earlier day of 120,000 jobs, and the memory of that program counts as its own.

Run: uv run python benchmarks/ledger.py. It takes about four minutes, and exits 1 if a budget is exceeded.
The ledger is its own process, with the pace of its pod. The API server and 1,250 kubelets are stand-ins on loopback,
whose objects are made from the `production` sample's runner. moto stands in for S3.
"""

import asyncio
import json
import logging
import os
import resource
import socket
import ssl
import sys
import tempfile
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import boto3
import psutil
import trustme
from aiohttp import web
from moto.server import create_backend_app

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT / "tests"), str(ROOT / "modules/job-ledger/src")]

from osdc_config import Workspace  # noqa: E402
from osdc_generators import render  # noqa: E402
from osdc_generators.kit import parse_documents  # noqa: E402
from support import variables  # noqa: E402
from support.job_ledger import LAST_WRITE, keys, ledger_process, records  # noqa: E402
from support.live import scrape  # noqa: E402
from support.made_up_ledger import busy_hour  # noqa: E402
from support.servers import serving  # noqa: E402

JOBS, NODES, JOBS_A_SECOND, SECONDS = 10_000, 1250, 30, 120
MOST_MEGABYTES, MOST_SECONDS_TO_S3 = 300, 120
BUCKET, EARLIER_DAY = "ledger", "jobs/day=2026-03-01/"
# As the agent says each, and as a record does.
RESULTS = {"Succeeded": "succeeded", "Failed": "failed", "Canceled": "cancelled"}
RUNNING = {"running": {"startedAt": "@time"}}
JOB = {
    "jobId": "@uid",
    "jobRepositoryName": "example-org/repository-@node",
    "jobWorkflowRef": "example-org/repository-@node/.github/workflows/pull.yml@refs/pull/123456/merge",
    "jobDisplayName": "linux-jammy-py3.12-gcc11 / test (default, @name)",
    "workflowRunId": 12345678901,
}

Object = dict[str, Any]


def owned_fields(value: object) -> Object:
    """What `managedFields` would say of a value, which about doubles an object's size."""
    if isinstance(value, list):
        value = {str(each.get("name", number)): each for number, each in enumerate(value) if isinstance(each, dict)}
    return {f"f:{key}": owned_fields(each) for key, each in value.items()} if isinstance(value, dict) else {}


def template(name: str, spec: Object, status: Object, **metadata: object) -> str:
    """An object as JSON, with words that start with @ for what differs between two."""
    parts = {"spec": spec, "status": status}
    writes = [{"time": "@time", "fieldsV1": owned_fields({key: part})} for key, part in parts.items()]
    common = {"name": name, "uid": "@uid", "creationTimestamp": "@born", "resourceVersion": "@version"}
    return json.dumps({"metadata": {**common, "managedFields": writes, **metadata}, **parts})


def pod_status(container: str, state: Object, phase: str = "Running") -> Object:
    kinds = "PodScheduled", "PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready"
    conditions = [{"type": kind, "status": "True", "lastTransitionTime": "@born"} for kind in kinds]
    return {"phase": phase, "conditions": conditions, "containerStatuses": [{"name": container, "state": state}]}


def lives(runners: Any) -> tuple[list[tuple[str, str, str]], list[tuple[str, str, str]]]:
    """The changes with which a job in `container` mode begins, and those with which it ends."""
    agent = runners.release("arc-linux-x64-small").values["template"]["spec"]
    file = runners.object("ConfigMap", "arc-runner-hook-linux-x64-small")["data"]["job-pod.yaml"]
    job = parse_documents(file.encode(), Path("job-pod.yaml"))[0]
    job["spec"]["containers"][0]["name"] = "job"
    placed = {"nodeName": "node-@node"}
    of_agent = {"ownerReferences": [{"kind": "EphemeralRunner", "name": "@name"}]}
    of_job = {"labels": {"runner-pod": "@name"}, "annotations": {"osdc.io/run-attempt": "1"}}
    of_job["annotations"] |= job["metadata"]["annotations"]
    deleted = of_job | {"deletionTimestamp": "@time", "deletionGracePeriodSeconds": 2}
    exited = {"terminated": {"exitCode": 0, "message": "result=@result\nattempt=1\n"}}

    def runner(change: str, status: Object) -> tuple[str, str, str]:
        labels = {"actions.github.com/scale-set-name": "ci-linux-x64-small"}
        return "ephemeralrunners", change, template("@name", {"spec": agent}, status, labels=labels)

    def agent_pod(change: str, spec: Object, status: Object) -> tuple[str, str, str]:
        return "pods", change, template("@name", agent | spec, status, **of_agent).replace("@uid", "a@uid")

    def job_pod(change: str, spec: Object, status: Object, metadata: Object) -> tuple[str, str, str]:
        return "pods", change, template("@name-workflow", job["spec"] | spec, status, **metadata)

    begin = [
        runner("ADDED", {}),
        agent_pod("ADDED", {}, {"phase": "Pending"}),
        agent_pod("MODIFIED", placed, pod_status("runner", {}, "Pending")),
        agent_pod("MODIFIED", placed, pod_status("runner", RUNNING)),
        runner("MODIFIED", {"phase": "Running"}),
        runner("MODIFIED", JOB),
        job_pod("ADDED", {}, {"phase": "Pending"}, of_job),
        job_pod("MODIFIED", placed, pod_status("job", {}, "Pending"), of_job),
        job_pod("MODIFIED", placed, pod_status("job", RUNNING), of_job),
    ]
    end = [
        job_pod("MODIFIED", placed, pod_status("job", RUNNING), deleted),
        job_pod("DELETED", placed, pod_status("job", {"terminated": {"exitCode": 0}}, "Succeeded"), deleted),
        agent_pod("MODIFIED", placed, pod_status("runner", exited, "Succeeded")),
        runner("MODIFIED", JOB),
        agent_pod("DELETED", placed, pod_status("runner", exited, "Succeeded")),
        runner("DELETED", JOB),
    ]
    return begin, end


def filled(text: str, words: dict[str, object]) -> str:
    for word, value in words.items():
        text = text.replace(f"@{word}", str(value))
    return text


def timestamp() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


class Cluster:
    """Stands in for the API server and the kubelets. It forgets no change."""

    def __init__(self, runners: Any, ports: list[int]) -> None:
        self.begin, self.end = lives(runners)
        self.objects: dict[str, dict[object, tuple[str, dict[str, object]]]] = defaultdict(dict)
        self.changes: dict[str, list[tuple[str, str, dict[str, object]]]] = defaultdict(list)
        self.lists: dict[str, tuple[int, list[tuple[str, dict[str, object]]]]] = {}
        self.running: deque[dict[str, object]] = deque()
        self.on_port: dict[int, set[object]] = defaultdict(set)
        self.ended: dict[object, tuple[float, object]] = {}
        self.ports, self.count = ports, 0
        for number, port in enumerate(ports):
            status = {
                "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "@born"}],
                "allocatable": {"cpu": "47810m", "memory": "180Gi"},
                "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
                "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
                "images": [{"names": [f"registry.example.com/image-{each}:{'a' * 130}"]} for each in range(30)],
            }
            words = {"uid": f"node-{number}", "born": timestamp(), "time": timestamp(), "version": 0}
            self.objects["nodes"][number] = template(f"node-{number}", {}, status), words
        for _ in range(JOBS):
            self.begin_a_job()
        self.changes.clear()

    def begin_a_job(self) -> None:
        self.count += 1
        name, node = f"ci-linux-x64-small-abcde-runner-{self.count:05}", self.count % NODES
        words = {"uid": f"{self.count:036}", "name": name, "node": node, "born": timestamp()}
        self.running.append(words | {"result": list(RESULTS)[self.count % len(RESULTS)]})
        self.on_port[self.ports[node]].add(name)
        self._play(self.begin, self.running[-1])

    def end_a_job(self) -> None:
        words = self.running.popleft()
        self.on_port[self.ports[words["node"]]].remove(words["name"])
        self.ended[words["uid"]] = time.monotonic(), words["result"]
        self._play(self.end, words)

    def _play(self, changes: list[tuple[str, str, str]], words: dict[str, object]) -> None:
        words = words | {"time": timestamp()}
        for kind, change, text in changes:
            key = words["uid"], "@name-workflow" in text[:50]
            self.changes[kind].append((change, text, words))
            self.objects[kind][key] = text, words
            if change == "DELETED":
                del self.objects[kind][key]

    async def answer(self, request: web.Request) -> web.StreamResponse:
        kind = request.path.rpartition("/")[2]
        if kind == "token":
            return web.json_response({"status": {"token": "dummy"}})
        if kind == "resource":
            return web.Response(text=self._metrics(request.url.port or 0))
        return await self._watch(request, kind) if "watch" in request.query else self._list(request, kind)

    def _metrics(self, port: int) -> str:
        now, lines = time.time(), []
        for pod in [*(f"{name}-workflow" for name in self.on_port[port]), *(f"daemon-{each}" for each in range(12))]:
            for of, more in (("container", 'container="job",'), ("pod", "")):
                labels = f'{{{more}namespace="{"kube-system" if "daemon" in pod else "arc-runners"}",pod="{pod}"}}'
                lines.append(f"{of}_cpu_usage_seconds_total{labels} {now % 10**6} {now * 1000:.0f}\n")
                lines.append(f"{of}_memory_working_set_bytes{labels} 1.5e+09 {now * 1000:.0f}\n")
        return "".join(lines)

    def _list(self, request: web.Request, kind: str) -> web.Response:
        start = int(request.query.get("continue", 0))
        if not start:
            self.lists[kind] = len(self.changes[kind]), list(self.objects[kind].values())
        (version, objects), stop = self.lists[kind], start + int(request.query["limit"])
        metadata = json.dumps({"resourceVersion": str(version), "continue": str(stop) if stop < len(objects) else ""})
        items = ",".join(filled(*each) for each in objects[start:stop])
        return web.Response(text=f'{{"metadata": {metadata}, "items": [{items}]}}')

    async def _watch(self, request: web.Request, kind: str) -> web.StreamResponse:
        response, version = web.StreamResponse(), int(request.query["resourceVersion"])
        await response.prepare(request)
        deadline = time.monotonic() + int(request.query["timeoutSeconds"])
        while time.monotonic() < deadline:
            for change, text, words in self.changes[kind][version:]:
                version += 1
                line = f'{{"type": "{change}", "object": {filled(text, words | {"version": version})}}}\n'
                await response.write(line.encode())
            await asyncio.sleep(0.05)
        return response


def used_by(pid: int) -> tuple[float, float]:
    """A process's peak memory in megabytes, and its seconds of CPU."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return int(status["VmHWM"].split()[0]) * 1024 / 1e6, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


async def watch_children(peaks: list[float], ledger: Callable[[], Any]) -> None:
    """Note the peak memory so far of the programs that the ledger has started, again and again."""
    while True:
        # Either may end meanwhile.
        with suppress(psutil.Error, OSError, KeyError):
            for child in psutil.Process(ledger().pid).children():
                # Until it runs a program of its own, it has its parent's memory.
                if "job_ledger.tables" in child.cmdline():
                    peaks.append(used_by(child.pid)[0])
        await asyncio.sleep(0.1)


def ended_jobs(s3: Any) -> list[Object]:
    """The records of this run, which may cross midnight."""
    days = {key.removeprefix("v1/").rpartition("/")[0] + "/" for key in keys(s3, BUCKET, "v1/jobs/")}
    return [each for day in days - {EARLIER_DAY} for each in records(s3, BUCKET, day)]


async def serve(cluster: Cluster, listeners: list[socket.socket], folder: Path) -> None:
    authority, context, app = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), web.Application()
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(str(folder / "ca.crt"))
    (folder / "token").write_text("dummy")
    app.add_routes([web.route("*", "/{path:.*}", cluster.answer)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    for listener in listeners:
        await web.SockSite(runner, listener, ssl_context=context).start()


async def churn(cluster: Cluster) -> None:
    started = time.monotonic()
    while (elapsed := time.monotonic() - started) < SECONDS:
        while len(cluster.ended) < elapsed * JOBS_A_SECOND:
            cluster.end_a_job()
            cluster.begin_a_job()
        await asyncio.sleep(0.1)


async def measure(folder: Path, cleanup: ExitStack) -> bool:
    rendering = render(Workspace(ROOT), "production")
    api, *kubelets = (cleanup.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(1 + NODES))
    cluster = Cluster(rendering.component("arc-runners"), [each.getsockname()[1] for each in kubelets])
    await serve(cluster, [api, *kubelets], folder)
    s3_url = cleanup.enter_context(serving(create_backend_app("s3")))
    s3 = boto3.Session("test", "test").client("s3", "us-east-1", endpoint_url=s3_url)
    s3.create_bucket(Bucket=BUCKET)
    for hour in range(24):
        for key, content in busy_hour(hour, 5000).items():
            s3.put_object(Bucket=BUCKET, Key=key, Body=content)
    pod = rendering.component("job-ledger").object("Deployment", "job-ledger")["spec"]["template"]["spec"]
    environ = variables(pod["containers"][0]) | {
        "BUCKET": BUCKET,
        "AWS_ENDPOINT_URL": s3_url,
        "AWS_USE_DUALSTACK_ENDPOINT": "false",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_EC2_METADATA_DISABLED": "true",
        "SERVICE_ACCOUNT_DIR": folder,
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": api.getsockname()[1],
    }

    async def start() -> Any:
        return await asyncio.to_thread(cleanup.enter_context, ledger_process(environ, folder / "log"))

    started, ledger = time.monotonic(), await start()
    launched = time.time()
    while (await asyncio.to_thread(scrape, ledger.port)).get(LAST_WRITE, 0) < launched + 1:
        if ledger.poll() is not None:
            return False
        await asyncio.sleep(1)
    live = len(await asyncio.to_thread(records, s3, BUCKET, "open/jobs"))
    print(f"{len(cluster.objects['pods']):,} pods of {live:,} jobs were in S3 after {time.monotonic() - started:.0f} s")

    started, cpu_before, usages = time.monotonic(), used_by(ledger.pid)[1], []
    churning, arrived, written = asyncio.create_task(churn(cluster)), {}, []
    of_children, has_table = [0.0], False
    watching = asyncio.create_task(watch_children(of_children, lambda: ledger))
    while not churning.done() or len(arrived) < len(cluster.ended) or not has_table:
        await asyncio.sleep(3)
        written = await asyncio.to_thread(ended_jobs, s3)
        has_table = bool(await asyncio.to_thread(keys, s3, BUCKET, f"v1/tables/{EARLIER_DAY}"))
        arrived = {each["id"]: arrived.get(each["id"], time.monotonic()) for each in written}
        if not usages and time.monotonic() - started > SECONDS / 2:
            usages.append(used_by(ledger.pid))
            ledger.kill()
            ledger = await start()
        if time.monotonic() - started > SECONDS + MOST_SECONDS_TO_S3:
            break
    usages.append(used_by(ledger.pid))
    watching.cancel()
    cores = (sum(cpu for _, cpu in usages) - cpu_before) / (time.monotonic() - started)

    megabytes = max(peak for peak, _ in usages) + max(of_children)
    delays = sorted(arrived[uid] - at for uid, (at, _) in cluster.ended.items() if uid in arrived)
    wanted = Counter((uid, RESULTS[result], None) for uid, (_, result) in cluster.ended.items())
    found = Counter((each["id"], each.get("result"), each.get("cause")) for each in written)
    wrong = (wanted - found).total() + (found - wanted).total()
    measured = sum("peak_cpu_cores" in each for each in written)
    print(f"{len(cluster.ended):,} jobs ended; {wrong} records are missing, doubled or wrong; {measured:,} have peaks")
    if wrong:
        print(f"Such as: {list(found - wanted)[:3]}")
    print(f"From a job's end to S3: median {delays[len(delays) // 2]:.0f} s, most {delays[-1]:.0f} s (budget 120 s)")
    print(f"Peak memory: {megabytes:.0f} MB (budget {MOST_MEGABYTES} MB), {max(of_children):.0f} MB of it for tables")
    print(f"The earlier day has {'its' if has_table else 'no'} table. CPU, without the tables: {cores:.2f} cores")
    is_right = live == JOBS and not wrong and has_table and max(of_children) > 0
    return is_right and delays[-1] <= MOST_SECONDS_TO_S3 and megabytes <= MOST_MEGABYTES


def main() -> int:
    # The stand-ins would log each request, and the connections that the kill cuts.
    logging.disable(logging.ERROR)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 8192), most_files))
    with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
        has_passed = asyncio.run(measure(Path(folder), cleanup))
        if not has_passed:
            print(Path(folder, "log").read_text()[-3000:])
    return 0 if has_passed else 1


if __name__ == "__main__":
    sys.exit(main())
