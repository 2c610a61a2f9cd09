"""What a rollout needs in order to list the labels of every cluster, from files that are read once."""

from .._evaluate.sources import Sources
from ..workflows._labels import labels_from

__all__ = ["Sources", "labels_from"]
