"""The ledgers here are made up. A node costs a dollar an hour, and a job holds half of one unless it says otherwise."""

import random
from datetime import UTC, date, datetime

import pytest

from osdc_config import InvalidValueError
from osdc_generators.capacity import Prices
from support import only
from support.capacity import modelled
from support.made_up_ledger import gap, job, moment, node, pod


def costs(found):
    return {row.key: row.usd for row in found.rows}


def test_a_job_pays_for_the_share_that_its_pods_held_and_the_rest_is_idle(ledger, report):
    two_pods = [pod("a", 1, 3, cores=2, gib=24), pod("b", 0, 4, cores=1, gib=4)]
    jobs = [job("one", "a", 1, 3, pods=two_pods), job("two", "b", 0, 1, repository="acme/lib")]
    found = report(ledger(jobs=jobs, nodes=[node("a", 0, 10), node("b", 0, 10, capacity_type="spot")]))
    assert costs(found) == pytest.approx({"acme/app": 2 * 0.5 + 4 * 0.125 * 0.4, "acme/lib": 0.5 * 0.4})
    assert found.total_usd == pytest.approx(14)
    assert found.idle_usd == pytest.approx(14 - 1.4)
    assert found.cautions == [f"The records cover only a part of this period, from {moment(0)} to {moment(10)}."]


def test_a_node_with_gpus_is_shared_by_its_gpus(ledger, report):
    nodes = [node("a", 0, 1, instance_type="g5.12xlarge", gpus=4)]
    found = report(ledger(jobs=[job("one", "a", 0, 1, pods=[pod("a", 0, 1, gpus=1)])], nodes=nodes))
    assert costs(found) == pytest.approx({"acme/app": 1})


def test_a_node_costs_what_the_capacity_tools_say_with_its_volume(ledger, report, tmp_path):
    pool = modelled(tmp_path / "workspace").runners[0].job.pools[0]
    nodes = [node("a", 0, 1, instance_type=pool.instance.name, pool=pool.name), node("base", 0, 1, pool=None)]
    bill = {each["pool"]: each["usd"] for each in report(ledger(nodes=nodes), prices=Prices.load()).pools}
    assert bill[pool.name] == pytest.approx(Prices.load().of_node(pool))
    assert bill[None] == pytest.approx(Prices.load().of("m7i.2xlarge") + 100 * 0.08 / 730)


def test_all_of_a_single_use_node_is_its_jobs_even_in_a_period_before_the_job(ledger, report):
    nodes = [node("a", 23, 27, single_use=True), node("unused", 0, 1, single_use=True)]
    folder = ledger(jobs=[job("one", "a", 25, 26)], nodes=nodes)
    assert costs(report(folder)) == pytest.approx({"acme/app": 4})
    before = report(folder, until="2026-03-01")
    assert costs(before) == pytest.approx({"acme/app": 1})
    assert before.all_jobs.jobs == 0
    assert before.idle_usd == pytest.approx(1)


def test_a_single_use_node_that_lives_days_beyond_its_job_is_still_that_jobs(ledger, report):
    folder = ledger(jobs=[job("one", "a", 100, 100)], nodes=[node("a", 0, 216, single_use=True)])
    for day in ("2026-03-01", "2026-03-09"):
        assert costs(report(folder, since=day, until=day)) == pytest.approx({"acme/app": 24})


def test_what_is_open_counts_until_it_was_seen_and_yields_to_its_ended_record(ledger, report):
    nodes = [node("a", 0, None, seen_at=6), node("b", 0, None, seen_at=1), node("b", 0, 2)]
    jobs = [job("running", "a", 2, None, seen_at=6), job("done", "b", 0, None, seen_at=1), job("done", "b", 0, 2)]
    found = report(ledger(jobs=[*jobs, jobs[-1]], nodes=nodes))
    row = only(found.rows)
    assert (row.jobs, row.running) == (1, 1)
    assert row.minutes == pytest.approx(360)
    assert row.usd == pytest.approx(3)
    assert found.total_usd == pytest.approx(8)


def test_pods_that_hold_more_than_their_node_has_do_not_pay_more_than_it_costs(ledger, report):
    found = report(ledger(jobs=[job(str(n), "a", -1, 3) for n in range(3)], nodes=[node("a", 0, 2)]))
    assert found.all_jobs.usd == pytest.approx(2)
    assert found.idle_usd == pytest.approx(0)


