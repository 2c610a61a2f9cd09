import os
import subprocess
import sys
from unittest import mock

import pytest

from osdc_generators import kube
from osdc_smoke import assert_objects_live, find_helm_release, retry_with_backoff, run_kubectl
from support import write


def test_only_a_failed_assertion_is_retried_and_the_last_is_raised():
    attempts = []

    def check():
        attempts.append(1)
        assert len(attempts) > 2
        return "done"

    assert retry_with_backoff(check, refresh=lambda: 1 / 0, delays=[0, 0]) == "done"
    attempts.clear()
    with pytest.raises(AssertionError):
        retry_with_backoff(check, delays=[0])
    with pytest.raises(ZeroDivisionError):
        retry_with_backoff(lambda: 1 / 0, delays=[600])


def test_a_release_is_found_by_name_and_namespace():
    releases = [{"name": "a", "namespace": "x"}, {"name": "a", "namespace": "y"}]
    assert [find_helm_release(releases, "a", where) for where in (None, "y", "z")] == [*releases, None]


def test_missing_and_unready_objects_fail(project, api):
    pod = {"nodeSelector": {"no": "node"}, "containers": [{"name": "a", "image": "a"}]}
    deployment = kube.workload("Deployment", project.name, "default", selector={"app": project.name}, pod=pod)
    with project.target() as target, mock.patch.dict(os.environ, target.environ | target.script_environ()):
        with pytest.raises(AssertionError, match="not in the cluster: Deployment"):
            assert_objects_live([deployment])
        api.apply(deployment)
        with pytest.raises(AssertionError, match="0 ready"):
            assert_objects_live([deployment], delays=[0])
        with pytest.raises(subprocess.CalledProcessError):
            run_kubectl(["get", "nonsense"])


def test_the_plugin_needs_a_cluster_id(tmp_path):
    write(tmp_path, {"test_a.py": "def test_a(cluster): pass"})
    result = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True)
    assert "smoke tests need --cluster-id" in result.stdout
