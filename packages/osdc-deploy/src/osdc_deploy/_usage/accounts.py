"""Sharing the nodes' bill out among the jobs that held them.

SQL only adds up. Every price and share comes from the capacity tools, and is handed in as a small table.
"""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache, partial
from typing import Any, Literal

from osdc_generators import Resources
from osdc_generators._internal import Blueprint
from osdc_generators._internal.capacity import (
    DAY,
    HOUR,
    github_rate,
    none_if_unpriced,
    root_volume,
    share_of,
    volumes,
)
from osdc_generators.capacity import Prices

from .ledger import ENDED, WAIT, Ledger

By = Literal["repository", "workflow", "label", "team"]
Record = dict[str, Any]

# What decides a job's price on GitHub.
_SIZE = "label, instance_type, cpu_cores, gpus"
_MIB = 2**20
_KIND = "instance_type, capacity_type, pool, cpu_cores, memory_bytes, gpus"
_FAILURE = "coalesce(cause, CASE WHEN result = 'failed' THEN 'job-itself' END)"
_PERCENTILES = f"quantile_disc({WAIT}, [0.5, 0.95])"
_COUNTS = {
    "jobs": "ended",
    "running": "NOT ended",
    "failed": "ended AND result = 'failed'",
    "cancelled": "ended AND result = 'cancelled'",
    "without_result": "ended AND result IS NULL",
    "without_start": "lacks_start",
    "without_pods": "lacks_pods",
    "not_on_github": "has_run AND usd_per_minute IS NULL",
}
# `greatest` and `least` pass over NULL, and an unknown beginning must stay unknown.
_OVERLAP = """
    CREATE MACRO overlap(begins, ends, low, high) AS
    CASE WHEN least(ends, high) <= low THEN 0
        WHEN begins IS NOT NULL THEN greatest(least(ends, high) - greatest(begins, low), 0) END
"""
_BILLED = f"""
    CREATE TABLE billed AS
    SELECT id, pool, instance_type, coalesce(single_use, 0) = 1 AS single_use, kinds.* EXCLUDE (kind),
        greatest(launched_at, since()) AS low, least(last_at, until()) AS high,
        overlap(launched_at, last_at, since(), until()) AS seconds,
        if(seconds = 0, 0, seconds * usd_per_hour / {HOUR}) AS usd
    FROM nodes JOIN kinds ON kind = hash({_KIND})
"""
# A pod's weight is its seconds in the period times its share of the node, or NULL if either is unknown.
_HOLDS = """
    CREATE TABLE holds AS
    SELECT key, node,
        CASE WHEN node_seconds = 0 THEN 0 WHEN single_use THEN 1
            WHEN seconds = 0 THEN 0 ELSE seconds * share END AS weight
    FROM (
        SELECT key, billed.rowid::INT AS node, billed.seconds AS node_seconds, single_use,
            overlap(pod."from", ends, coalesce(low, since()), coalesce(high, until())) AS seconds,
            pod.cpu_cores * core_share + pod.memory_bytes * byte_share + coalesce(pod.gpus, 0) * gpu_share AS share
        FROM (SELECT key, pod, coalesce(pod.until, last_at) AS ends FROM pods JOIN keys USING (texts))
        LEFT JOIN billed ON billed.id = pod.node_id
        WHERE pod.node_id IS NOT NULL OR pod."from" IS NOT NULL
    )
"""
# Pods that seem to hold more than the node has, as when one is still ending, share what it has.
_SHARED = """
    CREATE TABLE shared AS
    SELECT billed.rowid AS node, billed.*, coalesce(held, 0) AS held,
        if(single_use, held, greatest(held, seconds)) AS whole
    FROM billed LEFT JOIN (SELECT node AS holder, sum(weight) AS held FROM holds GROUP BY node) ON holder = billed.rowid
"""


def _team(repository: str, teams: Mapping[str, list[str]]) -> str | None:
    """Find the first team with a pattern for the repository. GitHub's names ignore case."""
    for team, patterns in teams.items():
        if any(fnmatchcase(repository.lower(), pattern.lower()) for pattern in patterns):
            return team
    return None


def _shares(node: Record) -> Record:
    """Work out what part of a node goes with one core, one byte and one GPU."""
    cores, memory, gpus = (node[name] or 0 for name in ("cpu_cores", "memory_bytes", "gpus"))
    room = Resources(cpu_m=round(1000 * cores), memory_mib=round(memory / _MIB), gpus=round(gpus))
    if not (room.cpu_m and room.memory_mib):
        return {}
    return {
        "core_share": share_of(room, Resources(cpu_m=1000)),
        "byte_share": share_of(room, Resources(memory_mib=1)) / _MIB,
        "gpu_share": share_of(room, Resources(gpus=1)),
    }


