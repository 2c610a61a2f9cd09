"""A `clusters.yaml` and the layers that supply its components."""

import os
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from ._catalog import Catalog
from ._cluster import Cluster
from ._errors import ConfigError, UnknownClusterError, raise_for_errors
from ._findings import Finding, Position, did_you_mean
from ._graph import ComponentGraph, build_graph
from ._merge import merge_defaults
from ._module import Layer
from ._resolve import resolve_cluster
from ._tree import Tree
from ._yaml_load import load_tree


def find_root(environ: Mapping[str, str]) -> Path:
    """`$OSDC_ROOT`, else the nearest folder upwards with a `clusters.yaml`, else the folder of `$CLUSTERS_YAML`."""
    if root := environ.get("OSDC_ROOT"):
        return Path(root).resolve()
    here = Path.cwd()
    fallback = Path(environ["CLUSTERS_YAML"]).resolve().parent if environ.get("CLUSTERS_YAML") else here
    return next((folder for folder in (here, *here.parents) if (folder / "clusters.yaml").is_file()), fallback)


def _block(tree: Tree, key: str) -> Tree:
    block = Tree() if tree.get(key) is None else tree[key]
    if not isinstance(block, Tree):
        raise ConfigError(Finding.error("wrong-shape", f"'{key}' must hold keys and values", tree.origins[key]))
    return block


class Workspace:
    """The consumer's root over the platform. The file is read once, here; each cluster is resolved on first use."""

    def __init__(self, root: Path, *, file: Path | None = None, platform: Path | None = None) -> None:
        """Reads no environment variable. `platform` defaults to the installed one, or else to `root`."""
        if platform is None:
            platform = import_module("osdc_platform").ROOT if find_spec("osdc_platform") else root
        self.root = root.resolve()
        self.platform = platform.resolve()
        self.file = (file or root / "clusters.yaml").resolve()
        if not self.platform.is_dir():
            raise ConfigError(Finding.error("unreadable-file", "the platform is not a folder", Position(self.platform)))
        self.layers = [Layer("platform", self.platform)]
        if self.root != self.platform:
            self.layers.insert(0, Layer("consumer", self.root))
        self.catalog = Catalog(self.layers)

        document = load_tree(self.file)
        # Other top-level keys are free, to hold anchors for instance; a misspelt one would lose a whole block.
        sections = [key for key in ("defaults", "clusters") if key not in document]
        raise_for_errors(
            Finding.error("unknown-key", f"unknown key '{key}'", document.origins[key], hint)
            for key in document
            if (hint := did_you_mean(key, sections, cutoff=0.85))
        )
        self._defaults = _block(document, "defaults")
        self._clusters = _block(document, "clusters")
        self._resolved: dict[str, tuple[Cluster, tuple[Finding, ...]]] = {}

    @classmethod
    def open(cls, root: str | Path | None = None, *, environ: Mapping[str, str] = os.environ) -> Self:
        """Open `root`, or find it as the command line does; honours `$CLUSTERS_YAML` and `$OSDC_UPSTREAM`."""
        file, platform = environ.get("CLUSTERS_YAML"), environ.get("OSDC_UPSTREAM")
        return cls(
            Path(root) if root else find_root(environ),
            file=Path(file) if file else None,
            platform=Path(platform) if platform else None,
        )

    @property
    def cluster_ids(self) -> list[str]:
        """In file order."""
        return list(self._clusters)

    def cluster(self, cluster_id: str) -> Cluster:
        """Raises UnknownClusterError, or ConfigError with every mistake in this cluster's settings."""
        return self._resolve(cluster_id)[0]

    def warnings(self, cluster_id: str) -> tuple[Finding, ...]:
        return self._resolve(cluster_id)[1]

    def graph(self, cluster_id: str) -> ComponentGraph:
        return build_graph(self.cluster(cluster_id), self.catalog)

    def written(self, cluster_id: str) -> Tree:
        """The cluster's block over `defaults`, unchecked and without built-in values."""
        return self._merge(cluster_id)[0]

    def peers(self, cluster_id: str, module: str) -> list[str]:
        """The clusters that share this one's job queue for a runner module, sorted.

        Mistakes in another cluster must not shift this one's share, so its block is read unchecked.
        """

        def queue(other: str) -> str | None:
            if not isinstance(self._clusters[other], Tree):
                return None
            written = self.written(other)
            modules, runners = written.get("modules"), written.get("arc-runners")
            names = [str(name).removesuffix("-opt") for name in modules] if isinstance(modules, list) else []
            prefix = runners.get("runner_name_prefix", "") if isinstance(runners, dict) else ""
            return str(prefix) if module.removesuffix("-opt") in names else None

        own = self.cluster(cluster_id).arc_runners.runner_name_prefix
        return sorted(other for other in self._clusters if queue(other) == own)

    def _merge(self, cluster_id: str) -> tuple[Tree, list[Finding]]:
        if cluster_id not in self._clusters:
            raise UnknownClusterError(cluster_id, self._clusters)
        merged, findings = merge_defaults(self._defaults, _block(self._clusters, cluster_id))
        merged.start = self._clusters.origins[cluster_id]
        return merged, findings

    def _resolve(self, cluster_id: str) -> tuple[Cluster, tuple[Finding, ...]]:
        if cluster_id not in self._resolved:
            merged, misplaced = self._merge(cluster_id)
            cluster, findings = resolve_cluster(cluster_id, merged, self.catalog)
            warnings = raise_for_errors(misplaced + findings)
            assert cluster is not None
            self._resolved[cluster_id] = cluster, warnings
        return self._resolved[cluster_id]
