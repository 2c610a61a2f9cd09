from datetime import UTC, datetime

import pytest

from osdc_smoke import assert_deployed, retry_with_backoff, run_kubectl


def test_is_deployed(component, all_helm_releases):
    assert_deployed(component, all_helm_releases)


@pytest.mark.needs("containers")
def test_a_replica_leads():
    def check():
        lease = run_kubectl(["get", "lease", "bin-pack-scheduler"], "kube-system")["spec"]
        assert lease.get("holderIdentity"), "nobody holds the lease"
        # A dead leader's name stays on it. A live one renews it every two seconds; the rest allows for our clock.
        age = (datetime.now(UTC) - datetime.fromisoformat(lease["renewTime"])).total_seconds()
        assert age < 300, f"the lease was last renewed {age:.0f} s ago"

    retry_with_backoff(check)
