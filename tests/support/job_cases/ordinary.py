"""What an ordinary job does, with and without a container."""

from dataclasses import replace

from osdc_deploy.rehearsal import Job, JobContainer

from ..real_nodes import without_hooks
from .images import NOT_ROOT, TOOL
from .steps import (
    ALL_FILES,
    ODD,
    READ_ALL_FILES,
    WRITE_ALL_FILES,
    below,
    composite,
    docker,
    hash_of,
    javascript,
    run,
    until,
    use,
    write,
)
from .table import Case, Scenario, summary_is

WORKSPACE = "/__w/rehearsal/rehearsal"
GREETER = javascript(
    'say("hello", env["INPUT_TO-WHOM"]); append("GITHUB_OUTPUT", "said=hello"); append("GITHUB_STATE", "kept=yes");',
    post='say("state", env.STATE_kept);',
)
FAILING = javascript('append("GITHUB_STATE", "kept=despite"); process.exit(1);', post="say(env.STATE_kept);")
NESTING = composite(
    {"run": 'cat "$GITHUB_ACTION_PATH/data"; echo "${{ inputs.word }}"', "shell": "sh"},
    {"id": "inner", "uses": "acme/late@v1", "with": {"to-whom": "${{ inputs.word }}"}},
    {"if": "failure()", "run": "echo never", "shell": "sh"},
    inputs={"word": {"default": "none"}},
    outputs={"said": {"value": "${{ steps.inner.outputs.said }}"}},
) | {"data": "beside the action\n"}


def matcher(owner, line):
    return {"problemMatcher": [{"owner": owner, "pattern": [{"regexp": line, "file": 1, "message": 2}]}]}


MATCHER = matcher("a", r"^LINT (\S+): (.+)$")


def overlapping_steps_kept_their_outputs(outcome):
    assert outcome.result.outputs == {"background": "slow", "foreground": "quick"}


def the_matcher_points_to_the_file(outcome):
    assert outcome.step.annotated_files == ["src/a.c"]


