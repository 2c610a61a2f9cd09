"""The runner's requests are checked, and its command lines are split as .NET splits them."""

import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from job_hooks import command_line, request
from job_hooks.errors import HookError

AWKWARD = st.text(" \t\n\"\\'$aé", max_size=12)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)
FIELDS = ["image", "entryPoint", "entryPointArgs", "environmentVariables", "registry", "userMountVolumes", "services"]
SCRIPT = {"entryPoint": "sh", "workingDirectory": "/__w/a/a"}


def parse(command, args):
    return request.parse(json.dumps({"command": command, "responseFile": "/response", "args": args}).encode()).command


def container_pieces(line):
    return [piece.strip() for piece in line.split(" ") if piece.strip()]


@pytest.mark.parametrize(
    ("line", "arguments"),
    [
        ("", []),
        (" a \t b\nc ", ["a", "b\nc"]),
        ('"a b"c "" d', ["a bc", "", "d"]),
        ("'a b'", ["'a", "b'"]),
        (r'a\b \"c \\"d e" \\\"', ["a\\b", '"c', "\\d e", '\\"']),
        ('"a""b c"', ['a"b c']),
        ('"never closed', ["never closed"]),
    ],
)
def test_a_line_is_split_by_the_rules_of_dotnet(line, arguments):
    assert command_line.split(line) == arguments


@given(st.lists(AWKWARD, max_size=5))
def test_splitting_undoes_pythons_quoting_for_the_same_rules(arguments):
    assert command_line.split(subprocess.list2cmdline(arguments)) == arguments


@given(st.lists(st.text(" \"\\'$a", max_size=12), max_size=5))
def test_a_shells_arguments_survive_being_cut_at_each_space(arguments):
    pieces = subprocess.list2cmdline(arguments).split(" ")
    assert parse("run_script_step", SCRIPT | {"entryPointArgs": pieces}).command == ("sh", *arguments)


@given(AWKWARD)
def test_a_container_steps_args_keep_the_blanks_that_the_runner_drops(line):
    args = {"image": "a", "entryPointArgs": container_pieces(line), "environmentVariables": {"INPUT_ARGS": line}}
    assert list(parse("run_container_step", args).container.arguments) == command_line.split(line)


def test_an_input_that_an_action_passes_as_an_argument_keeps_its_indentation():
    script = "if a:\n    b"
    pieces = container_pieces(f' "-c" "{script}" "" "x y"')
    assert command_line.container_arguments(pieces, {"INPUT_SCRIPT": script, "INPUT_BLANK": " "}) == [
        "-c",
        script,
        "",
        "x y",
    ]


def test_a_javascript_actions_pieces_are_one_path():
    args = {"entryPoint": "/__e/node24_alpine/bin/node", "entryPointArgs": ["/__w/my", "", 'act\\"ion/main.js']}
    assert parse("run_script_step", SCRIPT | args).command[1:] == ('/__w/my  act"ion/main.js',)


def test_a_service_is_read_with_its_login_and_shows_no_secret():
    service = {
        "image": "postgres",
        "registry": {"username": "me", "password": "hunter2", "serverUrl": "registry.invalid"},
        "environmentVariables": {"PASSWORD": "hunter2", "UNSET": None},
        "userMountVolumes": [
            {"userProvidedValue": "a:/b:ro", "sourceVolumePath": "a", "targetVolumePath": "/b", "readOnly": True}
        ],
    }
    job = parse("prepare_job", {"container": {"image": "a"}, "services": [service]})
    assert job.services[0].registry == request.Registry("me", "hunter2", "registry.invalid")
    assert job.services[0].variables == {"PASSWORD": "hunter2", "UNSET": ""}
    assert job.services[0].user_mounts == (request.Mount("a", "/b", True, "a:/b:ro"),)
    assert "hunter2" not in repr(job)


@pytest.mark.parametrize(
    ("command", "args", "message"),
    [
        ("build", {}, "there is no command 'build'"),
        ("run_script_step", [1], "request.args is not an object"),
        ("run_script_step", {}, "request.args.entryPoint is missing"),
        ("run_script_step", SCRIPT | {"prependPath": [1]}, "request.args.prependPath[0] is not text"),
        ("run_script_step", SCRIPT | {"environmentVariables": {"A": "hunter2\0"}}, "environmentVariables.A has a char"),
        ("run_script_step", SCRIPT | {"environmentVariables": {"A": "\ud800"}}, "environmentVariables.A has a char"),
        ("run_script_step", SCRIPT | {"environmentVariables": {"A=hunter2": ""}}, "has an equals sign"),
        (
            "prepare_job",
            {"container": {"image": "a"}, "services": [{"image": ""}]},
            "request.args.services[0].image is missing",
        ),
        ("prepare_job", {"container": None, "services": [{"image": "a"}]}, "Add `container: IMAGE`"),
    ],
)
def test_a_malformed_request_is_refused_by_the_name_of_its_field(command, args, message):
    with pytest.raises(HookError) as raised:
        parse(command, args)
    assert message in str(raised.value)
    assert "hunter2" not in str(raised.value)


@given(st.sampled_from(["prepare_job", "run_script_step", "run_container_step"]), st.sampled_from(FIELDS), ANY_JSON)
def test_any_value_in_a_field_is_taken_or_refused_by_its_name(command, field, value):
    refusal = field
    try:
        parse(command, SCRIPT | {"container": {"image": "a"}, "image": "a", field: value})
    except HookError as error:
        refusal = str(error)
    assert field in refusal
