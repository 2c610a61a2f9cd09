"""The linter `manifests`, which holds objects to Kubernetes's schemas. Its arguments are a version and YAML files.

The schemas are those of kubernetes-validate. Its own command reads two megabytes of them again for every object.
"""

import json
import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from pathlib import Path

import yaml
from jsonschema import Draft202012Validator
from referencing import Registry, Resource

from osdc_generators.kit import version_numbers

_SCHEMAS = Path(str(files("kubernetes_validate"))) / "kubernetes-json-schema"


class Schemas:
    """The strict schemas of the newest Kubernetes that is no newer than `version`. Exits if that is too new."""

    def __init__(self, version: str) -> None:
        folders = {version_numbers(each.name.partition("-")[0])[:2]: each for each in _SCHEMAS.glob("v*-local-strict")}
        wanted = version_numbers(version)[:2]
        if not min(folders) <= wanted <= max(folders):
            sys.exit(f"kubernetes-validate has no schemas for Kubernetes {version}")
        self._folder = folders[max(each for each in folders if each <= wanted)]
        definitions = json.loads((self._folder / "_definitions.json").read_bytes())
        self._registry: Registry = Resource.from_contents(definitions) @ Registry()
        self._validator = cache(self._validator_of)

    def _validator_of(self, api_version: str, kind: str) -> Draft202012Validator | None:
        # The files name `rbac.authorization.k8s.io/v1` as `rbac-v1`.
        short_version = re.sub(r"(\.[^/]*)?/", "-", api_version)
        file = self._folder / f"{kind.lower()}-{short_version}.json"
        if not file.is_file():
            return None
        return Draft202012Validator(json.loads(file.read_bytes()), registry=self._registry)

    def problems(self, file: str) -> Iterator[str]:
        """Yield the first mistake of each object in a file. A custom kind has no schema here, and passes."""
        for item in yaml.load_all(Path(file).read_bytes(), yaml.CSafeLoader):
            validator = self._validator(item["apiVersion"], item["kind"])
            if validator and (error := next(validator.iter_errors(item), None)):
                path = ".".join(map(str, error.path))
                yield f"{file}: {item['kind']} {item['metadata']['name']}: {path}: {error.message}"


def main(version: str, *manifests: str) -> int:
    schemas = Schemas(version)
    problems = [problem for file in manifests for problem in schemas.problems(file)]
    for problem in problems:
        print(problem)
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