ORDINARY = Scenario(
    "ordinary",
    job=Job(
        [],
        JobContainer(
            variables={"ODD": ODD, "EMPTY": ""},
            options='--shm-size 96m --tmpfs /scratch -e "FROM_OPTION=a b" --hostname builder --add-host db:192.0.2.1',
            volumes=["data:/data"],
        ),
        actions={
            "acme/greeter@v1": GREETER,
            "acme/failing@v1": FAILING,
            "acme/late@v1": javascript('say("late", env["INPUT_TO-WHOM"]); append("GITHUB_OUTPUT", "said=late");'),
        },
        outputs={"background": "${{ steps.slow.outputs.out }}", "foreground": "${{ steps.quick.outputs.out }}"},
    ),
    cases=[
        Case(
            "a job is told that it is one",
            [run('echo "$CI $GITHUB_ACTIONS $GITHUB_REPOSITORY"')],
            prints="true true rehearsal/rehearsal\n",
        ),
        Case(
            "the event is in its file",
            [run('grep -o "Rehearse a job" "$GITHUB_EVENT_PATH"')],
            prints="Rehearse a job\n",
        ),
        Case("HOME is GitHub's", [run('touch ~/written; echo "$HOME"')], prints="/github/home\n", in_container=True),
        Case(
            "a step's variables are unaltered",
            [run('printf "%s\\n" "$A" "${B-unset}"', variables={"A": ODD, "B": ""})],
            prints=f"{ODD}\n\n",
        ),
        Case(
            "the container's variables are unaltered",
            [run('printf "%s\\n" "$ODD" "${EMPTY-unset}"')],
            prints=f"{ODD}\n\n",
            in_container=True,
        ),
        Case(
            "standard error and half a line reach the log",
            [run("echo one >/dev/stderr; sleep 0.2; printf half")],
            prints="one\nhalf\n",
        ),
        Case("a step reads nothing from its input", [run("cat; echo done")], prints="done\n"),
        Case("a step gives its own exit code", [run("exit 7")], exit_code=7),
        Case("a step that a signal ends is not green", [run("kill -KILL $$")], exit_code=137),
        Case(
            "hashFiles() follows the workspace",
            [
                write({"a.lock": "one", "deep/b.lock": "two", "deep/skipped.lock": "no", "c.txt": "three"}),
                run(
                    "echo ${{ hashFiles('**/*.lock', '!**/skipped.lock') }} [${{ hashFiles('none') }}] >hashes\n"
                    "printf new >a.lock"
                ),
                run("cat hashes; echo ${{ hashFiles('a.lock') }}"),
            ],
            prints=f"{hash_of('one', 'two')} []\n{hash_of('new')}\n",
        ),
        Case(
            "a step that fails keeps its summary",
            [run(f"{WRITE_ALL_FILES}\nexit 3", id="ended")],
            exit_code=3,
            check=summary_is("# Summary\n"),
        ),
        Case("a step that fails keeps its outputs, variables and path", [READ_ALL_FILES], prints=ALL_FILES),
        Case("an action can fail", [use("acme/failing@v1")], exit_code=None),
        Case("an action that fails keeps its state", step="Post an action can fail", prints="despite\n"),
        Case(
            "a condition reads an earlier output",
            [run("echo ran", always=False, condition="!cancelled() && steps.ended.outputs['out'] != 'lost'")],
            prints="ran\n",
        ),
        Case(
            "folders may have spaces",
            [
                write({"my tools/where": '#!/bin/sh\nbasename "$PWD"\n'}),
                run('mkdir "my work"; chmod +x "my tools/where"; echo "$PWD/my tools" >>"$GITHUB_PATH"'),
                run("where", working_directory="my work"),
            ],
            prints="my work\n",
        ),
        Case(
            "a missing working directory fails the step",
            [run("echo never", working_directory="absent")],
            exit_code=None,
            says=["absent"],
        ),
        Case("a step may have another shell", [run("print(6 * 7)", shell="python")], prints="42\n"),
        Case("a remote action runs", [use("acme/greeter@v1", inputs={"to-whom": "you"})], prints="hello you\n"),
        Case("a remote action's post step has its state", step="Post a remote action runs", prints="state yes\n"),
        Case(
            "a local action runs",
            [write(below("my action", GREETER)), use("./my action", id="local")],
            prints="hello nobody\n",
        ),
        Case("a local action gives outputs", [run("echo ${{ steps.local.outputs.said }}")], prints="hello\n"),
        Case(
            "a local composite action downloads another in mid-job",
            [
                write(below(".github/actions/nesting", NESTING)),
                use("./.github/actions/nesting", id="nesting", inputs={"word": "deep"}),
            ],
            says=["beside the action\ndeep\n", "late deep\n"],
        ),
        Case("a composite action gives outputs", [run("echo ${{ steps.nesting.outputs.said }}")], prints="late\n"),
        Case(
            "a composite action fails with its step",
            [write(below("broken", composite({"run": "exit 5", "shell": "sh"}))), use("./broken")],
            exit_code=5,
        ),
        Case(
            "a local action that was deleted is gone",
            [run("rm -r broken"), use("./broken")],
            exit_code=None,
            says=["Can't find 'action.yml'"],
        ),
        Case(
            "a matcher that a step writes and adds marks its lines",
            [
                write(
                    {
                        "src/a.c": "",
                        "placed.json": matcher("b", r"^(\S+): (placed)$"),
                        ".git/config": '[remote "origin"]\n\turl = https://github.invalid/rehearsal/rehearsal\n',
                    }
                ),
                run(
                    f"{write({'matcher.json': MATCHER}).script}\n"
                    'echo "::add-matcher::$PWD/matcher.json"; echo "LINT src/a.c: untidy"'
                ),
            ],
            says=["##[error]LINT src/a.c: untidy"],
            check=the_matcher_points_to_the_file,
        ),
        Case(
            "steps that overlap keep each other's outputs",
            [
                run(f'echo out=slow >>"$GITHUB_OUTPUT"; touch began; {until("overtaken")}', id="slow", background=True),
                run(f'{until("began")}; echo out=quick >>"$GITHUB_OUTPUT"', id="quick"),
                run("touch overtaken"),
            ],
            check=overlapping_steps_kept_their_outputs,
        ),
        Case(
            "a process in the background outlives its step, and does not hold it",
            [run("sleep 120 & echo $! >sleeper"), run('grep -o "(sleep) S" "/proc/$(cat sleeper)/stat"')],
            prints="(sleep) S\n",
            in_container=True,
        ),
        Case(
            "a file of commands that links to the agent's token gives nothing away",
            [run('ln -sf /var/run/secrets/kubernetes.io/serviceaccount/token "$GITHUB_STEP_SUMMARY"; exit 1')],
            exit_code=None,
            check=summary_is(""),
            in_container=True,
        ),
        Case(
            "the runner's Node.js is read-only",
            [run("touch /__e/written")],
            exit_code=1,
            says=["Read-only"],
            in_container=True,
        ),
        Case(
            "--shm-size is applied",
            [run("df -m /dev/shm | awk 'NR == 2 { print $2 }'")],
            prints="96\n",
            in_container=True,
        ),
        Case(
            "other options are applied",
            [run("echo $FROM_OPTION; hostname; awk '$2 == \"db\" { print $1 }' /etc/hosts; stat -f -c %T /scratch")],
            prints="a b\nbuilder\n192.0.2.1\ntmpfs\n",
            in_container=True,
        ),
        Case("a named volume is there", [run("grep -c ' /data ' /proc/mounts")], prints="1\n", in_container=True),
        Case(
            "a docker:// step has the workspace, the event and its variables",
            [
                run("echo before >handed"),
                docker(
                    "cat handed; echo after >handed; echo out=made >>$GITHUB_OUTPUT; "
                    'test -s $GITHUB_EVENT_PATH; echo \\"$A\\"; echo $HOME',
                    id="tool",
                    variables={"A": ODD},
                ),
            ],
            says=[f"before\n{ODD}\n/github/home\n"],
            in_container=True,
        ),
        Case(
            "a docker:// step keeps its changes and outputs",
            [run("cat handed; echo ${{ steps.tool.outputs.out }}")],
            prints="after\nmade\n",
            in_container=True,
        ),
        Case(
            "a docker:// step finds the workspace's files, by each of its names",
            [docker("find $GITHUB_WORKSPACE /github/workspace . -name handed | wc -l | sed s/^/found:/; pwd -P")],
            says=["found:3\n/github/workspace\n"],
            in_container=True,
        ),
        Case(
            "a docker:// step that is not root has the workspace too",
            [docker("id -u; cat handed", NOT_ROOT)],
            says=["1234\nafter\n"],
            in_container=True,
        ),
        Case(
            "none of a docker:// step's folders is a link",
            [docker("touch $RUNNER_TEMP/a; cd /github; find * -maxdepth 0 -type d | xargs; ls runner_temp/a")],
            says=["file_commands home runner_temp workflow workspace\nrunner_temp/a\n"],
            in_container=True,
        ),
        Case(
            "a docker:// step reaches a server in the background, whose workspace stays as it is",
            [
                run(
                    f"mkdir served; httpd -p 8099 -h served; ({until('ask')}; "
                    '(/bin/pwd -P; find "$GITHUB_WORKSPACE" -name ask) >seen; mv seen served) &'
                ),
                docker(f"touch ask; {until('served/seen')}; wget -q -O - http://localhost:8099/seen"),
            ],
            says=[f"{WORKSPACE}\n{WORKSPACE}/ask\n"],
            in_container=True,
        ),
        Case(
            "a docker:// step overlaps with a script",
            [
                docker(f"touch boxed-began; {until('answered')}; touch boxed-ended", background=True),
                run(f'{until("boxed-began")}; touch answered; {until("boxed-ended")}; find "$PWD" -name answered'),
            ],
            says=[f"{WORKSPACE}/answered\n"],
            in_container=True,
        ),
        Case(
            "a link in place of the workspace gets a docker:// step no mount",
            [run(f"mv {WORKSPACE} {WORKSPACE}.aside; ln -s /proc {WORKSPACE}"), docker("true")],
            exit_code=1,
            says=[f"needs {WORKSPACE} to be a folder"],
            in_container=True,
        ),
        Case(
            "a docker:// step has the workspace that the job has put in place of the first",
            [
                run(f"rm {WORKSPACE}; cp -a {WORKSPACE}.aside {WORKSPACE}"),
                run("echo new >handed"),
                docker("cat handed"),
            ],
            says=["new\n"],
            in_container=True,
        ),
        Case(
            "a matcher's finding in a docker:// step names its file",
            [docker("echo ::add-matcher::$PWD/placed.json; echo $PWD/src/a.c: placed")],
            says=["##[error]"],
            check=the_matcher_points_to_the_file,
            in_container=True,
        ),
        Case(
            "a Docker action runs its image's entry point with its arguments",
            [
                write(
                    {
                        "boxed/action.yml": {
                            "name": "a",
                            "runs": {
                                "using": "docker",
                                "image": f"docker://{TOOL.reference}",
                                "args": ["a b", 'say "hi"', "$(HOME)"],
                            },
                        }
                    }
                ),
                use("./boxed"),
            ],
            says=['entry point: a b say "hi" $(HOME)\n'],
            in_container=True,
        ),
        Case(
            "a docker:// step without arguments has its image's",
            [use(f"docker://{TOOL.reference}")],
            says=["entry point: usual\n"],
            in_container=True,
        ),
        Case(
            "what a docker:// step leaves running ends with it",
            [
                docker("while :; do touch beat; sleep 0.1; done & sleep 0.3"),
                run("sleep 0.5; rm beat; sleep 0.5; ls beat"),
            ],
            exit_code=1,
            says=["ls: beat: No such file"],
            in_container=True,
        ),
        Case(
            "a docker:// step gives its own exit code",
            [docker("echo out=kept >>$GITHUB_OUTPUT; exit 9", id="failed")],
            exit_code=9,
            in_container=True,
        ),
        Case(
            "a docker:// step that fails keeps its outputs",
            [run("echo ${{ steps.failed.outputs.out }}")],
            prints="kept\n",
            in_container=True,
        ),
        Case(
            "a Dockerfile action fails and says what to do",
            [write({"built/Dockerfile": "FROM scratch"}), use("./built")],
            exit_code=1,
            says=["Dockerfile", "docker://"],
            in_container=True,
        ),
    ],
)

WITHOUT_A_CONTAINER = replace(
    ORDINARY,
    name="without a container",
    job=replace(ORDINARY.job, container=None),
    cases=[case for case in ORDINARY.cases if not case.in_container],
    agent=without_hooks,
)
