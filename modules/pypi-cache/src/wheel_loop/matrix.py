"""The Pythons and platforms that wheels are wanted for, and whether a release covers them already."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import product

from packaging import tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

# By the minor version of glibc 2.
_LEGACY_NAMES = {5: "manylinux1", 12: "manylinux2010", 17: "manylinux2014"}


def _installable(python: str, architecture: str, manylinux: str) -> frozenset[tags.Tag]:
    """The tags that this CPython, such as `3.13t`, accepts on a system with that glibc."""
    minors = range(min(_LEGACY_NAMES), int(manylinux.partition("_")[2]) + 1)
    policies = [f"manylinux_2_{minor}" for minor in minors]
    policies += [name for minor, name in _LEGACY_NAMES.items() if minor in minors]
    platforms = [f"{policy}_{architecture}" for policy in policies]
    version = tuple(int(part) for part in python.removesuffix("t").split("."))
    abi = f"cp{python.replace('.', '')}"
    return frozenset([*tags.cpython_tags(version, [abi], platforms), *tags.compatible_tags(version, None, platforms)])


class Matrix:
    def __init__(self, pythons: Sequence[str], architectures: Sequence[str], manylinux: str) -> None:
        self._text = f"{','.join(f'py{each}' for each in pythons)} {','.join(architectures)} manylinux_{manylinux}"
        self._targets = [_installable(*target, manylinux) for target in product(pythons, architectures)]

    def __str__(self) -> str:
        return self._text

    def is_covered_by(self, file_names: Iterable[str]) -> bool:
        """Whether the files of one release leave nothing to build: it is pure Python, or every target has a wheel."""
        offered: set[tags.Tag] = set()
        for name in file_names:
            with suppress(InvalidWheelFilename):
                offered |= parse_wheel_filename(name)[3]
        is_pure = any((tag.abi, tag.platform) == ("none", "any") for tag in offered)
        return is_pure or all(target & offered for target in self._targets)
