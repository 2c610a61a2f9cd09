"""Moving a repository of the reference implementation."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from osdc_config import OsdcError, Workspace
from osdc_deploy import check, migrate, render
from osdc_generators.kit import dump_yaml
from support import FLEET_MODULES, GITHUB, REPOSITORY, clusters, findings, only, write
from support.classic_repository import SCRIPT, SCRIPTED, add_as_submodule, delegate, write_checkout
from support.git import git

LISTED = [*FLEET_MODULES, "nodepools-h100", "nodepools-x", "arc-runners-x", "sandbox"]
CLUSTERS = {"clusters.yaml": clusters(modules=LISTED, **{"arc-runners": GITHUB})}


def fleet(name, size="8xlarge", family=None, **entry):
    instances = [{"type": f"{family or name}.{size}", "weight": 1, "node_disk_size": 300, **entry}]
    return {"fleet": {"name": name, "arch": "amd64", "instances": instances}}


def runner(name, instance_type="m7i.8xlarge"):
    return {"runner": {"name": name, "instance_type": instance_type, "vcpu": 2, "memory": "4Gi"}}


THEIRS = {
    "modules/nodepools/defs/m7i.yaml": fleet("m7i"),
    "modules/nodepools/defs/agents.yaml": fleet("c7i-runner", family="c7i"),
    "modules/nodepools-h100/defs/c7a.yaml": fleet("c7a", user_data_script="scripts/h100-node-setup.sh"),
    "modules/nodepools-x/defs/r7i.yaml": fleet("r7i"),
    "modules/arc-runners/defs/small.yaml": runner("small"),
    "modules/arc-runners-x/defs/large.yaml": runner("large", "r7i.8xlarge"),
    "modules/sandbox/deploy.sh": "#!/bin/sh\n. $OSDC_UPSTREAM/scripts/state-config.sh\n$OSDC_UPSTREAM/scripts/gone.sh",
}
POOLS = {"m7i-8xlarge", "c7i-runner-8xlarge", "c7a-8xlarge", "r7i-8xlarge"}


@pytest.fixture
def checkout(tmp_path):
    return write_checkout(write(tmp_path / "platform/osdc", CLUSTERS | THEIRS))


@pytest.fixture
def consumer(tmp_path, checkout):
    """It names its upstream with --upstream or OSDC_UPSTREAM, unless a test makes that a submodule."""
    return write(tmp_path / "consumer", CLUSTERS)


def contents(root):
    files = [file for file in root.rglob("*") if file.is_file() and ".git" not in file.parts]
    return {file.relative_to(root).as_posix(): (file.read_bytes(), file.stat().st_mode) for file in files}


def assert_nothing_is_lost(before, root):
    after = contents(root)
    assert [
        name for name, file in before.items() if file not in (after.get(name), after.get(f".before-osdc/{name}"))
    ] == []


def pools_and_runners(root):
    components = render(Workspace(root), "demo").components
    pools = {item["metadata"]["name"] for each in components for item in each.objects if item["kind"] == "NodePool"}
    return pools, {release.name for each in components if each.module.family for release in each.releases}


def only_grew(before, after):
    rest = iter(after)
    return all(byte in rest for byte in before)


def hints(advice, path):
    return " ".join(each.hint for each in advice if each.path == Path(path))


def test_a_checkout_is_refused_until_it_is_migrated_and_then_renders_its_own_definitions(checkout, osdc):
    refusal = only(check(Workspace(checkout)))
    assert refusal.severity == "error"
    assert refusal.code == "not-migrated"
    assert "osdc migrate" in refusal.hint
    assert only(findings(render, Workspace(checkout), "demo")) == refusal
    before = contents(checkout)

    previewed = osdc("migrate", "--dry-run", cwd=checkout)
    assert (previewed.code, contents(checkout)) == (0, before)
    done = osdc("migrate", checkout)
    assert previewed.out == f"{done.out}\nThat was a dry run, which changed nothing.\n"

    assert_nothing_is_lost(before, checkout)
    assert check(Workspace(checkout)) == ()
    assert pools_and_runners(checkout) == (POOLS, {"arc-small", "arc-large"})
    assert "their h100 script" in str(render(Workspace(checkout), "demo").component("nodepools-h100").objects)
    after = contents(checkout)
    assert after.keys() >= {*THEIRS, "clusters.yaml", "README.md", "scripts/mine.sh"}
    assert '"osdc' in (checkout / "pyproject.toml").read_text()
    assert "Nothing needs" in osdc("migrate", cwd=checkout).out
    assert contents(checkout) == after
    for module in ("harbor", "arc"):
        assert osdc("new", "module", module, "--extends", module, cwd=checkout).code == 0


@pytest.mark.parametrize(
    "block",
    [
        "  arc:\n    # Ours.\n    chart_version: FORK  # Keep.\n",
        "  arc: {log_level: info, chart_version: FORK}\n",
        '  arc: {\r\n    "chart_version": FORK,\r\n  }\r\n',
    ],
)
def test_a_forks_cluster_keeps_its_hooks_and_its_file_keeps_all_else(checkout, block):
    file = checkout / "clusters.yaml"
    stored = {"clusters.yaml": {"clusters": CLUSTERS["clusters.yaml"]["clusters"]}}
    text = (
        f"defaults:\n{block.replace('FORK', '0.14.1-jeanschmidt.18')}".encode()
        + write(checkout, stored).joinpath(file).read_bytes()
    )
    file.write_bytes(text)

    assert "'hooks_source: archive' under 'arc' keeps" in str(migrate(checkout))
    assert Workspace(checkout).cluster("demo").arc.hooks == "archive"
    assert only_grew(text, file.read_bytes())
    assert (checkout / ".before-osdc/clusters.yaml").read_bytes() == text
    file.write_bytes(text)
    assert migrate(checkout).is_empty


@pytest.mark.parametrize("arc", [{}, {"chart_version": "0.14.1-jeanschmidt.18", "hooks_source": "osdc"}])
def test_a_cluster_without_the_fork_or_with_named_hooks_gets_no_setting(checkout, arc):
    write(checkout, {"clusters.yaml": clusters(modules=LISTED, arc=arc, **{"arc-runners": GITHUB})})
    assert "hooks_source" not in hints(migrate(checkout).edited, "clusters.yaml")


@pytest.mark.parametrize(
    "defaults",
    [
        "",
        "defaults:\n",
        "defaults: {}\n",
        "defaults: {harbor: {core_replicas: 1}}\n",
        "defaults:  # Ours.\r\n    # Keep.\r\n    harbor:\r\n        core_replicas: 1\r\n",
    ],
)
def test_jobs_keep_what_they_can_reach_and_the_migration_says_so(checkout, defaults):
    described = clusters(modules=[*LISTED, "buildkit"], harbor={"nginx_replicas": 1}, **{"arc-runners": GITHUB})
    text = (defaults + dump_yaml({"clusters": described["clusters"]})).encode()
    write(checkout, {"clusters.yaml": text})
    said = hints(migrate(checkout).edited, "clusters.yaml")
    cluster = Workspace(checkout).cluster("demo")
    assert cluster.base.ecr_repositories == ("*",)
    assert cluster.arc.job_seccomp == "unconfined"
    assert cluster.arc.job_max_processes == 4_194_304
    assert cluster.harbor.shared_logins == ("docker.io", "ghcr.io")
    assert cluster.buildkit.allow_runners == ("*",)
    assert cluster.arc_runners.allow_networks == ("0.0.0.0/0", "::/0")
    assert "'harbor.shared_logins: " in said
    assert only_grew(text, (checkout / "clusters.yaml").read_bytes())


def test_a_key_that_is_written_stays_and_one_without_a_place_is_left_to_do(checkout):
    listed = dump_yaml({"clusters": CLUSTERS["clusters.yaml"]["clusters"]})
    text = f"ours: &ours {{core_replicas: 1}}\ndefaults:\n  ecr_repositories: [ci]\n  harbor: *ours\n{listed}"
    write(checkout, {"clusters.yaml": text})
    left = hints(migrate(checkout).to_do, "clusters.yaml")
    assert "Write 'harbor.shared_logins: " in left
    assert "ecr_repositories" not in left
    assert (checkout / "clusters.yaml").read_text() == text


def test_a_forks_version_with_no_place_before_it_is_left_to_do(checkout):
    listed = dump_yaml({"clusters": CLUSTERS["clusters.yaml"]["clusters"]})
    text = f"defaults:\n  arc:\n    ? chart_version\n    : 0.14.1-jeanschmidt.18\n{listed}"
    write(checkout, {"clusters.yaml": text})
    assert "Write 'hooks_source: archive'" in hints(migrate(checkout).to_do, "clusters.yaml")
    assert "hooks_source" not in (checkout / "clusters.yaml").read_text()


def test_a_linked_file_is_left_for_its_owner_to_edit(checkout, tmp_path):
    write(tmp_path, {"shared.yaml": clusters(modules=LISTED, arc={"chart_version": "0.14.1-jeanschmidt.18"})})
    (checkout / "clusters.yaml").unlink()
    (checkout / "clusters.yaml").symlink_to(tmp_path / "shared.yaml")
    assert "Write 'hooks_source: archive'" in str(migrate(checkout))
    assert (checkout / "clusters.yaml").is_symlink()


def test_each_file_that_is_no_longer_read_is_listed_with_our_way(checkout):
    workflow = {"jobs": {"a": {"steps": [{"run": "just deploy demo"}]}}}
    own = {"modules/mine/deploy.sh": '#!/bin/sh\n"$OSDC_ROOT/scripts/mine.sh"; cat "${OSDC_ROOT}/base/kubernetes/a"'}
    write(checkout, own | {"../.git/HEAD": "", "../.github/workflows/deploy.yml": workflow})
    migration = migrate(checkout)
    set_aside = {name for name in contents(checkout / ".before-osdc") if "/generated/" not in name}
    assert {each.path.as_posix() for each in migration.unread} == set_aside - {"clusters.yaml"}
    for path, says in {
        "modules/arc-runners/templates/runner.yaml.tpl": "job_additions",
        "modules/logging/pipelines/base.alloy": "alloy-logging.alloy.j2",
        "modules/eks/images.yaml": "EcrMirror",
        "base/helm/harbor/values.yaml": "--extends harbor",
        "modules/arc/helm/values.yaml": "patch_release",
        "justfile": "osdc RECIPE",
    }.items():
        assert says in hints(migration.unread, path)
    assert len(migration.to_do) == 3
    assert "scripts/gone.sh, which OSDC lacks" in hints(migration.to_do, "modules/sandbox/deploy.sh")
    assert "base/kubernetes/a, which moves" in hints(migration.to_do, "modules/mine/deploy.sh")
    assert "osdc RECIPE" in hints(migration.to_do, "../.github/workflows/deploy.yml")


def test_a_consumer_gets_what_it_inherited_and_keeps_what_is_its_own(consumer, checkout, osdc):
    own = {
        # A copy of upstream's module, with other definitions and a changed template.
        "modules/arc-runners/deploy.sh": SCRIPT,
        "modules/arc-runners/templates/runner.yaml.tpl": "changed",
        "modules/arc-runners/defs/mine.yaml": runner("mine"),
        "modules/keda/deploy.sh": SCRIPT,
        "modules/nodepools-x/deploy.sh": "#!/bin/sh\nexport NODEPOOLS_MODULE_NAME=nodepools-x\n"
        'NODEPOOLS_DEFS_DIR=$OSDC_UPSTREAM/modules/nodepools-x/defs $OSDC_UPSTREAM/modules/nodepools/deploy.sh "$@"',
        "modules/buildkit/deploy.sh": '#!/bin/sh\nls "$OSDC_UPSTREAM/modules/nodepools/defs"',
        "modules/logging/pipelines/mine.alloy": "",
        "justfile": "import 'upstream/osdc/justfile'",
        "pyproject.toml": '[project]\nname = "osdc-consumer"',
    }
    add_as_submodule(write(consumer, own), checkout.parent)
    left_behind = [each.position.file for each in check(Workspace(consumer)) if each.code == "not-migrated"]
    assert {folder.parent.name for folder in left_behind} == {"nodepools", "nodepools-h100", "nodepools-x"}
    before = contents(consumer)

    migration = migrate(consumer)
    assert_nothing_is_lost(before, consumer)
    assert git(consumer / "upstream", "status", "--porcelain") == ""
    moved = {"modules/arc-runners/deploy.sh", "modules/arc-runners/templates", "modules/keda"}
    assert {path.as_posix() for path in migration.moved} == {*moved, "modules/nodepools-x/deploy.sh"}
    assert "Remove it" in hints(migration.unread, "upstream/osdc")
    assert "EcrMirror" in hints(migration.unread, "upstream/osdc/modules/eks/images.yaml")
    for path, says in {
        "modules/buildkit": "replaces OSDC's module",
        "modules/buildkit/deploy.sh": "OSDC's samples",
        "modules/logging/pipelines/mine.alloy": "alloy-logging.alloy.j2",
        "modules/sandbox/deploy.sh": "scripts/gone.sh",
        "justfile": "osdc RECIPE",
        "pyproject.toml": "Add OSDC",
    }.items():
        assert says in hints(migration.to_do, path)
    again = json.loads(osdc("migrate", "--json", cwd=consumer).out)
    assert again["moved"] == again["copied"] == again["written"] == []

    git(consumer, "rm", "--force", "upstream")
    assert check(Workspace(consumer)) == ()
    assert pools_and_runners(consumer) == (POOLS, {"arc-mine", "arc-large"})
    assert "their h100 script" in str(render(Workspace(consumer), "demo").component("nodepools-h100").objects)
    assert migrate(consumer).is_empty


def test_the_old_platform_in_osdc_upstream_is_refused_and_migrated_from(consumer, checkout):
    environ = {"OSDC_UPSTREAM": str(checkout)}
    assert "unset OSDC_UPSTREAM" in only(check(Workspace.open(consumer, environ=environ))).hint
    migrate(consumer, environ=environ)
    assert pools_and_runners(consumer) == (POOLS, {"arc-small", "arc-large"})


def test_links_into_upstream_become_copies(consumer, checkout):
    (consumer / "modules/arc-runners/defs").mkdir(parents=True)
    for name in ("nodepools", "arc-runners/defs/small.yaml"):
        (consumer / "modules" / name).symlink_to(checkout / "modules" / name)
    before = contents(checkout)
    migrate(consumer, upstream=checkout.parent)
    assert contents(checkout) == before
    shutil.rmtree(checkout)
    assert pools_and_runners(consumer) == (POOLS, {"arc-small", "arc-large"})


def test_replacing_modules_on_purpose_is_not_taken_for_a_checkout(tmp_path):
    files = {"scripts/cluster-config.py": "", "modules/nodepools/deploy.sh": SCRIPT, "modules/keda/deploy.sh": SCRIPT}
    write(tmp_path, files | {"clusters.yaml": clusters(modules=["keda"])})
    assert check(Workspace(tmp_path)) == ()
    write(tmp_path, {"modules/arc-runners/deploy.sh": SCRIPT})
    assert only(check(Workspace(tmp_path))).code == "not-migrated"
    write(tmp_path, {"modules/nodepools/module.yaml": ""})
    assert check(Workspace(tmp_path)) == ()


PURE = delegate("nodepools-y")
SHORT = """#!/bin/sh
. "$OSDC_UPSTREAM/scripts/mise-activate.sh"
CLUSTER="${1:?usage: deploy.sh ID}"
echo "Deploying (pools) to $CLUSTER"  # for the log; nothing more
NODEPOOLS_DEFS_DIR=$(dirname $0)/defs NODEPOOLS_MODULE_NAME=nodepools-y \\
  "$OSDC_UPSTREAM"/modules/nodepools/deploy.sh "$CLUSTER" "$2" "$3"
