"""Where a live object differs from a rendered one. Fields that only the live one has are the server's business."""

import re
from base64 import b64encode
from collections.abc import Collection, Iterator, Mapping
from fractions import Fraction
from typing import Any

from osdc_generators import unknowns_in

_QUANTITY = re.compile(r"(\d+(?:\.\d+)?)(m|k|[MGTP]|[KMGTP]i)?")
# Offline it hashes the tokens of unknowns. What it stands for is compared anyway.
_CHECKSUM = "checksum/config"


def _quantity(value: object) -> Fraction | None:
    if not (match := _QUANTITY.fullmatch(str(value))):
        return None
    number, unit = Fraction(match[1]), match[2]
    if unit in (None, "m"):
        return number / 1000 if unit else number
    return number * Fraction(1024 if unit.endswith("i") else 1000) ** ("KMGTP".index(unit[0].upper()) + 1)


def _is_same(wanted: object, live: object) -> bool:
    """The server drops empty values, and rewrites quantities: 2048Mi comes back as 2Gi."""
    if live is None:
        return not wanted
    if wanted == live or wanted is None or unknowns_in(wanted):
        return True
    return _quantity(wanted) is not None and _quantity(wanted) == _quantity(live)


def _walk(wanted: Any, live: Any, path: str, ignore: Collection[str]) -> Iterator[str]:
    if isinstance(wanted, Mapping) and isinstance(live, Mapping | None):
        for key in wanted:
            if key not in ignore:
                yield from _walk(wanted[key], (live or {}).get(key), f"{path}.{key}", ignore)
    elif isinstance(wanted, list | tuple):
        if len(wanted) != len(live or ()):
            yield path
            return
        for index, item in enumerate(wanted):
            yield from _walk(item, live[index], f"{path}[{index}]", ignore)
    elif not _is_same(wanted, live):
        yield path


def differences(wanted: Mapping[str, Any], live: Mapping[str, Any], ignore: Collection[str] = ()) -> list[str]:
    """Paths, never values, which may be secret. An unknown matches any value, and keys in `ignore` are skipped."""
    if secrets := wanted.get("stringData"):
        stored = {
            key: text if unknowns_in(text) else b64encode(text.encode()).decode() for key, text in secrets.items()
        }
        wanted = {**wanted, "stringData": None, "data": {**wanted.get("data", {}), **stored}}
    return [path.lstrip(".") for path in _walk(wanted, live, "", {*ignore, _CHECKSUM})]
