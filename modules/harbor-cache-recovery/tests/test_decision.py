from datetime import UTC, datetime

import pytest

from harbor_cache_recovery.decision import cached_as, is_corruption, suspects
from osdc_generators import MIRRORS

PROJECTS = {mirror.registry: mirror.project for mirror in MIRRORS}
SHORT = 'failed commit on ref "layer-sha256:ab": failed size validation: 1 != 2: failed precondition'


@pytest.mark.parametrize(
    ("image", "repository"),
    [
        ("nginx", "dockerhub-cache/library/nginx"),
        ("nginx:1.27", "dockerhub-cache/library/nginx"),
        ("docker.io/nginx", "dockerhub-cache/library/nginx"),
        ("index.docker.io/library/nginx:1@sha256:ab", "dockerhub-cache/library/nginx"),
        ("moby/buildkit:v0.29.0", "dockerhub-cache/moby/buildkit"),
        ("ghcr.io/acme/ci/base_image@sha256:ab", "ghcr-cache/acme/ci/base_image"),
        ("registry.k8s.io/pause:3.10", "k8s-cache/pause"),
        ("harbor:30002/osdc/node-compactor:ab", None),
        ("localhost/acme", None),
        ("registry.example.com/acme/image", None),
        ("ghcr.io:8443/acme/image", None),
        ("ghcr.io/..", None),
    ],
)
def test_an_image_maps_to_its_repository_in_the_cache(image, repository):
    found = cached_as(image, PROJECTS)
    assert (found and str(found)) == repository


@pytest.mark.parametrize(
    ("message", "is_corrupt"),
    [
        (SHORT, True),
        ("unexpected commit digest sha256:ab, expected sha256:cd: failed precondition", True),
        ("unexpected content digest", True),
        ("failed to copy: failed open: could not fetch content descriptor sha256:ab from remote: not found", True),
        ("failed to copy: write /var/lib/containerd/ingest/data: no space left on device", False),
        ("failed to copy: read tcp: connection reset by peer", False),
        ("failed to copy: unexpected status code: 429 Too Many Requests", False),
        (f"{SHORT}: no space left on device", False),
        ('failed to resolve reference "docker.io/library/typo:1": not found', False),
        ("unable to lease content: failed precondition", False),
    ],
)
def test_only_bad_content_counts_as_corruption(message, is_corrupt):
    assert is_corruption(message) == is_corrupt


def test_repositories_are_ranked_by_the_old_enough_pods_that_they_hold_up():
    def pod(*images, minute=0, reason="ImagePullBackOff", field="containerStatuses"):
        statuses = [{"image": image, "state": {"waiting": {"reason": reason, "message": SHORT}}} for image in images]
        return {"metadata": {"creationTimestamp": f"2030-01-01T00:0{minute}:00Z"}, "status": {field: statuses}}

    pods = [
        pod("alpine:1", "alpine:2", "registry.example.com/uncached"),
        pod("redis", reason="ErrImagePull"),
        pod("redis", minute=1, field="initContainerStatuses"),
        pod("young", minute=2),
        pod("crashing", reason="CrashLoopBackOff"),
        pod(),
    ]
    found = suspects(pods, PROJECTS, datetime(2030, 1, 1, 0, 1, tzinfo=UTC))
    assert [(repository.path, count) for repository, count in found] == [("library/redis", 2), ("library/alpine", 1)]
