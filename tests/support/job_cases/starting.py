"""Images, services and the job's pod: what starts, what is waited for, and what never can start."""

import json
import re
from types import SimpleNamespace
from uuid import uuid4

import httpx

from osdc_deploy.rehearsal import Job, JobContainer, StandInImage
from osdc_deploy.rehearsal._containers.conventions import PRIVATE_LOGIN

from .. import only
from ..containers import kubectl
from ..live import eventually
from ..real_nodes import FIVE_MINUTES, RUNNERS, agent_pod, job_pod, touch_in_job
from .images import MUSL, NOT_ROOT, PRIVATE, SERVER, SICK, SLOW
from .steps import ALL_FILES, ODD, READ_ALL_FILES, SECRET, WRITE_ALL_FILES, docker, hash_of, run, until, write
from .table import CLEAN_UP, PREPARE, Case, Scenario, has_nothing_left

IN_A_MUSL_IMAGE = Scenario(
    "an image with musl",
    job=Job([], MUSL.reference),
    needs=list(MUSL.programs.values()),
    cases=[
        Case(
            "its shell and its loader are musl's",
            [run('readlink "/proc/$$/exe"; "$LD_PRELOAD" 2>&1 | head -1')],
            says=["-linux-musl/bin/mksh\nmusl libc"],
        ),
        Case("its outputs are kept", [run(WRITE_ALL_FILES, id="ended"), READ_ALL_FILES], prints=ALL_FILES),
        Case(
            "hashFiles() reads its files",
            [write({"a.lock": "one"}), run("echo ${{ hashFiles('a.lock') }}")],
            prints=f"{hash_of('one')}\n",
        ),
    ],
)


def server(port, image=SERVER.reference, options="", **more):
    check = (
        f'--health-cmd "wget -q -O /dev/null http://localhost:{port}/passwd" --health-interval 1s --health-retries 60'
    )
    return JobContainer(image, ports=[str(port)], options=f"{check} {options}", **{"command": str(port)} | more)


def with_services(contained):
    manifest = f"http://{contained.stack.environ['OSDC_IMAGE_SOURCE']}/v2/{SERVER.reference}/manifests/stand-in"
    digest = httpx.head(manifest, trust_env=False).headers["Docker-Content-Digest"]
    slowly = '-c "echo \\"$ODD\\" >/data/seen; sleep 4; touch /data/ready; exec httpd -f -h /etc -p 8005"'
    services = {
        "first": server(8001),
        "absent": JobContainer("${{ matrix.nothing }}"),
        "second_one": server(8002),
        "pinned": server(8003, f"{SERVER.reference}@{digest}"),
        "private": server(8004, PRIVATE.reference, "--memory 300m", credentials=PRIVATE_LOGIN),
        "slow": server(
            8005, entrypoint="sh", command=slowly, volumes=["data:/data"], variables={"ODD": ODD, "A": SECRET}
        ),
        "checked": JobContainer(SLOW.reference, credentials=PRIVATE_LOGIN, volumes=["data:/data"]),
        "unchecked": JobContainer(SICK.reference, options="--no-healthcheck --pull missing"),
    }
    return {"services": services}


def look_at_the_pod(contained, running):
    running.wait_for_output("look now")
    seen = SimpleNamespace(pod=job_pod(running), agent=agent_pod(contained, running), objects=running.objects())
    as_agent = f"--namespace={RUNNERS}", f"--as=system:serviceaccount:{RUNNERS}:arc-agent"
    seen.logs = kubectl(contained.stack, "logs", seen.pod["metadata"]["name"], "service-0", *as_agent, check=False)
    touch_in_job(contained, running, "/tmp/go")
    return seen


def is_owned_by_its_agent(outcome):
    assert only(outcome.seen.pod["metadata"]["ownerReferences"])["uid"] == outcome.seen.agent["metadata"]["uid"]


def names_its_job(outcome):
    metadata = outcome.seen.pod["metadata"]
    values = [*metadata["labels"].values(), *metadata["annotations"].values()]
    for value in ("rehearsal/rehearsal", "1234", "rehearsal"):
        assert value in values


def has_no_secret(outcome):
    for secret in (SECRET, PRIVATE_LOGIN[1]):
        assert secret not in json.dumps(outcome.seen.pod)


