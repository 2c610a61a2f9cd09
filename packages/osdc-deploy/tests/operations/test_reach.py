"""What `reach` tells a reviewer. That it is true of a real job is tried on a rehearsal's real nodes."""

import json

import pytest

from osdc_config import NotFoundError
from osdc_deploy import check, reach
from support import GITHUB, findings, only
from support.runners import DOCKER, PARTNER, ROLE, patching, runner, with_runners

MODULE = """
    from osdc_generators import JobAdditions, JobService, Objects, kube
    def steps(ctx):
        return [Objects([kube.config_map("cc", "default", {})])]
    def job_additions(ctx):
        def admits(runner, org):
            return runner.name == "mine" and not org
        return JobAdditions(
            volumes=[kube.host_volume("cc", "/mnt/cc"), {"name": "key", "secret": {"secretName": "cc-key"}}],
            mounts=[kube.mount("cc", "/cc")],
            services=[JobService(name="cc", host="cc.tools.svc", port=PORT, writable=True, admits=admits)],
        )
"""


def patched(root, call, module="arc-runners", **keys):
    files = {f"modules/{module}/module.py": patching(call), f"modules/{module}/module.yaml": {"extends": module}}
    return with_runners(root, runner(**keys), files=files)


def test_by_default_a_job_gets_nothing_but_the_internet(osdc, tmp_path):
    with_runners(tmp_path, runner())
    assert only(json.loads(osdc("reach", "demo", "--json", cwd=tmp_path).out)["runners"]) == {
        "label": "mine",
        "group": "default",
        "isolation": "pod",
        "filtered": True,
        "networks": [],
        "services": [],
        "role": None,
        "root_on_node": False,
        "node_roles": [],
        "node_reaches": [],
        "ecr_repositories": ["mirror/*"],
        "harbor_logins": [],
        "kubernetes_token": False,
        "secrets": [],
        "node_folders": {},
    }


def test_the_ranges_of_the_cluster_and_of_the_runner_add_up(tmp_path):
    runners = runner(allow_networks=["fd00:7::/64"]), runner(name="other")
    workspace = with_runners(tmp_path, *runners, **{"arc-runners": GITHUB | {"allow_networks": ["10.9.0.0/16"]}})
    found = reach(workspace, "demo")
    assert [each.networks for each in found.runners] == [("10.9.0.0/16", "fd00:7::/64"), ("10.9.0.0/16",)]
    assert "fd00:7::/64" in str(found)


@pytest.mark.parametrize("text", ["10.1.2.3/8", "git.example.com", "fe80::%a b/64"])
def test_what_is_no_range_is_refused(tmp_path, text):
    assert "expected a range such as" in only(check(with_runners(tmp_path, runner(allow_networks=[text])))).message


def test_a_docker_job_keeps_its_server_proxy_role_and_mirror_and_is_root(tmp_path):
    settings = GITHUB | {"github_config_url": "https://git.example.com/acme", "runner_name_prefix": "ci-"}
    settings |= {"proxy_url": "http://10.1.1.1:3128", "proxy_secret_name": "proxy-login"}
    workspace = with_runners(tmp_path, runner(iam_role=ROLE, **DOCKER), **{"arc-runners": settings})
    found = only(reach(workspace, "demo", "mine").runners)
    assert {each.name: (each.host, each.port) for each in found.services} == {
        "GitHub": ("git.example.com", 443),
        "proxy": ("10.1.1.1", 3128),
        "STS": (f"sts.{workspace.cluster('demo').region}.amazonaws.com", 443),
        "Harbor": ("harbor.harbor-system.svc.cluster.local", 80),
    }
    assert found.role == ROLE
    assert found.secrets == ("proxy-login",)
    assert f"it can lift the node's firewall, and use the role {only(found.node_roles)}" in str(found)
    assert "nodes and Services, and its own node's pods" in str(found)
    assert found.node_reaches == (
        "the API server and pods that are no job's, at the ports 53, 443, 8080",
        "10.1.1.1/32, port 3128",
    )


def test_root_on_a_shared_node_is_held_by_no_security_group(tmp_path):
    found = only(reach(with_runners(tmp_path, runner(isolation="pod", **DOCKER)), "demo").runners)
    assert found.node_reaches is None
    assert "all that the VPC routes to" in str(found)


