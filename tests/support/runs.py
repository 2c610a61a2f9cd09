"""Stands in for ARC and the kubelets in the job ledger's tests, by writing what those would."""

import ssl
from contextlib import contextmanager
from datetime import UTC, datetime
from uuid import uuid4

from werkzeug import Request
from werkzeug.serving import make_server

from osdc_generators import kube
from support.arc import NODE, POD, RUNNER, RUNNERS, name_of
from support.servers import running

GIB = 2**30
IDENTITY = {
    "jobId": "job-7",
    "jobRepositoryName": "acme/web",
    "jobWorkflowRef": "acme/web/.github/workflows/ci.yml@refs/heads/main",
    "jobDisplayName": 'test "a", b\n',
    "workflowRunId": 12345678901,
}
OF_OUR_HOOKS = {"osdc.io/run-attempt": "3"}


def now():
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


def container(name, cpu, memory, **more):
    return {"name": name, "image": "none", "resources": {"requests": {"cpu": cpu, "memory": memory}}, **more}


def add_node(fleet, name=None, labels=(), spec=(), **status):
    labels = {"workload-type": "test", "node.kubernetes.io/instance-type": "m7i.large", **dict(labels)}
    annotations = {"osdc.io/rehearsal-kubelet": "none"}
    ready = [{"type": "Ready", "status": "True", "lastTransitionTime": now()}]
    status = {"conditions": ready, "allocatable": {"cpu": "1930m", "memory": "7Gi"}, **status}
    spec = {"taints": [kube.taint("fleet")], **dict(spec)}
    name = name or f"node-{uuid4().hex[:8]}"
    return fleet.add(NODE, name, labels=labels, annotations=annotations, spec=spec, status=status)


class Run:
    """A runner on a node of its own, whose agent has started."""

    def __init__(self, fleet, mode="container", *, identity=IDENTITY, node=None, hooks=OF_OUR_HOOKS):
        self.fleet, self.name, self.node = fleet, f"small-runner-{uuid4().hex[:5]}", node or add_node(fleet)
        self.runner, self.mode = fleet.runner(self.name, "small"), mode
        self.agent = self.add_agent()
        if identity:
            fleet.set_status(self.runner, **identity)
        self.set_state(self.agent, running={"startedAt": now()})
        if mode == "container":
            spec = {"containers": [container("job", "4", "14Gi"), container("service-0", "500m", "1Gi")]}
            self.job = self._pod(f"{self.name}-workflow", spec, labels={"runner-pod": self.name}, annotations=hooks)
            self.set_state(self.job, running={"startedAt": now()})

    def add_agent(self):
        hooks = kube.env({"ACTIONS_RUNNER_CONTAINER_HOOKS": "hook.js"} if self.mode == "container" else {})
        spec = {"containers": [container("runner", "750m", "1Gi", env=hooks)]}
        if self.mode == "docker":
            daemon = container("docker", "1", "2Gi", restartPolicy="Always")
            spec["initContainers"] = [container("copy", "1", "1Gi"), daemon]
        owner = {"apiVersion": RUNNER[0], "kind": RUNNER[1], "name": self.name, "uid": self.runner["metadata"]["uid"]}
        return self._pod(self.name, spec, metadata={"ownerReferences": [owner]})

    def _pod(self, name, spec, **more):
        return self.fleet.add(POD, name, RUNNERS, spec=spec | {"nodeName": name_of(self.node)}, **more)

    def set_state(self, pod, status=(), **state):
        main = {"name": pod["spec"]["containers"][0]["name"], "image": "none", "imageID": "", "restartCount": 0}
        state = {"running": None} | state
        status = {"phase": "Running", "containerStatuses": [main | {"ready": False, "state": state}], **dict(status)}
        self.fleet.set_status(pod, **status)

    def kill(self, pod, why="Error", **status):
        self.set_state(pod, {"phase": "Failed", **status}, terminated={"exitCode": 137, "reason": why})

    def delete(self, pod, grace=30):
        path = f"/api/v1/namespaces/{RUNNERS}/pods/{name_of(pod)}"
        self.fleet.api.request("DELETE", path, "pod", query={"gracePeriodSeconds": str(grace)})

    def report(self, result, **ended):
        """The agent exits."""
        message = f"result={result}\nattempt=2\n" if result else ""
        self.set_state(self.agent, {"phase": "Succeeded"}, terminated={"exitCode": 0, "message": message, **ended})

    def finish(self, result, grace=2):
        """The hooks delete the job's pod, the agent exits, and ARC removes the runner."""
        if self.mode == "container":
            self.delete(self.job, grace)
        self.report(result)
        self.remove()

    def remove(self):
        self.fleet.delete(self.runner)
        self.fleet.delete(self.agent)


def disrupted(reason):
    return [{"type": "DisruptionTarget", "status": "True", "reason": reason, "lastTransitionTime": now()}]


def job_runs_out_of_memory(run):
    run.kill(run.job, "OOMKilled")
    run.finish("Failed")


@contextmanager
def serving_tls(authority, application):
    """Yields the port of a function from requests to responses."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    server = make_server("127.0.0.1", 0, Request.application(application), threaded=True, ssl_context=context)
    with running(server):
        yield server.port
