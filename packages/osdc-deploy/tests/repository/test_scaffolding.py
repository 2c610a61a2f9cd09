"""`init`, `new` and `eject`, as a new user meets them."""

import json
import shutil
import sys
import tomllib

import pytest

from osdc_config import Workspace
from osdc_deploy import eject, render
from support import REPOSITORY, write
from support.programs import actionlint


@pytest.fixture
def run(osdc, tmp_path):
    """Run a command in a new repository."""
    assert osdc("init", tmp_path).code == 0
    return lambda *arguments: osdc(*arguments, cwd=tmp_path)


def names(root, component):
    found = render(Workspace(root), "demo").component(component)
    of_definitions = [each for each in found.objects if not each["kind"].startswith("ValidatingAdmissionPolicy")]
    return {each.name for each in found.releases} | {each["metadata"]["name"] for each in of_definitions}


def list_module(root, name):
    with (root / "clusters.yaml").open("a") as file:
        file.write(f"      - {name}\n")


def test_a_new_repository_has_no_findings_a_valid_workflow_and_this_osdc_as_its_dependency(run, tmp_path):
    assert run("check").err == "No findings.\n"
    assert actionlint(tmp_path) == []
    # Or `osdc lint` would fail at once.
    assert [file.name for file in tmp_path.rglob("*.y*ml") if not file.read_text().endswith("\n")] == []
    project = tomllib.loads((tmp_path / "pyproject.toml").read_text())["project"]
    assert project["dependencies"] == [f"osdc @ {REPOSITORY.as_uri()}"]
    assert (tmp_path / "schemas/clusters.schema.json").read_text() == (
        REPOSITORY / "schemas/clusters.schema.json"
    ).read_text()
    assert "exists already" in run("init", ".").err