def test_it_names_the_images_that_nodes_and_harbor_pull_for_a_job(tmp_path):
    image = "123456789012.dkr.ecr.us-east-2.amazonaws.com/ci/runner:1"
    settings = {"base": {"ecr_repositories": ["ci/*"]}, "harbor": {"shared_logins": ["ghcr.io"]}}
    found = reach(with_runners(tmp_path, runner(), runner(name="own", image=image, **DOCKER), **settings), "demo")
    assert [each.ecr_repositories for each in found.runners] == [("mirror/*", "ci/*"), ("ci/runner",)]
    assert {each.harbor_logins for each in found.runners} == {("ghcr.io",)}


def test_a_build_gets_the_clusters_ranges_and_no_runners_unless_a_patch_frees_it(tmp_path):
    settings = {"last": ["buildkit"], "arc-runners": GITHUB | {"allow_networks": ["10.9.0.0/16"]}}
    found = reach(with_runners(tmp_path / "plain", runner(allow_networks=["10.7.0.0/16"]), **settings), "demo")
    assert "Builds on BuildKit reach: the internet, DNS, 10.9.0.0/16, Harbor\n" in str(found)
    patch = {"spec": {"template": {"spec": {"hostNetwork": True}}}}
    files = {
        "modules/buildkit/module.py": patching(f"patch_object(inherited, 'Deployment', 'buildkitd-arm64', {patch})"),
        "modules/buildkit/module.yaml": {"extends": "buildkit"},
    }
    assert (
        "0.0.0.0/0" in reach(with_runners(tmp_path / "patched", runner(), files=files, **settings), "demo").builds_reach
    )


def test_a_consumers_module_gives_its_service_only_to_those_that_it_admits(tmp_path):
    files = {"modules/cc/module.py": MODULE.replace("PORT", "80")}
    settings = {"arc-runners": GITHUB | {"additional_orgs": [PARTNER]}}
    found = reach(
        with_runners(tmp_path, runner(), runner(name="other"), files=files, modules=["cc"], **settings), "demo"
    )
    mine = only(each for each in found.runners if each.services)
    assert mine.label == "mine"
    assert mine.node_folders == {"/mnt/cc": "write"}
    assert mine.secrets == ("cc-key",)
    assert "what it writes to cc" in str(mine)


@pytest.mark.parametrize(("port", "says"), [("'http'", "port 'http'"), ("80, pod_ports=8080", "pod_ports, 8080,")])
def test_a_service_without_a_port_is_refused(tmp_path, port, says):
    files = {"modules/cc/module.py": MODULE.replace("PORT", port)}
    assert says in only(check(with_runners(tmp_path, runner(), files=files, modules=["cc"]))).message


@pytest.mark.parametrize("template", [{"spec": {"hostNetwork": True}}, {"metadata": {"annotations": None}}])
def test_a_patch_that_escapes_the_firewall_shows(tmp_path, template):
    workspace = patched(tmp_path, f"patch_release(inherited, '*', {{'template': {template}}})", mode="direct")
    found = only(reach(workspace, "demo").runners)
    assert not found.filtered
    assert found.networks == ("0.0.0.0/0", "::/0")
    assert "from any pod" in str(found)


def test_a_patch_that_spoils_the_annotation_is_named(tmp_path):
    template = {"metadata": {"annotations": {"osdc.io/network": "all"}}}
    workspace = patched(tmp_path, f"patch_release(inherited, '*', {{'template': {template}}})", mode="direct")
    assert "release 'arc-mine' cannot be read" in only(findings(reach, workspace, "demo")).message


def test_check_finds_a_pool_that_the_firewall_does_not_reach(tmp_path):
    spec = {"template": {"spec": {"nodeSelector": {"node-fleet": "c7i-runner"}}}}
    call = f"patch_object(inherited, 'DaemonSet', 'job-firewall', {{'spec': {spec}}})"
    finding = only(check(patched(tmp_path, call, "arc")))
    assert finding.code == "firewall-missing"
    assert "m7i-8xlarge" in finding.message


def test_an_unknown_runner_is_named_with_the_nearest(tmp_path):
    with pytest.raises(NotFoundError, match="mine"):
        reach(with_runners(tmp_path, runner()), "demo", "mien")