"""


@pytest.mark.parametrize(
    ("files", "is_moved"),
    [
        ({"deploy.sh": PURE}, True),
        ({"deploy.sh": SHORT}, True),
        ({"deploy.sh": SHORT + "kubectl get nodes"}, False),
        ({"deploy.sh": PURE, "terraform/main.tf": ""}, False),
        ({"deploy.sh": PURE.replace("set -euo pipefail", "kubectl apply -f more.yaml")}, False),
        ({"deploy.sh": PURE.replace("set -euo pipefail", "echo a >file")}, False),
        ({"deploy.sh": PURE.replace("set -euo pipefail", 'a="$(./prepare)"')}, False),
        ({"deploy.sh": PURE.replace("set -euo pipefail", "export AWS_PROFILE=other")}, False),
        ({"deploy.sh": PURE.replace("set -euo pipefail", 'export NODEPOOLS_TEMPLATE="$0.tpl"')}, False),
        ({"deploy.sh": PURE.replace("$here/defs", "$here/other-defs")}, False),
        ({"deploy.sh": PURE.replace('"nodepools-y"', "nodepools-z")}, False),
        ({"deploy.sh": PURE.replace('"$@"', "another-cluster")}, False),
        ({"deploy.sh": PURE.replace("export NODEPOOLS_MODULE", "NODEPOOLS_MODULE")}, False),
        ({"deploy.sh": "#!/bin/sh\n"}, False),
    ],
)
def test_only_a_script_that_purely_delegates_is_moved(consumer, checkout, files, is_moved):
    write(consumer / "modules/nodepools-y", files | {"defs/a.yaml": fleet("m6i")})
    migration, script = migrate(consumer, upstream=checkout, dry_run=True), "modules/nodepools-y/deploy.sh"
    assert (Path(script) in migration.moved) == is_moved
    assert ("so it stays" in hints(migration.to_do, script)) != is_moved


def test_bad_input_is_named_and_changes_nothing(tmp_path, consumer, checkout):
    def assert_refused(says, folder, **options):
        before = contents(tmp_path)
        with pytest.raises(OsdcError, match=says):
            migrate(folder, **options)
        assert contents(tmp_path) == before

    assert_refused("clusters.yaml", tmp_path / "absent")
    assert_refused("osdc migrate .*/osdc", checkout.parent)
    assert_refused("git submodule update", consumer)
    assert_refused("is not a checkout", consumer, upstream=tmp_path)
    assert_refused("inherits from no upstream", checkout, upstream=consumer)
    assert_refused("is the platform", REPOSITORY, dry_run=True)
    for name in "ab":
        write_checkout(consumer / name)
    write(consumer, {".gitmodules": '[submodule "a"]\n\tpath = a\n[submodule "b"]\n\tpath = b\n'})
    assert_refused("choose one of", consumer)
    write(checkout, {".before-osdc/justfile": "earlier"})
    assert_refused("justfile exists", checkout)
    write(checkout, {"modules/nodepools/defs/broken.yaml": "a: ["})
    assert_refused("broken.yaml", checkout)
    write(checkout, {".before-osdc/unfinished.json": "{"})
    assert_refused("is damaged", checkout)
    assert "did not finish" in only(check(Workspace(checkout))).message


# Migrates one copy of a repository for each step, in a child that dies just before that step.
KILLER = """
import itertools, os, shutil, signal, sys
from osdc_deploy import migrate