class Accounts:
    """The sums over a ledger's period. A job counts where it ended; minutes and dollars count where they fell."""

    def __init__(self, ledger: Ledger, blueprint: Blueprint, prices: Prices, by: By) -> None:
        self._ledger, self._blueprint, self._prices = ledger, blueprint, prices
        pools = [pool for listed in blueprint.definitions.pools_by_fleet.values() for pool in listed]
        self._volumes = {pool.name: root_volume(pool) for pool in pools}
        self._base_volume = volumes(1, blueprint.cluster.base.base_node_disk_size)
        prefix = blueprint.cluster.arc_runners.runner_name_prefix
        self._cores = {
            start + runner.name: runner.vcpu for start in ("", prefix) for runner in blueprint.definitions.all_runners
        }
        self._keys = self._add_keys(by)
        self._add_github_prices()
        self._add_node_prices()
        for statement in (_OVERLAP, _BILLED, _HOLDS, _SHARED):
            ledger.database.execute(statement)

    def _add_keys(self, by: By) -> list[str | None]:
        """Give each job's texts their row's key, as a place in the list that is returned."""
        team_of = cache(partial(_team, teams=self._blueprint.cluster.block("job_ledger").teams))
        keys: dict[str | None, int] = {}
        rows = []
        for job in self._ledger.select("FROM texts_of_jobs"):
            if by == "team":
                key = job["repository"] and team_of(job["repository"])
            elif by == "workflow":
                # Every repository has a ci.yml.
                key = ": ".join(filter(None, (job["repository"], job["workflow"])))
            else:
                key = job[by]
            rows.append({"texts": job["texts"], "key": keys.setdefault(key or None, len(keys))})
        self._ledger.add_table("keys", {"texts": "UBIGINT", "key": "INT"}, rows)
        return list(keys)

    def _add_github_prices(self) -> None:
        sizes = self._ledger.select(f"""
            SELECT DISTINCT hash({_SIZE}) AS size, {_SIZE}
            FROM (SELECT DISTINCT texts, cpu_cores, gpus FROM all_jobs) JOIN texts_of_jobs USING (texts)
        """)
        rows = [{"size": job["size"], "usd_per_minute": self._github_price(job)} for job in sizes]
        self._ledger.add_table("rates", {"size": "UBIGINT", "usd_per_minute": "DOUBLE"}, rows)

    def _named(self, records: list[Record]) -> dict[str | None, Record]:
        return {self._keys[each["key"]]: each for each in records}

    def _add_node_prices(self) -> None:
        rows = []
        for node in self._ledger.select(f"SELECT DISTINCT hash({_KIND}) AS kind, {_KIND} FROM nodes"):
            volume = self._volumes.get(node["pool"], {}) if node["pool"] else self._base_volume
            instance = self._prices.of(node["instance_type"], is_spot=node["capacity_type"] == "spot")
            usd = none_if_unpriced(instance + self._prices.of_usage(volume))
            rows.append({"kind": node["kind"], "usd_per_hour": usd, **_shares(node)})
        figures = dict.fromkeys(("usd_per_hour", "core_share", "byte_share", "gpu_share"), "DOUBLE")
        self._ledger.add_table("kinds", {"kind": "UBIGINT", **figures}, rows)

    def _github_price(self, job: Record) -> float | None:
        # A pod asks for more than its runner's size, which would put the job on GitHub's next size up.
        known = [self._cores.get(job["label"]), job["cpu_cores"]]
        cores = min((int(each) for each in known if each is not None), default=None)
        instance = self._blueprint.instances.get(job["instance_type"] or "")
        if cores is None or instance is None:
            return None
        rate = github_rate(instance.arch, cores, job["gpus"] or 0)
        return self._prices.rates.get(rate) if rate else None

    def activity(self) -> tuple[dict[str | None, Record], Record]:
        """Count the jobs of each key, and of all."""
        *records, total = self._ledger.select(f"""
            WITH alike AS (
                SELECT texts, cpu_cores, gpus, ended, started_at IS NULL AS lacks_start, seconds > 0 AS has_run,
                    cpu_cores IS NULL AND coalesce(placed_at, started_at) IS NOT NULL AS lacks_pods,
                    count(*) AS number, sum(seconds) / 60 AS minutes,
                    -- GitHub rounds each job up to a whole minute.
                    sum(ceil(duration / 60) * seconds / nullif(duration, 0)) AS github_minutes
                FROM (
                    SELECT *, {ENDED} AS ended, last_at - started_at AS duration,
                        overlap(started_at, last_at, since(), until()) AS seconds
                    FROM all_jobs
                )
                WHERE ended OR seconds > 0 GROUP BY ALL
            )
            SELECT key, sum(minutes) AS minutes, coalesce(sum(usd_per_minute * github_minutes), 0) AS known_github_usd,
                {", ".join(f"coalesce(sum(number) FILTER ({test}), 0) AS {name}" for name, test in _COUNTS.items())},
                list(({_FAILURE}, number)) FILTER (ended AND {_FAILURE} IS NOT NULL) AS failures
            FROM alike JOIN texts_of_jobs USING (texts) JOIN keys USING (texts) JOIN rates ON size = hash({_SIZE})
            GROUP BY ROLLUP (key) ORDER BY key NULLS LAST
        """)
        waits = self._ledger.select(f"""
            SELECT key, {_PERCENTILES} AS waits FROM all_jobs JOIN keys USING (texts) WHERE {ENDED}
            GROUP BY ROLLUP (key)
        """)
        waits_of = {each["key"]: each for each in waits}
        return self._named([each | waits_of.get(each["key"], {}) for each in records]), total | waits_of[None]

    def costs(self) -> dict[str | None, Record]:
        """Add up what is known of each key's cost, and count its pods whose cost is not."""
        records = self._ledger.select("""
            SELECT key, coalesce(sum(usd * weight / whole), 0) AS known_usd,
                count(*) - count(usd * weight) AS pods_without_cost,
                count(*) - count(holds.node) AS pods_without_node,
                count(holds.node) - count(weight) AS pods_without_share
            FROM holds LEFT JOIN shared USING (node) WHERE weight IS DISTINCT FROM 0 GROUP BY key
        """)
        return self._named(records)

    def pools(self) -> list[Record]:
        """Add up the bill of each pool and instance type, dearest first. Base nodes have no pool."""
        pools = self._ledger.select(f"""
            SELECT pool, instance_type, count(*) AS nodes, sum(seconds) / {HOUR} AS node_hours,
                coalesce(sum(usd), 0) AS known_usd,
                coalesce(sum(usd * if(held = 0, 1, 1 - held / whole)), 0) AS known_idle_usd,
                count(*) FILTER (usd IS NULL) AS nodes_without_cost
            FROM shared WHERE seconds IS DISTINCT FROM 0
            GROUP BY ALL ORDER BY known_usd DESC, pool, instance_type
        """)
        return [each | {"has_volume": not each["pool"] or each["pool"] in self._volumes} for each in pools]

    def days(self) -> list[Record]:
        """Count the jobs that ended on each day, with their waits."""
        return self._ledger.select(f"""
            SELECT (DATE '1970-01-01' + day)::VARCHAR AS day, jobs, failed, ended_by_platform,
                waits[1] AS wait_p50_seconds, waits[2] AS wait_p95_seconds
            FROM (
                SELECT floor(last_at / {DAY})::INT AS day, count(*) AS jobs,
                    count(*) FILTER (result = 'failed' AND cause IS NULL) AS failed, count(cause) AS ended_by_platform,
                    {_PERCENTILES} AS waits
                FROM jobs WHERE {ENDED} GROUP BY day
            ) ORDER BY day
        """)

    def gaps(self) -> list[Record]:
        """List the gaps in the period, each with what the known nodes of pools cost meanwhile."""
        return self._ledger.select(f"""
            SELECT started_at, last_at AS ended_at, reason,
                coalesce(sum(overlap(started_at, last_at, low, high) * usd_per_hour / {HOUR}), 0) AS known_node_usd
            FROM gaps LEFT JOIN (FROM billed WHERE pool IS NOT NULL) ON low < last_at AND high > started_at
            WHERE overlap(started_at, last_at, since(), until()) IS DISTINCT FROM 0
            GROUP BY gaps.id, started_at, last_at, reason ORDER BY started_at
        """)

    def extent(self) -> tuple[float, float]:
        """Return the first and the last moment of the records that were read, or NaN if there are none."""
        (found,) = self._ledger.select("""
            SELECT coalesce(min(least(began, last_at)), 'nan') AS first, coalesce(max(last_at), 'nan') AS last
            FROM (SELECT launched_at AS began, last_at FROM nodes UNION ALL SELECT started_at, last_at FROM all_jobs)
        """)
        return found["first"], found["last"]
