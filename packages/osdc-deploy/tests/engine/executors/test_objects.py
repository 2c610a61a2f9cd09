"""Objects, Secrets and custom actions against a real API server."""

import base64
import re

import pytest

from osdc_deploy import DeployError
from osdc_deploy._core.errors import KubeError
from osdc_generators import kube
from support import only
from support.project import changes, define, module


def test_plan_and_deploy_agree_and_a_second_deploy_changes_nothing(project, api):
    text = 'a: "b"\n$(id) 🚀 {{ x }}'
    project.describe(
        f"[Objects([kube.config_map('c', NAME, {{'k': {text!r}}}), kube.manifest('v1', 'Namespace', NAME)])]"
    )
    assert changes(project.plan()) == ["create c", f"create {project.name}"]
    assert api.get("v1", "Namespace", project.name) is None
    assert changes(project.deploy()) == [f"create {project.name}", "create c"]
    live = api.get("v1", "ConfigMap", "c", project.name)
    assert live["data"] == {"k": text}
    assert project.plan().is_empty
    assert changes(project.deploy()) == []
    assert api.get("v1", "ConfigMap", "c", project.name) == live


def test_a_hand_edit_is_shown_without_its_value_and_repaired(project, api):
    project.describe("[Objects([kube.manifest('v1', 'Secret', NAME, 'default', stringData={'k': 'ours'})])]")
    project.deploy()
    api.merge(kube.manifest("v1", "Secret", project.name, "default", stringData={"k": "theirs", "other": "kept"}))
    assert str(only(project.plan().changes["a"])) == f"update Secret default/{project.name} (data.k)"
    project.deploy()
    assert api.get("v1", "Secret", project.name, "default")["data"] == {"k": "b3Vycw==", "other": "a2VwdA=="}


def test_a_refused_object_is_foreseen_and_the_failure_keeps_what_was_done(project):
    project.describe("[Objects([kube.config_map(NAME, 'default', {})])]")
    project.deploy()
    project.describe(
        "[Objects([kube.config_map(NAME + '-2', 'default', {}), kube.manifest('v1', 'ConfigMap', NAME, dta=1)])]",
    )
    assert "dta" in only(project.plan().consequences).message
    with pytest.raises(KubeError, match=f"ConfigMap {project.name}: apply: .*dta") as failure:
        project.deploy()
    assert changes(failure.value.report) == [f"create {project.name}-2"]


def test_a_definition_is_applied_before_its_objects(project, api):
    prelude = f"CRD = {define(None, f'{project.name}.test/v1', 'Thing', 'Cluster')!r}"
    project.describe("[Objects([kube.manifest(NAME + '.test/v1', 'Thing', 'one'), CRD])]", prelude)
    assert len(changes(project.plan())) == 2
    with pytest.raises(KubeError, match="no kind Thing"):
        api.apply(kube.manifest(f"{project.name}.test/v1", "Thing", "one"))
    project.deploy()
    assert api.get(f"{project.name}.test/v1", "Thing", "one")


def test_a_deployment_that_cannot_be_scheduled_fails_the_deploy(project):
    pod = "{'nodeSelector': {'no': 'node'}, 'containers': [{'name': 'a', 'image': 'a'}]}"
    project.describe(
        f"[Objects([kube.workload('Deployment', NAME, 'default', selector={{'app': NAME}}, pod={pod})], 1)]"
    )
    for _ in range(2):
        with pytest.raises(DeployError, match="0 of 1 pods are ready"):
            project.deploy()


def test_an_unknown_is_never_applied(project, api):
    project.describe("[Objects([kube.config_map(NAME, 'default', {'k': f\"x{ctx.output('id', slot='other')}\"})])]")
    api.apply(kube.config_map(project.name, "default", {"k": "real"}))
    assert only(project.plan().changes["a"]).detail == "known after deploy of other.id"
    with pytest.raises(DeployError, match=r"other\.id is still unknown"):
        project.deploy()
    assert api.get("v1", "ConfigMap", project.name, "default")["data"] == {"k": "real"}


def test_an_operators_secret_is_required_before_the_steps_behind_it(project, api):
    project.describe("[OperatorSecret(NAME, 'default', (('a', 'b'), ('token',)), 'a login')]")
    assert "does not exist. Create it with the keys a, b; or token" in only(project.plan().consequences).message
    api.apply(kube.manifest("v1", "Secret", project.name, "default", stringData={"a": "1"}))
    with pytest.raises(DeployError, match="lacks a key"):
        project.deploy()
    api.apply(kube.manifest("v1", "Secret", project.name, "default", stringData={"token": "1"}))
    assert changes(project.deploy()) == []


def test_a_plan_looks_for_an_absent_cluster_no_more_often_for_more_objects(project, bare_stack):
    def looks(objects):
        steps = f"[Objects([kube.config_map(f'c{{n}}', 'default', {{}}) for n in range({objects})])]"
        project.configure({"modules/a/module.py": module(steps)}, modules=["a"], cluster_name="not-yet")
        before = len(bare_stack.aws_calls())
        assert len(changes(project.plan())) == objects
        return [call.operation for call in bare_stack.aws_calls()[before:]].count("DescribeCluster")

    assert 0 < looks(1) == looks(5)


def test_before_the_cluster_exists_everything_is_planned_and_nothing_applied(project):
    steps = "[Objects([kube.config_map('c', 'default', {})]), Action('later', list, print)]"
    project.configure({"modules/a/module.py": module(steps)}, modules=["a"], cluster_name="not-yet")
    assert changes(project.plan()) == ["create c", "run later"]
    with pytest.raises(DeployError, match="osdc deploy-base demo"):
        project.deploy()


def test_a_password_is_made_once_reaches_later_steps_and_is_never_replaced_over_data(project, api):
    copy = "kube.manifest('v1', 'Secret', NAME + '-copy', 'default', stringData={'k': ctx.secret(NAME, 'default')})"
    project.describe(f"[GeneratedSecret(NAME, 'default', unlocks=NAME), Objects([{copy}])]")
    assert (
        changes(project.plan())
        == changes(project.deploy())
        == [f"create {project.name}", f"create {project.name}-copy"]
    )
    password = api.get("v1", "Secret", project.name, "default")["data"]["password"]
    assert re.fullmatch(rb"[A-Za-z0-9]{32}", base64.b64decode(password))
    assert changes(project.deploy()) == []
    assert api.get("v1", "Secret", f"{project.name}-copy", "default")["data"] == {"k": password}

    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    api.apply(kube.manifest("v1", "PersistentVolumeClaim", project.name, "default", spec=claim))
    api.delete("v1", "Secret", project.name, "default")
    with pytest.raises(DeployError, match="Restore the Secret"):
        project.plan()