original, copies, upstream = sys.argv[1:]
for survived in itertools.count():
    root = shutil.copytree(original, f"{copies}/{survived}")
    if os.fork() == 0:
        renames = itertools.count()
        def die(event, arguments):
            if event in ("os.rename", "os.remove") and str(arguments[0]).startswith(root) and next(renames) == survived:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(die)
        migrate(root, upstream=upstream or None)
        os._exit(0)
    if not os.WIFSIGNALED(os.wait()[1]):
        break
"""


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["checkout", "consumer"])
def test_a_run_that_is_killed_at_any_step_is_refused_by_check_and_finished_by_the_next(
    tmp_path, checkout, consumer, kind
):
    root, upstream = (checkout, None) if kind == "checkout" else (consumer, checkout)
    # One move is like another, so fewer will do.
    for name in ("scripts/python", "tests", *(f"modules/{each}" for each in SCRIPTED if each not in FLEET_MODULES)):
        shutil.rmtree(checkout / name)
    subprocess.run([sys.executable, "-c", KILLER, root, tmp_path / "killed", upstream or ""], check=True)
    *killed, whole = sorted((tmp_path / "killed").iterdir(), key=lambda folder: int(folder.name))
    assert len(killed) > 5
    # The first was killed before it changed anything.
    assert {only(check(Workspace(copy))).code for copy in killed[1:]} == {"not-migrated"}
    assert len({str(migrate(copy, upstream=upstream)) for copy in killed}) == 1
    assert [copy.name for copy in killed if contents(copy) != contents(whole)] == []
    assert check(Workspace(whole)) == ()