def pulls_every_image(outcome):
    assert {each["imagePullPolicy"] for each in outcome.seen.pod["spec"]["containers"]} == {"Always"}


def mounts_no_logs_or_images(outcome):
    assert "/var/log" not in json.dumps(outcome.seen.pod["spec"]["volumes"])
    assert "containerd" not in json.dumps(outcome.seen.pod["spec"]["volumes"])


def is_refused_logs(outcome):
    assert 'cannot get resource "pods/log"' in outcome.seen.logs.stderr


def takes_no_port_of_the_node(outcome):
    assert "hostPort" not in json.dumps(outcome.seen.pod)


def gives_services_memory(outcome):
    services = [each for each in outcome.seen.pod["spec"]["containers"] if each["name"] != "job"]
    limits = [each["resources"]["limits"]["memory"] for each in services]
    assert limits[3] in ("300Mi", str(300 << 20))
    assert "128Mi" not in limits


def reach(host, port):
    return run(f"wget -q -O - http://{host}:{port}/group | head -1")


LOOK = "the pod is owned by its agent"
WITH_SERVICES = Scenario(
    "services, and a user who is not root",
    job=Job(
        [],
        JobContainer(
            NOT_ROOT.reference, variables={"A": SECRET}, options=f"-e B={SECRET}", volumes=["data:/data", "/seeded"]
        ),
    ),
    before=with_services,
    meanwhile=look_at_the_pod,
    cases=[
        Case("the job starts only when its services are healthy", [run("ls /data/ready")], prints="/data/ready\n"),
        Case("it waits for a private image's own HEALTHCHECK too", [run("ls /data/checked")], prints="/data/checked\n"),
        Case("--no-healthcheck turns that off", step=PREPARE, says=["service unchecked: the job does not wait"]),
        Case(
            "a volume starts with the image's files, and their owners",
            [run("cat /seeded/file; stat -c %u /seeded /seeded/file; grep -c ' /seeded ' /proc/mounts")],
            prints="from the image\n1234\n1234\n1\n",
        ),
        Case(
            "the user writes the workspace and the home folder",
            [run('touch a ~/a "$RUNNER_TEMP/a"; id -u')],
            prints="1234\n",
        ),
        Case("the user's outputs are kept", [run(WRITE_ALL_FILES, id="ended"), READ_ALL_FILES], prints=ALL_FILES),
        Case(
            "the image's libraries are for its steps only",
            [run("echo $LD_PRELOAD $LD_LIBRARY_PATH")],
            prints="/opt/libc.so.6 /opt\n",
        ),
        Case("a service has its name", [reach("first", 8001)], prints="root:x:0:\n"),
        Case(
            "a second one of that image has its own, with an underscore",
            [reach("second_one", 8002)],
            prints="root:x:0:\n",
        ),
        Case("a service may be pinned by digest", [reach("pinned", 8003)], prints="root:x:0:\n"),
        Case("a service is pulled with its credentials", [reach("private", 8004)], prints="root:x:0:\n"),
        Case(
            "a service's port is in the job's context",
            [reach("localhost", "${{ job.services.pinned.ports[8003] }}")],
            prints="root:x:0:\n",
        ),
        Case("a service's variables are unaltered", [run("cat /data/seen")], prints=f"{ODD}\n"),
        Case(
            "a docker:// step reaches a service", [docker("wget -q -O - http://first:8001/group")], says=["root:x:0:\n"]
        ),
        Case(LOOK, [run(f"echo look now; {until('/tmp/go')}")], check=is_owned_by_its_agent),
        Case("the pod names its repository, run and job", step=LOOK, check=names_its_job),
        Case("the pod has no secret in its spec", step=LOOK, check=has_no_secret),
        Case("no image is taken from the node without a pull", step=LOOK, check=pulls_every_image),
        Case("the job gets no folder of the node's logs or images", step=LOOK, check=mounts_no_logs_or_images),
        Case("the agent may not read a log through the API", step=LOOK, check=is_refused_logs),
        Case("a service takes no port of the node", step=LOOK, check=takes_no_port_of_the_node),
        Case("a service has the memory that it asks for", step=LOOK, check=gives_services_memory),
        Case(
            "the services' logs come at the end",
            step=CLEAN_UP,
            says=["second_one", "response:200"],
            check=has_nothing_left,
        ),
    ],
)


