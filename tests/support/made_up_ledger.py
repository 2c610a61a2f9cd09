"""Made-up records, filed by the ledger's own code. Times are given as hours from the start of 2026-03-01."""

import random
import time
import uuid

from job_ledger import records, rolling, settling, tables
from job_ledger.jobs import Job, Stay
from job_ledger.state import Node, Pod, Runner, State
from job_ledger.store import open_key, packed

MARCH = 1_772_323_200
GIB = 2**30
_TIMES = ("from", "until")


def moment(hours):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(MARCH + round(3600 * hours)))


def _written(fields):
    """Leave out what is None, and spell the times."""
    return {
        name: moment(value) if (name.endswith("_at") or name in _TIMES) and not isinstance(value, str) else value
        for name, value in fields.items()
        if value is not None
    }


def node(name, launched, ended, **more):
    fields = {"version": 1, "id": name, "instance_type": "m7i.2xlarge", "capacity_type": "on-demand", "pool": "gone"}
    fields |= {"single_use": False, "launched_at": launched, "ready_at": launched, "ended_at": ended}
    return _written(fields | {"cpu_cores": 8, "memory_bytes": 32 * GIB, "gpus": 0} | more)


def pod(node_id, begins, ends, cores=4, gib=16, gpus=0):
    size = {"cpu_cores": cores, "memory_bytes": round(gib * GIB), "gpus": gpus}
    return _written({"node_id": node_id, "from": begins, "until": ends, **size})


def job(name, node_id, started, ended, **more):
    """By default it holds half of a `node`, and did not wait."""
    fields = {"version": 1, "id": name, "repository": "acme/app", "workflow": "ci.yml", "label": "linux"}
    fields |= {"instance_type": "m7i.2xlarge", "requested_at": started, "started_at": started, "ended_at": ended}
    pods = more.pop("pods") if "pods" in more else [pod(node_id, started, ended)]
    return _written(fields | {"result": ended and "succeeded", "pods": pods} | more)


def gap(started, ended):
    return _written({"version": 1, "id": f"gap-{started}", "started_at": started, "ended_at": ended, "reason": "down"})


def objects(**kinds):
    """File the jobs, nodes and gaps: each object's content by its key."""
    state = State()
    for kind, listed in kinds.items():
        for record in listed:
            if record.get("ended_at"):
                settling.post(state, kind, record)
            else:
                state.outbox.setdefault(open_key(kind), []).append(record)
    return {key: packed(listed) for key, listed in state.outbox.items()}


def store(folder, contents):
    for key, content in contents.items():
        (folder / key).parent.mkdir(parents=True, exist_ok=True)
        (folder / key).write_bytes(content)
    return folder


def roll(folder):
    """Make the table of each day that the folder has."""
    files = {file.relative_to(folder).as_posix(): file for file in folder.rglob("*")}
    for (kind, table), keys in rolling.by_table(files).items():
        (folder / table).parent.mkdir(parents=True, exist_ok=True)
        tables.write_table(kind, {key: files[key] for key in keys}, folder / table)
    return folder


def busy_hour(hour, jobs, repositories=200, so_far=None):
    """The objects of an hour in which so many jobs ran, with two pods each and ten jobs to a node.

    With `so_far`, the objects as they were when they had that many of the jobs.
    """
    chance, begins = random.Random(hour), MARCH + 3600 * hour

    def new_id():
        return str(uuid.UUID(int=chance.getrandbits(128)))

    def new_node():
        facts = {
            "name": f"ip-10-0-{chance.randrange(250)}-{chance.randrange(250)}.ec2.internal",
            "instance_type": "m7i.8xlarge",
            "capacity_type": "on-demand",
            "zone": "us-east-2a",
            "pool": "m7i-8xlarge",
            "single_use": False,
            "cpu_cores": 31.85,
            "memory_bytes": 118 * GIB,
            "gpus": 0,
        }
        return Node(new_id(), facts, launched_at=begins, ready_at=begins + 72, ended_at=begins + 3564)

    def stay(node, placed, ended, cores, gib, **more):
        times = {"placed_at": placed, "started_at": placed + 2, "exited_at": ended, "until": ended}
        return Stay(Pod("", "", placed, cores, int(gib * GIB), 0, node_name=node.facts["name"], **times, **more), node)

    def new_job(host):
        asked = begins + chance.randrange(1080)
        placed = max(asked, begins + 72) + int(min(chance.expovariate(1 / 30), 320))
        ended = placed + chance.randrange(360, 2080)
        repository = f"acme/service-{int(repositories * chance.random() ** 3)}"
        workflow = chance.choice(("ci.yml", "lint.yml", "release.yml", "nightly.yml"))
        identity = {
            "repository": repository,
            "workflow": workflow,
            "workflow_ref": f"{repository}/.github/workflows/{workflow}@refs/heads/main",
            "job": f"test ({chance.randrange(30)})",
            "job_id": new_id(),
            "run_id": chance.randrange(10**11),
        }
        name = f"linux-x64-small-runner-{chance.getrandbits(20):05x}"
        runner = Runner(new_id(), name, asked, "linux-x64-small", identity, assigned_at=min(asked + 9, placed))
        cause = chance.choices((None, "out-of-memory", "node-lost", "evicted"), (985, 8, 5, 2))[0]
        result = "failed" if cause else chance.choices(("succeeded", "failed", "cancelled"), (90, 7, 3))[0]
        peaks = {"peak_memory_bytes": chance.randrange(12 * GIB), "peak_cpu_cores": round(4 * chance.random(), 3)}
        agent = stay(chance.choice(nodes), asked, ended, 0.75, 1, mode="container", result=result, attempt=1)
        steps = stay(host, placed, ended, 4.32, 14.5, cause=cause, **peaks)
        return records.ended_job(Job(runner, agent, [steps], replaced=[], idle_seconds=30, reclaimed=set()), ended)

    nodes = [new_node() for _ in range(-(-jobs // 10))]
    ended = [new_job(nodes[index // 10]) for index in range(so_far or jobs)]
    return objects(jobs=ended, nodes=map(records.node_record, nodes))
