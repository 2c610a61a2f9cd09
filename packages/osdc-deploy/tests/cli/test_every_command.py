"""What holds for the command line as a whole: failures under --json, the help, and the manual's page."""

import json
import re
import tomllib

import pytest
from typer.main import get_command

from osdc_deploy._cli.application import application
from support import REPOSITORY, write
from support.project import module


def commands_under(group, *words):
    for name, command in group.commands.items():
        if hasattr(command, "commands") and not command.hidden:
            yield from commands_under(command, *words, name)
        elif not command.hidden:
            yield " ".join([*words, name]), command


COMMANDS = dict(commands_under(get_command(application())))
WITH_JSON = [name for name, command in COMMANDS.items() if any("--json" in each.opts for each in command.params)]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_parameter_is_explained(name):
    assert COMMANDS[name].help
    assert [parameter.name for parameter in COMMANDS[name].params if not parameter.help] == []


@pytest.mark.parametrize("name", WITH_JSON)
def test_a_usage_error_is_one_json_document(osdc, tmp_path, name):
    result = osdc(*name.split(), "--json", "--help=x", cwd=tmp_path)
    document = json.loads(result.out)
    assert result.code == 2
    assert document["passed"] is False
    assert document["error"]["type"] == "UsageError"
    assert document["error"]["message"] in result.err


@pytest.mark.parametrize("name", WITH_JSON)
def test_a_mistake_in_the_files_is_one_json_document(osdc, tmp_path, name):
    write(tmp_path, {"clusters.yaml": "clusters: ["})
    spellings = [parameter.opts[0] for parameter in COMMANDS[name].params if parameter.required]
    required = [f"{each}=demo" if each.startswith("--") else "demo" for each in spellings]
    result = osdc(*name.split(), *required, "--json", cwd=tmp_path)
    document = json.loads(result.out)
    assert result.code == 1
    assert document["passed"] is False
    assert document["findings"][0]["file"] == str(tmp_path / "clusters.yaml")


@pytest.mark.parametrize(
    ("arguments", "code", "kind"),
    [
        (["--json"], 2, "UsageError"),
        (["no-such-command", "--json"], 2, "UsageError"),
        (["check", "--format", "json", "--elsewhere", "mac-*"], 2, "UsageError"),
        (["show", "nowhere", "--json"], 1, "UnknownClusterError"),
    ],
)
def test_other_failures_are_json_too(osdc, arguments, code, kind):
    result = osdc(*arguments)
    assert result.code == code
    assert json.loads(result.out)["error"]["type"] == kind


def test_an_interrupt_is_json_too(osdc, tmp_path):
    files = {
        "clusters.yaml": {"clusters": {"demo": {"region": "us-east-2", "cluster_name": "ci", "modules": ["a"]}}},
        "modules/a/module.py": module("__import__('signal').raise_signal(15)"),
    }
    result = osdc("render", "demo", "--json", cwd=write(tmp_path, files))
    assert result.code == 130
    assert json.loads(result.out)["error"]["type"] == "KeyboardInterrupt"


def test_a_json_flag_for_another_program_is_not_ours(osdc):
    result = osdc("smoke", "nowhere", "--", "--json")
    assert result.code == 1
    assert result.out == ""


def test_the_help_describes_a_dozen_commands_and_then_names_the_rest(osdc):
    everyday, _, rest = osdc("--help").out.partition("Everyday commands:\n")[2].partition("\n\n")
    described = re.findall(r"(?m)^  (\S+)", everyday)
    assert len(described) == 12
    assert {name.split()[0] for name in COMMANDS} - {*described, *re.findall(r"[\w-]+", rest)} == set()


def test_the_version_is_the_packages(osdc):
    project = tomllib.loads((REPOSITORY / "packages/osdc-deploy/pyproject.toml").read_text())["project"]
    assert osdc("--version").out == f"{project['version']}\n"


def test_the_manuals_page_is_the_generated_one_and_has_every_command(osdc):
    page = osdc("--markdown").out
    assert [name for name in COMMANDS if f"`osdc {name}" not in page] == []
    assert page == (REPOSITORY / "docs/commands.md").read_text(), "Run: osdc --markdown > docs/commands.md"
