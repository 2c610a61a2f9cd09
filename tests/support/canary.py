"""What the tests of the suites that drive GitHub share."""

from ruamel.yaml import YAML

from . import GITHUB, write
from .programs import actionlint

RUNNERS = GITHUB | {"runner_name_prefix": "ci-", "runner_group": "east"}


def parse(text):
    return YAML(typ="safe", pure=True).load(text)


def findings_in(folder, files):
    """Our own labels are unknown to actionlint, as they would be without the canary's configuration of it."""
    config = {"self-hosted-runner": {"labels": ["ci-*"]}}
    written = {f".github/workflows/{name}": text for name, text in files.items()}
    return actionlint(write(folder, written | {".github/actionlint.yaml": config}))