@pytest.mark.parametrize(
    ("source", "requirement", "links"),
    [
        (
            {"url": "https://x.test/osdc", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "osdc @ git+https://x.test/osdc@abc",
            None,
        ),
        (
            {"url": "file:///my%20dist/osdc-1.whl", "archive_info": {}},
            "osdc @ file:///my%20dist/osdc-1.whl",
            ["/my dist"],
        ),
        ({}, "osdc==1+osdc", None),
    ],
)
def test_the_dependency_says_where_osdc_came_from(osdc, tmp_path, monkeypatch, source, requirement, links):
    record = {"METADATA": "Name: osdc\nVersion: 1+osdc\n", "direct_url.json": json.dumps(source)}
    monkeypatch.syspath_prepend(write(tmp_path / "site/osdc-1.dist-info", record).parent)
    osdc("init", tmp_path / "new")
    written = tomllib.loads((tmp_path / "new/pyproject.toml").read_text())
    assert written["project"]["dependencies"] == [requirement]
    assert written["tool"].get("uv", {}).get("find-links") == links


def test_without_the_platforms_distribution_nothing_is_written(run, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "path", [])
        result = run("init", "other")
    assert "come with the distribution osdc" in result.err
    assert not (tmp_path / "other").exists()


def test_init_keeps_the_files_that_are_there(osdc, tmp_path):
    result = osdc("init", write(tmp_path, {"README.md": "mine", "pyproject.toml": "# mine"}))
    assert (tmp_path / "README.md").read_text() == "mine"
    assert (tmp_path / "pyproject.toml").read_text() == "# mine"
    assert "pyproject.toml was kept" in result.err


def inherit_the_samples(root):
    for module in ("nodepools", "arc-runners"):
        shutil.rmtree(root / "modules" / module)


def test_new_definitions_join_the_inherited_ones(run, tmp_path):
    inherit_the_samples(tmp_path)
    pools, runners = names(tmp_path, "nodepools"), names(tmp_path, "arc-runners")
    # The platform has a file of this name.
    assert run("new", "fleet", "gpu", "--instance-type=g5.8xlarge").code == 0
    assert run("new", "fleet", "r8g").code == 0
    assert run("new", "runner", "a10g", "--fleet=gpu", "--gpu=1").code == 0
    assert names(tmp_path, "nodepools") == pools | {"gpu-8xlarge", "r8g-8xlarge"}
    assert names(tmp_path, "arc-runners") == runners | {"arc-a10g", "arc-runner-hook-a10g"}

    assert "add arc-runners-more to a cluster's modules" in run("new", "runner", "b", "--module=arc-runners-more").err
    list_module(tmp_path, "arc-runners-more")
    assert names(tmp_path, "arc-runners-more") == {"arc-b", "arc-runner-hook-b"}
    too_large = run("new", "runner", "huge", "--memory=900Gi")
    assert too_large.code == 1
    assert "job-fits-no-pool" in too_large.err


def test_a_new_module_passes_its_own_tests_and_the_linters(run, tmp_path):
    assert run("new", "module", "log-shipper").code == run("new", "module", "arc", "--extends=arc").code == 0
    tested = run("test")
    assert tested.code == 0, tested.out
    assert "2 passed" in tested.out, tested.out
    linted = run("lint", "--only=ruff-check", "--only=ruff-format")
    assert linted.code == 0, linted.out
    assert "arc" in names(tmp_path, "arc")


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("new module ../up", "cannot name a module"),
        ("new module karpenter", "--extends karpenter"),
        ("new module arc-runners", "exists already"),
        ("new module nodepools-x", "osdc new fleet"),
        ("new module state", "is a key of clusters.yaml"),
        ("new module x --extends karpentr", "Did you mean 'karpenter'"),
        ("new runner ../up", "lower-case letters"),
        ("new runner a --memory 14GB", "memory is '14GB'"),
        ("new runner a --fleet absent", "there is no fleet"),
        ("new runner a --module keda", "no module of the family"),
        ("new runner linux-x64-small", "is defined at"),
        ("new runner a --module arc-runners-h100", "first write 'defs: add'"),
        ("new fleet m7i", "is defined at"),
        ("new fleet a --instance-type m7i.9xlarge", "no instance type"),
        ("eject absent", "no layer has"),
        ("eject arc-runners", "has code of its own"),
        ("eject keda", "own already"),
        ("eject eks", "is not in use"),
    ],
)
def test_a_refusal_says_why_and_writes_nothing(run, tmp_path, arguments, says):
    own = {"arc-runners/module.yaml": "", "arc-runners/checks.py": "", "keda/module.py": "", "eks/README.md": ""}
    own["arc-runners-h100/module.yaml"] = ""
    write(tmp_path / "modules", own)
    before, result = sorted(tmp_path.rglob("*")), run(*arguments.split())
    assert result.code == 1, result.err
    assert says in result.err, result.err
    assert sorted(tmp_path.rglob("*")) == before, result.err


def test_with_every_component_ejected_a_cluster_renders_as_before(tmp_path, platform):
    shutil.copy(REPOSITORY / "clusters.yaml", tmp_path)
    for name in platform.catalog.names():
        eject(Workspace(tmp_path), name)
    ejected = render(Workspace(tmp_path), "production")
    assert ejected.to_yaml() == render(platform, "production").to_yaml()
    assert {each.module.folders[0].layer.name for each in ejected.components} == {"consumer"}
    assert all(each.module.smoke_tests.is_relative_to(tmp_path) for each in ejected.components)
    assert [*tmp_path.glob("*/*/tests/*.py"), *tmp_path.glob("*/*/deploy.sh")] == []


@pytest.mark.parametrize("spec", [None, "# ours\nextends: arc-runners\ndefs: add\n"])
def test_ejecting_keeps_what_the_repository_had_changed(run, tmp_path, spec):
    inherit_the_samples(tmp_path)
    runner = {"name": "mine", "instance_type": "m7i.8xlarge", "vcpu": 2, "memory": "4Gi"}
    files = {"defs/linux-l4.yaml": {"runner": runner}} | ({"module.yaml": spec} if spec else {})
    write(tmp_path / "modules/arc-runners", files)
    before = run("render", "demo").out
    assert run("eject", "arc-runners").code == 0
    module = Workspace(tmp_path).catalog.get("arc-runners")
    assert run("render", "demo").out == before
    assert module.resolution == "replaces"
    assert module.spec.requires == ("arc",)
