"""All the fleets and runners of one cluster, and whether they fit together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from osdc_config import (
    NODEPOOLS,
    RUNNERS,
    Cluster,
    Finding,
    Fleet,
    LegacyNodepool,
    Model,
    Module,
    Pool,
    Runner,
    did_you_mean,
    load_definitions,
    load_fleets,
    load_runners,
)


@dataclass(frozen=True)
class Definitions:
    """By module name. `findings` holds what was wrong with the files themselves."""

    fleets: Mapping[str, Sequence[Fleet | LegacyNodepool]]
    runners: Mapping[str, Sequence[Runner]]
    findings: Sequence[Finding] = ()

    @classmethod
    def load(cls, modules: Iterable[Module]) -> Self:
        fleets, runners, findings = {}, {}, []
        for module in modules:
            folders = [folder.path / "defs" for folder in module.definition_folders()]
            if folders and module.family == NODEPOOLS:
                fleets[module.name], found = load_definitions(folders, load_fleets)
                findings += found
            elif folders and module.family == RUNNERS:
                runners[module.name], found = load_definitions(folders, load_runners)
                findings += found
        return cls(fleets, runners, findings)

    @cached_property
    def pools_by_fleet(self) -> Mapping[str, Sequence[Pool]]:
        """Every pool, whichever regions it excludes."""
        pools = defaultdict(list)
        for fleets in self.fleets.values():
            for fleet in fleets:
                for pool in fleet.pools():
                    pools[pool.fleet].append(pool)
        return dict(pools)

    def excludes(self, fleet: str, region: str) -> bool:
        """Whether the fleet exists but has no pool in the region."""
        pools = self.pools_by_fleet.get(fleet, ())
        return bool(pools) and all(region in pool.exclude_regions for pool in pools)


def _duplicates(kind: str, named: Iterable[tuple[str, Model]]) -> Iterator[Finding]:
    first: dict[str, Model] = {}
    for name, model in named:
        if first.setdefault(name, model) is not model:
            message = f"the {kind} '{name}' is also defined at {first[name].position()}"
            yield Finding.error(f"duplicate-{kind}", message, model.position(), "One would replace the other.")


def _check_placement(cluster: Cluster, runner: Runner, definitions: Definitions) -> Iterator[Finding]:
    position = runner.position("node_fleet" if runner.node_fleet else "instance_type")
    agents = cluster.arc_runners.runner_fleet
    subject = f"runner '{runner.name}' ({runner.instance_type}) of cluster '{cluster.id}'"
    if runner.fleet == agents:
        message = f"{subject} asks for fleet '{agents}', which is kept for runner agents"
        yield Finding.error("reserved-fleet", message, position, "Job code must never share their nodes.")
        return
    if runner.fleet not in definitions.pools_by_fleet:
        offered = sorted(
            fleet
            for fleet in definitions.pools_by_fleet.keys() - {agents}
            if not definitions.excludes(fleet, cluster.region)
        )
        hint = f"{did_you_mean(runner.fleet, offered) or ''} The fleets here are: {', '.join(offered)}.".strip()
        yield Finding.error("unknown-fleet", f"{subject} needs fleet '{runner.fleet}'", position, hint)
        return
    pools = [pool for pool in definitions.pools_by_fleet[runner.fleet] if cluster.region not in pool.exclude_regions]
    wanted = (runner.runner_class or None, runner.gpu > 0)
    if pools and not any((pool.runner_class, pool.gpu) == wanted for pool in pools):
        kind = "GPU" if runner.gpu else "CPU"
        of_class = f"class '{runner.runner_class}'" if runner.runner_class else "no class"
        message = f"{subject} needs a {kind} pool of {of_class}, and fleet '{runner.fleet}' has none"
        yield Finding.error("no-matching-pool", message, position, "Its jobs would stay queued.")


def check_definitions(cluster: Cluster, definitions: Definitions) -> Iterator[Finding]:
    """What only shows across files and modules."""
    yield from definitions.findings
    fleets = [fleet for fleets in definitions.fleets.values() for fleet in fleets]
    runners = [runner for runners in definitions.runners.values() for runner in runners]
    pools = [pool for pools in definitions.pools_by_fleet.values() for pool in pools]
    yield from _duplicates("fleet", ((fleet.name, fleet) for fleet in fleets if isinstance(fleet, Fleet)))
    yield from _duplicates("pool", ((pool.name, pool.options) for pool in pools))
    yield from _duplicates("runner", ((runner.slug, runner) for runner in runners))
    if not runners or any(finding.severity == "error" for finding in definitions.findings):
        # A fleet may only seem missing because its file is broken.
        return
    if not definitions.fleets:
        message = f"cluster '{cluster.id}' has runners but no nodepools module"
        yield Finding.error("module-order", message, cluster.position("modules"), "Add 'nodepools' to the list.")
        return
    agents = cluster.arc_runners.runner_fleet
    if agents not in definitions.pools_by_fleet or definitions.excludes(agents, cluster.region):
        message = f"runner agents run on fleet '{agents}', which has no pool in {cluster.region}"
        hint = "Define that fleet, or name another in arc-runners.runner_fleet."
        yield Finding.error("unknown-fleet", message, cluster.position("arc-runners", "runner_fleet"), hint)
    for runner in runners:
        yield from _check_placement(cluster, runner, definitions)
