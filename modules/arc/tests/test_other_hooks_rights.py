"""Other hooks than ours read every Secret of the runners, so a cluster has those rights only where they may be used."""

import shutil

import pytest

from osdc_generators import kube, render
from support import REPOSITORY, write
from support.admission import applied
from support.live import eventually
from support.project import changes, define
from support.runners import runner, with_runners

ARC, NAMESPACE = "actions.github.com/v1alpha1", "arc-runners"


def bindings(objects):
    """The roles that the account of other hooks has."""
    bound = [each for each in objects if any(subject["name"] == "arc-runner" for subject in each.get("subjects", ()))]
    return [each["roleRef"]["name"] for each in bound]


BROAD = ["arc-runner", "arc-runner-node-reader"]


@pytest.mark.parametrize(("source", "expected"), [("osdc", []), ("runner-image", BROAD), ("archive", BROAD)])
def test_only_other_hooks_get_them(tmp_path, source, expected):
    workspace = with_runners(tmp_path, runner(), arc={"hooks_source": source})
    assert bindings(render(workspace, "demo").component("arc").objects) == expected


def test_a_script_may_deploy_scale_sets_that_need_them(tmp_path):
    (write(tmp_path, {"modules/mine/deploy.sh": "#!/bin/sh\n"}) / "modules/mine/deploy.sh").chmod(0o755)
    workspace = with_runners(tmp_path, runner(), modules=["mine"])
    assert bindings(render(workspace, "demo").component("arc").objects) == BROAD


ONLY_THE_RIGHTS = """
    from osdc_generators import Objects
    from . import other_hooks

    def steps(ctx):
        yield Objects(other_hooks.rights(ctx))
        if not other_hooks.may_run(ctx):
            yield other_hooks.withdraw_unused_rights(ctx)
"""


def test_a_deploy_takes_them_away_once_no_scale_set_or_pod_uses_the_account(project, api):
    def use(hooks):
        project.configure(modules=["a"], arc={"hooks_source": hooks})

    def binding():
        return api.get("rbac.authorization.k8s.io/v1", "RoleBinding", "arc-runner", NAMESPACE)

    module = write(project.root / "modules/a", {"module.py": ONLY_THE_RIGHTS})
    # A link, so that coverage counts the real file.
    (module / "other_hooks.py").symlink_to(REPOSITORY / "modules/arc/other_hooks.py")
    shutil.copytree(REPOSITORY / "modules/arc/kubernetes/other-hooks", module / "kubernetes/other-hooks")
    api.apply(kube.manifest("v1", "Namespace", NAMESPACE))
    api.apply(kube.service_account("arc-runner", NAMESPACE))
    define(api, ARC, "AutoscalingRunnerSet")
    define(api, ARC, "EphemeralRunnerSet")
    use("runner-image")
    project.deploy()
    use("osdc")

    spec = {"serviceAccountName": "arc-runner", "containers": [{"name": "runner", "image": "a"}]}
    spec["nodeSelector"] = {"on": "no-node"}
    where = {"githubConfigUrl": "https://github.com/a", "githubConfigSecret": "a", "runnerScaleSetId": 1}
    of_runners = {"ephemeralRunnerSpec": where | {"spec": spec}, "patchID": 0}
    for user in (
        kube.manifest(ARC, "AutoscalingRunnerSet", "old", NAMESPACE, spec={"template": {"spec": spec}}),
        kube.manifest(ARC, "EphemeralRunnerSet", "old", NAMESPACE, spec=of_runners),
        kube.manifest("v1", "Pod", "old", NAMESPACE, spec=spec),
    ):
        with applied(api, [user]):
            assert changes(project.deploy()) == []
            assert f"since {user['kind']} old uses it" in str(project.events)
        eventually(lambda user=user: not api.find(user["apiVersion"], user["kind"], NAMESPACE))
    assert binding()

    assert sorted(changes(project.plan())) == sorted(f"delete {name}" for name in BROAD * 2)
    project.deploy()
    assert not binding()
    assert not api.get("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "arc-runner-node-reader")
    assert project.plan().is_empty
