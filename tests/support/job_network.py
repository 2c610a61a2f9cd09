"""Holds `reach` to what a job on real nodes can do. Every host that is tried is one that the stack has set up."""

import json
import shlex
from contextlib import contextmanager
from ipaddress import ip_address, ip_network
from uuid import uuid4

from osdc_deploy.rehearsal import Job, JobStep, run_job, start_job
from osdc_generators import kube, names

from . import only
from .containers import kubectl
from .live import eventually
from .real_nodes import FIVE_MINUTES, job_pod

PORT = 8080
INTERNET = "example.com", 443
# It dials all hosts at once. One that should answer gets time, and the others get as long as the slowest of those.
_DIAL = """
import json, socket, sys, threading, time
hosts, expected = json.loads(sys.argv[1])
reached = set()
def dial(name):
    while name not in reached:
        try:
            socket.create_connection(tuple(hosts[name]), timeout=3).close()
            reached.add(name)
        except OSError:
            time.sleep(0.2)
for name in hosts:
    threading.Thread(target=dial, args=[name], daemon=True).start()
deadline = time.monotonic() + 60
while not reached >= set(expected) and time.monotonic() < deadline:
    time.sleep(0.1)
time.sleep(3)
print(json.dumps(sorted(reached)))
"""
_LISTEN = f"httpd -p {PORT} -h /etc\nwget -q -O /dev/null http://localhost:{PORT}/hostname\necho listening\nsleep 900\n"


@contextmanager
def listening_job(target, label):
    """The pod of a job that serves a port."""
    with start_job(target, label, Job([JobStep("Listen", _LISTEN)])) as job:
        job.wait_for_output("listening")
        try:
            yield job_pod(job)
        finally:
            job.cancel()
            job.result()


@contextmanager
def other_pod(api, node, annotations=None, ports=(PORT,)):
    """A pod that is no job's and serves ports, and the address of a Service for it."""
    name = f"other-{uuid4().hex[:8]}"
    listen = "socket.create_server(('::', port), family=socket.AF_INET6, dualstack_ipv6=True)"
    serve = f"import socket, time; servers = [{listen} for port in {ports}]; time.sleep(900)"
    container = {"name": "main", "image": names.AMAZON_LINUX_IMAGE, "command": ["python3", "-c", serve]}
    spec = {"nodeName": node, "containers": [container], "tolerations": [{"operator": "Exists"}]}
    service = {"selector": {"app": name}, "ports": [{"port": PORT}]}
    api.create(kube.manifest("v1", "Pod", name, "default", labels={"app": name}, annotations=annotations, spec=spec))
    address = api.create(kube.manifest("v1", "Service", name, "default", spec=service))["spec"]["clusterIP"]
    try:
        eventually(lambda: api.get("v1", "Pod", name, "default")["status"]["phase"] == "Running", FIVE_MINUTES)
        yield api.get("v1", "Pod", name, "default"), address
    finally:
        api.delete("v1", "Service", name, "default")
        api.delete("v1", "Pod", name, "default", now=True)


@contextmanager
def private_hosts(stack, target, label):
    """Hosts with private addresses, by name. One is a job of this label, and a pod has reached all the others."""
    api = target.kube
    with listening_job(target, label) as job, other_pod(api, job["spec"]["nodeName"]) as (pod, service):
        api_server = api.get("discovery.k8s.io/v1", "EndpointSlice", "kubernetes", "default")
        cache = next(
            each for each in api.find("v1", "Service", "pypi-cache") if each["metadata"]["name"].endswith("cpu")
        )
        metrics = only(each["port"] for each in cache["spec"]["ports"] if each["name"] == "metrics")
        hosts = {
            "another job": (job["status"]["podIP"], PORT),
            "a pod": (pod["status"]["podIP"], PORT),
            "a Service": (service, PORT),
            "a kubelet": (job["status"]["hostIP"], 10250),
            "the API's Service": (api.get("v1", "Service", "kubernetes", "default")["spec"]["clusterIP"], 443),
            "the API server": (api_server["endpoints"][0]["addresses"][0], api_server["ports"][0]["port"]),
            "Harbor": (api.get("v1", "Service", "harbor", "harbor-system")["spec"]["clusterIP"], 80),
            "another port of pypi-cache": (cache["spec"]["clusterIP"], metrics),
        }
        # Otherwise a job might fail to reach them only because they do not answer.
        expected = sorted(hosts.keys() - {"another job"})
        assert reached_by_a_pod(stack, pod, hosts, expected) == expected
        yield hosts


def reached_by_a_pod(stack, pod, hosts, expected):
    """The names of the hosts that a pod of `other_pod` connects to."""
    command = ["python3", "-c", _DIAL, json.dumps([hosts, expected])]
    return json.loads(kubectl(stack, "exec", pod["metadata"]["name"], "--", *command).stdout)


def promised(runner, private):
    """All hosts to try, by name, and the names of those that `reach` says this runner's jobs can reach."""
    services = {f"{each.host}:{each.port}": (each.host, each.port) for each in runner.services}
    allowed = {"the internet", *services}
    for name, (address, _) in private.items():
        is_in_a_network = any(ip_address(address) in ip_network(each) for each in runner.networks)
        if (is_in_a_network and name != "another job") or name in {each.name for each in runner.services}:
            allowed.add(name)
    return {"the internet": INTERNET, **services, **private}, sorted(allowed)


def dialling(hosts, expected):
    """The step `Dial`, which prints the names of the hosts that it connects to, as JSON."""
    return JobStep("Dial", shlex.join(["python", "-c", _DIAL, json.dumps([hosts, expected])]))


def reached_by_a_job(target, label, hosts, expected, **job):
    """The names of the hosts that a job of this label connects to."""
    result = run_job(target, label, Job([dialling(hosts, expected)], **job))
    assert result.passed, result
    return json.loads(result.step("Dial").output)
