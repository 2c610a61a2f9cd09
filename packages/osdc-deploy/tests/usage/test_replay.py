"""`osdc capacity` on made-up ledgers. The runner `linux` has 4 cores and 14 GiB."""

import json
import shutil

import pytest

from osdc_config import Workspace
from osdc_deploy import DeployError
from osdc_deploy.capacity import read_ledger
from osdc_generators.capacity import study
from support import only, write
from support.advice import model_of, replay_after_taking
from support.made_up_ledger import GIB, gap, job, node, pod

SECOND = 1 / 3600


@pytest.fixture(scope="module")
def model(root):
    return model_of(root, "demo")


@pytest.fixture
def studied(root, model, ledger):
    """Study 60 jobs that run at once. `last` is what one of them has of its own."""

    def run(last=(), **fields):
        jobs = [job(str(n), "a", 0, 2, **fields) for n in range(59)] + [job("last", "a", 0, 2, **fields | dict(last))]
        return study(model, read_ledger(Workspace(root), "demo", folder=ledger(jobs=jobs)))

    return run


def smaller(found):
    return [each for each in found.advice.suggestions if each.runner_changes.keys() & {"vcpu", "memory", "disk_size"}]


@pytest.mark.slow
def test_the_replay_takes_the_measured_times_and_shows_its_error(osdc, root, ledger):
    nodes = [node("a", 0, 2, ready_at=50 * SECOND), node("b", 0, 2, ready_at=300 * SECOND, instance_type="m7g.metal")]
    jobs = [job("one", "a", 80 * SECOND, 1, requested_at=0), job("never", "a", None, 1)]
    command = "capacity", "demo", "--from", ledger(jobs=jobs, nodes=nodes, gaps=[gap(1, 2)]), "--advice", "0"
    found = json.loads(osdc(*command, "--json", cwd=root).out)
    assumed, total = found["replay"]["assumptions"], found["replay"]["total"]
    assert (assumed["boot_seconds"], assumed["metal_boot_seconds"], assumed["start_seconds"]) == (50, 300, 30)
    # In the model, the job's node boots after its agent's.
    assert (total["wait_p50_seconds"], total["recorded_wait_p50_seconds"]) == (130, 80)
    assert total["wait_p50_error_seconds"] == 50
    assert found["replay"]["left_out"] == {"never started": 1}
    assert "1 gap" in found["caution"]
    text = osdc(*command, "--boot-seconds", "10", cwd=root).out
    assert "Nodes boot in 10 s" in text
    assert "The ledger measured the boot of bare metal and the start." in text


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--since", "7d"], "need --ledger"), (["--ledger", "--jobs", "x.csv"], "choose one of --ledger and --jobs")],
)
def test_options_that_would_be_ignored_are_refused(osdc, root, options, message):
    result = osdc("capacity", "demo", *options, cwd=root)
    assert result.code == 2
    assert message in result.err


def test_a_ledger_without_jobs_is_refused(root, ledger):
    with pytest.raises(DeployError, match="has no job that ran"):
        read_ledger(Workspace(root), "demo", folder=ledger(nodes=[node("a", 0, 1)]))


def test_a_damaged_file_is_named_and_the_other_jobs_are_replayed(root, model, ledger):
    folder = write(ledger(jobs=[job("one", "a", 0, 1)]), {"v1/jobs/day=2026-03-02/00-000.jsonl.gz": "not gzip"})
    found = study(model, read_ledger(Workspace(root), "demo", folder=folder))
    assert "The ledger cannot be read in 1 place" in str(found)
    assert "day=2026-03-02/00-000.jsonl.gz" in str(found)
    assert found.replay.total.jobs == 1


SMALL = {"peak_cpu_cores": 1.2, "peak_memory_bytes": 4 * GIB}


def test_a_smaller_runner_holds_the_peaks_and_saves_what_it_says(studied, root, tmp_path):
    before = studied(**SMALL)
    suggestion = only(smaller(before))
    assert suggestion.runner_changes["vcpu"] == 2
    assert 5 <= int(suggestion.runner_changes["memory"].removesuffix("Gi")) < 14
    after = replay_after_taking(shutil.copytree(root, tmp_path / "changed"), before, suggestion)
    assert before.replay.total.usd - after.total.usd == pytest.approx(suggestion.saving_usd)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"last": SMALL},
        {"peak_cpu_cores": 1.2},
        SMALL | {"last": {"peak_memory_bytes": 13 * GIB, "peak_cpu_cores": 3.9}},
        SMALL | {"last": {"cause": "out-of-memory"}},
    ],
    ids=["no peaks", "few peaks", "no peak of memory", "one high peak", "out of memory"],
)
def test_no_memory_is_taken_that_the_record_does_not_show_to_be_spare(studied, fields):
    assert [each for each in smaller(studied(**fields)) if each.runner_changes.keys() != {"vcpu"}] == []


def test_a_runner_whose_jobs_ran_out_of_memory_is_given_more_once(studied):
    found = studied(last={"cause": "out-of-memory"})
    larger = only(found.advice.enlargements)
    assert (larger.runner, larger.out_of_memory, larger.runner_changes) == ("linux", 1, {"memory": "21Gi"})
    assert larger.usd_per_hour > larger.usd_per_hour_before
    assert "memory 14Gi to 21Gi" in str(found)
    assert studied(last={"cause": "out-of-memory", "pods": [pod("a", 0, 2, gib=8)]}).advice.enlargements == []