def let_the_twin_fail(contained, running):
    running.wait_for_output("begun")
    eventually(
        lambda: any("terminated" in each["state"] for each in job_pod(running)["status"]["containerStatuses"]),
        FIVE_MINUTES,
    )
    touch_in_job(contained, running, "/tmp/go")


LATE_TWIN = '-c "until [ -e /data/go ]; do sleep 0.1; done; exec httpd -f -p 8001"'
WITH_A_TAKEN_PORT = Scenario(
    "two services on a port that neither declares",
    job=Job(
        [],
        JobContainer(volumes=["data:/data:nocopy"]),
        services={
            "first": JobContainer(SERVER.reference, command="8001"),
            "twin": JobContainer(SERVER.reference, entrypoint="sh", command=LATE_TWIN, volumes=["data:/data:nocopy"]),
        },
    ),
    meanwhile=let_the_twin_fail,
    cases=[
        Case("its steps run", [run(f"touch /data/go; echo begun; {until('/tmp/go')}")]),
        Case("so the job is not green", step=CLEAN_UP, exit_code=1, says=["The service twin: Its port was taken"]),
    ],
)


def refused(name, job, *cases):
    """A job whose pod does not start. Each case is a name, and then what the log must say."""
    rows = [Case(each, step=PREPARE, exit_code=1, says=says, check=has_nothing_left) for each, *says in cases]
    return Scenario(name, rows, job)


def failed_within_a_minute(outcome):
    # This is the hooks' own promise. They wait for a second try, which the kubelet makes after ten seconds.
    # The time until the first try is the node's, which is waited for however long it takes to come.
    first_refusal = int(re.search(r"\[(\d+) s\] Waiting for the image", outcome.step.output)[1])
    assert outcome.step.seconds - first_refusal < 60


NEVER_STARTING = [
    refused(
        "what a job may not have",
        Job(
            [],
            JobContainer(options="--privileged --shm-size 900g --ulimit nofile=9 --frobnicate", volumes=["/etc:/host"]),
        ),
        ("privileges are refused", "`--privileged`", "`docker` mode"),
        ("a host's folder is refused", "`/etc`", "named volume"),
        ("more shared memory than the runner's is refused", "`--shm-size 900g`", "`shm_size`"),
        ("no option is ignored in silence", "`--ulimit`", "`--frobnicate`"),
    ),
    refused(
        "an unhealthy service",
        Job(
            [],
            services={
                "db": JobContainer(
                    SERVER.reference,
                    command="80",
                    options='--health-cmd "echo not yet; false" --health-interval 1s --health-retries 2',
                )
            },
        ),
        ("it stops the job", "service db", "unhealthy"),
    ),
    refused(
        "an image whose own HEALTHCHECK fails",
        Job([], services={"db": JobContainer(SICK.reference, options="--health-retries 2")}),
        ("it stops the job, after as many tries as an option says", "never well. It is unhealthy", "its log"),
    ),
    refused(
        "a service that exits",
        Job(
            [],
            services={"db": JobContainer(SERVER.reference, entrypoint="sh", command='-c "echo no password; exit 4"')},
        ),
        ("it stops the job, with its log", "service db exited with code 4", "no password"),
    ),
    Scenario(
        "a private image without credentials",
        [
            Case(
                "it fails within a minute, and says why",
                step=PREPARE,
                exit_code=1,
                says=[PRIVATE.reference, "`credentials`"],
                check=failed_within_a_minute,
            )
        ],
        Job([], PRIVATE.reference),
    ),
]


def build_the_image(contained, running):
    running.wait_for_output("not found")
    contained.stack.containers.provide_image(StandInImage(job_pod(running)["spec"]["containers"][0]["image"]))


WITH_A_LATE_IMAGE = Scenario(
    "an image that is still being built",
    before=lambda contained: {"container": f"rehearsal.invalid/late-{uuid4().hex[:8]}"},
    meanwhile=build_the_image,
    cases=[
        Case("the log says what the job waits for", step=PREPARE, says=["rehearsal.invalid/late-", "not found"]),
        Case("the job runs once it is there", [run("echo ran")], prints="ran\n"),
    ],
)
