"""Reads the times, conditions and quantities of Kubernetes's objects."""

import re
from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

Object = dict[str, Any]

_QUANTITY = re.compile(r"(.+?)([KMGTPE]i|[numkMGTPE])?")
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_SCALES = {suffix: Decimal(10) ** power for suffix, power in _DECIMAL.items()}
_SCALES |= {f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", 1)}
# A reader takes a record with a larger amount for damaged, and a kubelet could so have its job's cost left out.
LARGEST_AMOUNT = 10**15
_RESOURCES = ("cpu", "memory", "nvidia.com/gpu")


class Size(NamedTuple):
    cpu_cores: float
    memory_bytes: int
    gpus: int


def seconds(timestamp: str) -> int:
    return int(datetime.fromisoformat(timestamp).timestamp())


def created_at(item: Object) -> int:
    return seconds(item["metadata"]["creationTimestamp"])


def deleted_at(item: Object) -> int | None:
    """When its deletion was asked for. The object itself has the end of the grace period."""
    metadata = item["metadata"]
    if "deletionTimestamp" not in metadata:
        return None
    return seconds(metadata["deletionTimestamp"]) - int(metadata.get("deletionGracePeriodSeconds", 0))


def changed_at(item: Object) -> int:
    """When it last changed, by the API server's clock.

    That holds however late the change is read, and a kubelet cannot set it, as it can the times in a status.
    """
    writes = [entry["time"] for entry in item["metadata"].get("managedFields", ()) if "time" in entry]
    return max(seconds(max([item["metadata"]["creationTimestamp"], *writes])), deleted_at(item) or 0)


def status_written_at(item: Object, name: str) -> int:
    """When the writer of that field of its status last wrote."""
    for entry in item["metadata"].get("managedFields", ()):
        if f"f:{name}" in entry.get("fieldsV1", {}).get("f:status", ()) and "time" in entry:
            return seconds(entry["time"])
    return changed_at(item)


def condition(item: Object, kind: str) -> Object:
    """Return the condition of that type, or an empty one."""
    conditions = item.get("status", {}).get("conditions") or ()
    return next((each for each in conditions if each["type"] == kind), {})


def true_since(item: Object, kind: str) -> int | None:
    found = condition(item, kind)
    if found.get("status") != "True":
        return None
    return seconds(found["lastTransitionTime"]) if found.get("lastTransitionTime") else changed_at(item)


def size(amounts: Mapping[str, str]) -> Size:
    return _size([_quantity(amounts.get(name, "0")) for name in _RESOURCES])


def requested(spec: Object) -> Size:
    """What the scheduler sets aside for a pod: its containers and sidecars, or more if an init container needs it."""
    totals = []
    for name in _RESOURCES:
        sidecars = at_the_start = Decimal(0)
        for container in spec.get("initContainers", ()):
            at_the_start = max(at_the_start, sidecars + _request(container, name))
            if container.get("restartPolicy") == "Always":
                sidecars += _request(container, name)
        running = sidecars + sum(_request(container, name) for container in spec["containers"])
        total = _request(spec, name) or max(at_the_start, running)
        totals.append(total + _quantity(spec.get("overhead", {}).get(name, "0")))
    return _size(totals)


def _size(amounts: list[Decimal]) -> Size:
    cpu, memory, gpus = amounts
    return Size(float(cpu), int(memory), int(gpus))


def _request(holder: Object, name: str) -> Decimal:
    return _quantity(holder.get("resources", {}).get("requests", {}).get(name, "0"))


@lru_cache(maxsize=1024)
def _quantity(text: str | int) -> Decimal:
    match = _QUANTITY.fullmatch(str(text))
    if match is None:
        raise ValueError("an empty quantity")
    return min(Decimal(match[1]) * _SCALES[match[2] or ""], Decimal(LARGEST_AMOUNT))
