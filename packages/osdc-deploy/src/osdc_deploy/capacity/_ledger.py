"""The jobs of a cluster's ledger, for a replay."""

from array import array
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from osdc_config import Workspace
from osdc_config._internal import ENVIRON
from osdc_generators._internal import Blueprint
from osdc_generators._internal.capacity import Measured, Peaks
from osdc_generators._internal.results import count
from osdc_generators.capacity import Jobs

from .._core.errors import DeployError
from .._usage.ledger import ENDED, WAIT, Ledger, Progress, open_ledger
from .._usage.period import Moment

_ROWS_AT_ONCE = 10_000


def _runs(ledger: Ledger, waits: "array[float]", left_out: Counter[str]) -> Iterator[tuple[str, float, float]]:
    """Yield the jobs that ran, adding to `waits` for each of them and to `left_out` for every other."""
    result = ledger.database.execute(f"""
        SELECT label, least(requested_at, started_at) AS arrival, last_at - started_at, coalesce({WAIT}, 'nan')
        FROM jobs WHERE {ENDED} ORDER BY arrival, id
    """)
    while rows := result.fetchmany(_ROWS_AT_ONCE):
        for label, arrival, duration, wait in rows:
            if duration is None or not label:
                left_out["never started" if label else "without a label"] += 1
            else:
                waits.append(wait)
                yield label, arrival, max(duration, 0)


def _seconds(ledger: Ledger) -> dict[str, float]:
    """Measure those of the replay's times that the period has examples of, as medians."""
    (boots,) = ledger.select("""
        SELECT median(ready_at - launched_at) FILTER (instance_type NOT LIKE '%.metal%') AS boot_seconds,
            median(ready_at - launched_at) FILTER (instance_type LIKE '%.metal%') AS metal_boot_seconds
        FROM nodes WHERE pool IS NOT NULL AND ready_at >= launched_at AND last_at >= since() AND launched_at < until()
    """)
    # The part of a wait that came after the last of the job's nodes was ready.
    (starts,) = ledger.select(f"""
        SELECT median(seconds) AS start_seconds FROM (
            SELECT greatest(min(started_at - greatest(requested_at, ready_at)), 0) AS seconds
            FROM (SELECT place AS job, requested_at, started_at, pod.node_id AS node FROM pods WHERE {ENDED})
            JOIN nodes ON nodes.id = node
            WHERE started_at IS NOT NULL AND requested_at IS NOT NULL GROUP BY job
        )
    """)
    return {name: seconds for name, seconds in (boots | starts).items() if seconds is not None}


def _peaks(ledger: Ledger) -> dict[str, Peaks]:
    records = ledger.select(f"""
        SELECT label, count(*) AS jobs,
            count(peak_memory_bytes) AS jobs_with_memory, coalesce(max(peak_memory_bytes), 0) AS memory_bytes,
            count(peak_cpu_cores) AS jobs_with_cpu, coalesce(max(peak_cpu_cores), 0) AS cpu_cores,
            count(*) FILTER (cause = 'out-of-memory') AS out_of_memory,
            coalesce(max(jobs.memory_bytes) FILTER (cause = 'out-of-memory'), 0) AS memory_when_killed
        FROM jobs WHERE {ENDED} AND label IS NOT NULL AND (started_at IS NOT NULL OR cause = 'out-of-memory')
        GROUP BY label
    """)
    return {record.pop("label"): Peaks(**record) for record in records}


def _caution(ledger: Ledger) -> str:
    sentences = []
    if gaps := ledger.select("SELECT id FROM gaps WHERE last_at > since() AND coalesce(started_at, 0) < until()"):
        sentences.append(f"The ledger has {count(len(gaps), 'gap')} in this period, whose jobs are missing.")
    if ledger.problems:
        where, record, problem = ledger.problems[0]
        first = f"{where}, record {record}" if record else where
        sentences.append(
            f"The ledger cannot be read in {count(len(ledger.problems), 'place')}, which `osdc usage` lists. "
            f"The first is {first}: {problem}."
        )
    return " ".join(sentences)


def read_ledger(
    workspace: Workspace,
    cluster_id: str,
    *,
    since: Moment | None = None,
    until: Moment | None = None,
    folder: str | Path | None = None,
    environ: Mapping[str, str] = ENVIRON,
    progress: Progress | None = None,
) -> Jobs:
    """Read the jobs that ended in a period, with their peaks and the measured times of booting and starting.

    The options are those of `osdc_deploy.usage`. Raises DeployError, also if no job ran.
    """
    blueprint, waits, left_out = Blueprint(workspace, cluster_id), array("f"), Counter[str]()
    with open_ledger(blueprint, since=since, until=until, folder=folder, environ=environ, progress=progress) as ledger:
        jobs = Jobs.of(_runs(ledger, waits, left_out), source=f"the ledger, {ledger.period}", recorded_waits=waits)
        caution = _caution(ledger)
        if not jobs:
            raise DeployError(f"{ledger.source} has no job that ran to its end from {ledger.period}. {caution}".strip())
        measured = Measured(_seconds(ledger), _peaks(ledger))
    return replace(jobs, left_out=dict(left_out), caution=caution, measured=measured)