@pytest.mark.parametrize("seed", range(3))
def test_costs_and_idle_add_up_to_the_bill_however_the_period_is_cut(ledger, report, seed):
    chance, jobs, nodes, lives = random.Random(seed), [], [], []
    for number in range(40):
        name, launched = f"node-{number}", chance.randrange(90)
        end, is_open, single_use = launched + chance.randrange(1, 20), chance.random() < 0.2, chance.random() < 0.3
        ending = {"ended": None, "seen_at": end} if is_open else {"ended": end}
        nodes.append(node(name, launched, single_use=single_use, **ending))
        lives.append((launched, end))
        for index in range(chance.randrange(2 if single_use else 6)):
            started = chance.uniform(launched, end)
            ended = chance.uniform(started, end + 0.1)
            jobs.append(job(f"{name}-{index}", name, started, ended, repository=f"acme/{chance.randrange(4)}"))
    folder, cut = ledger(jobs=jobs, nodes=nodes), chance.uniform(30, 70) // 0.25 * 0.25
    edges = [(10, cut), (cut, 100), (10, 100)]
    early, late, whole = found = [report(folder, since=moment(low), until=moment(high)) for low, high in edges]
    for each, (low, high) in zip(found, edges, strict=True):
        assert each.total_usd == pytest.approx(sum(max(min(end, high) - max(start, low), 0) for start, end in lives))
        assert sum(row.usd for row in each.rows) + each.idle_usd == pytest.approx(each.total_usd, abs=1e-9)
    for figure in ("jobs", "minutes", "github_usd"):
        assert getattr(early.all_jobs, figure) + getattr(late.all_jobs, figure) == pytest.approx(
            getattr(whole.all_jobs, figure)
        )


def test_an_unknown_price_is_not_zero_and_the_known_parts_still_add_up(ledger, report):
    nodes = [node("a", 0, 2), node("b", 0, 2, instance_type="z9.large")]
    jobs = [job("one", "a", 0, 2), job("two", "b", 0, 2), job("three", "a", 0, 1, repository="acme/lib")]
    found = report(ledger(jobs=jobs, nodes=nodes))
    assert costs(found) == {"acme/app": None, "acme/lib": pytest.approx(0.5)}
    assert (found.idle_usd, found.total_usd) == (None, None)
    assert [row.known_usd for row in found.rows] == pytest.approx([1, 0.5])
    assert (found.known_idle_usd, found.known_total_usd) == pytest.approx((0.5, 2))
    assert "≥ 2.00" in str(found)
    assert "Costs that include z9.large" in str(found)


@pytest.mark.parametrize(
    ("pods", "caution"),
    [
        ([pod("lost", 0, 1)], "1 pod has no record of the node"),
        ([pod("a", None, 1)], "1 pod has no record of size or time"),
        ([pod("a", 0, 1, cores=None)], "1 pod has no record of size or time"),
        (None, "1 job has no record of pods"),
    ],
)
def test_a_cost_that_the_records_do_not_give_is_unknown(ledger, report, pods, caution):
    found = report(ledger(jobs=[job("one", "a", 0, 1, pods=pods)], nodes=[node("a", 0, 2)]))
    assert only(found.rows).usd is None
    assert found.known_idle_usd == pytest.approx(2)
    assert caution in str(found)


def test_a_job_that_lacks_everything_has_no_figure_of_zero(ledger, report):
    bare = {"version": 1, "id": "bare", "placed_at": moment(0), "ended_at": moment(1)}
    found = report(ledger(jobs=[bare]), by="workflow")
    row = only(found.rows)
    assert row.jobs == 1
    assert {row.key, row.minutes, row.wait_p50_seconds, row.usd, row.github_usd, found.total_usd} == {None}


def test_a_gap_is_shown_with_the_idle_cost_that_it_puts_in_doubt(ledger, report):
    found = report(ledger(nodes=[node("a", 0, 10)], gaps=[gap(8, 12), gap(30, 31)]), until="2026-03-01")
    assert only(found.gaps)["started_at"] == moment(8)
    assert "1 gap of 4h in all" in str(found)
    assert "up to $2.00 of the idle cost" in str(found)
    assert found.total_usd == pytest.approx(10)


def test_waits_and_failures_by_cause(ledger, report):
    jobs = [job(str(n), "a", 1, 2, requested_at=1 - n / 3600) for n in range(1, 21)]
    for record, cause in zip(jobs, ["out-of-memory", "out-of-memory", "node-lost", None], strict=False):
        record |= {"result": "failed", "cause": cause}
    jobs[4]["result"] = "cancelled"
    row = only(report(ledger(jobs=jobs, nodes=[node("a", 0, 2)])).rows)
    assert (row.wait_p50_seconds, row.wait_p95_seconds) == (10, 19)
    assert (row.jobs, row.failed, row.cancelled) == (20, 4, 1)
    assert row.causes == {"out-of-memory": 2, "node-lost": 1, "job-itself": 1}


@pytest.mark.parametrize(
    ("by", "keys"),
    [
        ("workflow", {"acme/web-shop: ci.yml", "acme/app: ci.yml", "other/app: ci.yml"}),
        ("label", {"linux"}),
        ("team", {"web", "everyone else at acme", None}),
    ],
)
def test_rows_are_by_what_was_asked(ledger, report, by, keys):
    jobs = [job(name, "a", 0, 1, repository=name) for name in ("acme/web-shop", "acme/app", "other/app")]
    found = report(ledger(jobs=jobs, nodes=[node("a", 0, 2)]), by=by)
    assert costs(found).keys() == keys
    assert sum(costs(found).values()) == pytest.approx(1.5)


def test_github_bills_whole_minutes_on_its_smallest_runner_with_as_many_cores(ledger, report):
    sizes = {
        "linux": ("m7i.2xlarge", 5, 0),
        "five": ("m7i.2xlarge", 5, 0),
        "arm": ("m7g.2xlarge", 4.32, 0),
        "gpu": ("g5.12xlarge", 8, 1),
        "gpus": ("g5.12xlarge", 8, 4),
        "huge": ("m7i.48xlarge", 190, 0),
    }
    jobs = [
        job(label, "a", 0, 61 / 3600, label=label, instance_type=kind, pods=[pod("a", 0, 1, cores, gpus=gpus)])
        for label, (kind, cores, gpus) in sizes.items()
    ]
    found = report(ledger(jobs=jobs), by="label")
    # The runner `linux` is defined with four cores, whatever its pod adds.
    expected = {"linux": 0.024, "five": 0.044, "arm": 0.016, "gpu": 0.104, "gpus": None, "huge": None}
    assert {row.key: row.github_usd for row in found.rows} == pytest.approx(expected)
    assert "GitHub's list prices for Linux (2026-01)" in str(found)


def test_own_rates_replace_githubs_and_are_named(ledger, report, tmp_path):
    (tmp_path / "rates.csv").write_text("rate,value,date\ngithub_x64_4_minute,0.01,2027-01\n")
    found = report(ledger(jobs=[job("one", "a", 0, 1)]), prices=Prices.load(rates=tmp_path / "rates.csv"))
    assert found.all_jobs.github_usd == pytest.approx(0.6)
    assert "On GitHub: rates.csv (2027-01), else" in str(found)


@pytest.mark.parametrize(
    ("period", "hours"),
    [
        ({}, 29 * 24 + 12),
        ({"since": "2026-03-02", "until": "2026-03-02"}, 24),
        ({"since": date(2026, 3, 2), "until": datetime(2026, 3, 2, 6, tzinfo=UTC)}, 6),
        ({"since": "2026-03-02T00:00+02:00", "until": "2026-03-02 01:00"}, 3),
        ({"since": "9999d", "until": "2026-03-01"}, 24),
    ],
)
def test_a_node_that_ended_much_later_is_billed_for_the_period(ledger, report, period, hours):
    assert report(ledger(nodes=[node("a", 0, 40 * 24 + 12)]), **period).total_usd == pytest.approx(hours)


def test_a_period_without_records_has_no_bill(ledger, report):
    found = report(ledger(nodes=[node("a", 0, 1)]), since="7d")
    assert found.total_usd is None
    assert "no job and no node in this period" in str(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"since": "01/02/2026"}, "since is '01/02/2026'; expected a day such as"),
        ({"until": "9999-12-31"}, "until is '9999-12-31'"),
        ({"since": "2026-03-05", "until": "2026-03-01"}, "ends before it begins"),
        ({"by": "repository; DROP TABLE jobs"}, "by"),
    ],
)
def test_a_wrong_option_is_refused(ledger, report, options, message):
    with pytest.raises(InvalidValueError, match=message):
        report(ledger(nodes=[node("a", 0, 1)]), **options)
