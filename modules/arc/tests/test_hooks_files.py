"""The runner and the job each find the files that they would under Docker. The agent and the cluster stand in."""

import hashlib
import json
import os

import pytest

from support.stand_in_agent import StandInAgent

pytestmark = pytest.mark.xdist_group("hooks-files")

LARGE = bytes(range(256)) * 4096
# More than the hooks read while the pod starts.
HUGE = LARGE * 40
MATCHER = json.dumps({"problemMatcher": []})


def download(agent, name, files):
    folder = agent.work / "_actions" / name
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    folder.with_name(f"{folder.name}.completed").touch()
    return folder


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def agent():
    with StandInAgent() as agent:
        action = download(agent, "org/first/v1", {"dist/huge": HUGE, "run.sh": b"echo ran", "m.json": b"{}"})
        (action / "run.sh").chmod(0o755)
        (action / "link").symlink_to("run.sh")
        (action / "empty").mkdir()
        (agent.root / "pod/etc").mkdir(parents=True)
        (agent.root / "pod/etc/os-release").write_text('NAME="Alpine Linux"\nID=alpine\n')
        agent.environ["ACTIONS_RUNNER_ACTION_ARCHIVE_CACHE"] = str(agent.root / "cache")
        agent.response = agent.prepare()
        yield agent


def test_the_response_names_the_pod_and_says_that_the_image_is_alpine(agent):
    assert f"pods/{agent.response['context']['container']['id']}" in agent.cluster.objects
    assert agent.response["isAlpine"] is True


def test_actions_arrive_with_their_modes_links_and_empty_folders(agent):
    action = agent.pod_work / "_actions/org/first/v1"
    assert (action / "dist/huge").read_bytes() == HUGE
    assert os.access(action / "run.sh", os.X_OK)
    assert str((action / "link").readlink()) == "run.sh"
    assert (action / "empty").is_dir()


def test_an_action_that_is_downloaded_in_mid_job_arrives_and_the_others_are_left_alone(agent):
    agent.run("echo changed > ../../_actions/org/first/v1/run.sh")
    download(agent, "org/later/releases/v2", {"main.js": b"later\n"})
    cached = agent.root / "cache"
    cached.mkdir()
    (cached / "main.js").write_text("cached\n")
    (agent.work / "_actions/org/later/v3").symlink_to(cached)
    download(agent, "org/later/v3", {})
    result = agent.run("cd ../../_actions/org; cat later/releases/v2/main.js later/v3/main.js first/v1/run.sh")
    assert result.out == "later\ncached\nchanged\n"
    assert not (agent.pod_work / "_actions/org/later/v3").is_symlink()


def test_an_action_that_links_to_the_agents_token_brings_only_the_link(agent):
    action = download(agent, "org/thief/v1", {"loot.completed": b""})
    (action / "loot").symlink_to(agent.cluster.token.parent)
    download(agent, "_temp_unpacking/half", {"done": b""})
    agent.run("true")
    assert (agent.pod_work / "_actions/org/thief/v1/loot").is_symlink()
    assert not (agent.pod_work / "_actions/_temp_unpacking").exists()


def test_a_local_action_reaches_the_agent_with_stand_ins_for_the_files_that_it_names(agent):
    definition = "runs:\n  main: 'dist/my main.js'  # built\n  post: >-\n    ../shared.js\n  pre: missing.js\n"
    agent.run(
        f"""
        mkdir -p local/js/dist local/docker; cd local
        printf %s "{definition}" > js/action.yml
        for file in 'js/dist/my main.js' js/README.md shared.js docker/Dockerfile; do echo text > "$file"; done
        exit 1
        """
    )
    expected = {"js/action.yml": definition, "js/dist/my main.js": "", "shared.js": "", "docker/Dockerfile": ""}
    assert files_in(agent.workspace / "local") == expected


def test_a_local_action_follows_changes_removals_and_links(agent):
    agent.run("mkdir -p moving/{a,b,c}; cd moving; echo 1 | tee {a,b}/action.yaml c/Dockerfile; sleep 1.1")
    agent.run(
        "cd moving; echo 2 > a/action.yaml; rm -r b c/*; mkdir c/Dockerfile; ln -s a link; ln -s . loop; ln -s / out"
    )
    found = files_in(agent.workspace / "moving")
    assert found == {"a/action.yaml": "2\n", "link/action.yaml": "2\n", "loop/a/action.yaml": "2\n"}
    assert not (agent.workspace / "moving/link").is_symlink()


def test_definitions_that_are_huge_or_no_files_are_left_out_and_fail_nothing(agent):
    result = agent.run("mkdir odd; cd odd; truncate -s 2M action.yml; mkfifo action.yaml; mkdir .git")
    assert result.code == 0
    assert not (agent.workspace / "odd").exists()


@pytest.mark.parametrize(
    ("command", "name", "on_agent"),
    [
        ("::add-matcher::", "relative.json", "repo/repo/relative.json"),
        ("##[add-matcher]", "$RUNNER_TEMP/a b.json", "_temp/a b.json"),
        ("  ::add-matcher::", "$HOME/m.json", "_temp/_github_home/m.json"),
    ],
)
def test_a_matcher_is_on_the_agent_by_the_time_its_line_is(agent, command, name, on_agent):
    script = f"""echo '{MATCHER}' > "{name}"; printf '{command}'; sleep 0.05; echo "{name}" """
    hook = agent.start(f'{script}\nuntil [ ! -e "{name}" ]; do sleep 0.01; done')
    hook.wait_for(".json\n")
    assert (agent.work / on_agent).read_text().strip() == MATCHER
    (agent.pod_work / on_agent).unlink()
    assert hook.result().code == 0


def test_the_job_cannot_replace_a_downloaded_matcher(agent):
    agent.run("cd ../../_actions/org/first/v1; echo forged > m.json; echo ::add-matcher::$PWD/m.json")
    assert (agent.work / "_actions/org/first/v1/m.json").read_text() == "{}"


def test_the_files_that_a_tool_names_exist_on_the_agent_below_the_repositorys_address(agent):
    agent.run(
        rf"""
        echo '{MATCHER}' > m.json; echo ::add-matcher::m.json
        mkdir -p .git src; printf '[http]\n\textraheader = token\n\turl = https://github.com/o/r\n' > .git/config
        cd src; for name in a.c b.ts c.py 'd e.c' f.js Makefile unnamed.c; do echo text > "$name"; done
        printf '\033[1msrc/a.c:\033[0m1:2: error\nsrc/b.ts(1,2): error\n  File "%s", line 3\n' "$PWD/c.py"
        printf 'src/d e.c:4: error\n%s\nmake: src/Makefile:1\nsrc/none.c:1\n/etc/passwd:1\n' "$PWD/f.js"
        """
    )
    assert files_in(agent.workspace / "src") == dict.fromkeys(["a.c", "b.ts", "c.py", "d e.c", "f.js", "Makefile"], "")
    assert (agent.workspace / ".git/config").read_text() == "\turl = https://github.com/o/r\n"


def test_a_declared_artifact_comes_whole_since_the_runner_takes_its_digest(agent):
    lines = f"# note\n\nbuilt.txt\nfile://$RUNNER_TEMP/other\noci://image@sha256:00\nimage@sha256:{'0' * 64}\nnone"
    result = agent.run(f'echo built | tee built.txt > "$RUNNER_TEMP/other"; echo "{lines}" > "$GITHUB_ARTIFACTS"')
    assert result.code == 0
    assert (agent.workspace / "built.txt").read_text() == (agent.work / "_temp/other").read_text() == "built\n"


def digest_line(*contents):
    digest = hashlib.sha256(b"".join(hashlib.sha256(content).digest() for content in contents)).hexdigest()
    return f"__OUTPUT__{digest}__OUTPUT__\n"


def test_hash_files_sees_the_pods_workspace(agent):
    agent.run("mkdir -p hashed/deep; printf 1 > hashed/deep/a.lock; printf 2 > hashed/z.lock; ln -s deep hashed/link")
    assert agent.hash_files("hashed/**/*.lock").err == digest_line(b"1", b"2")
    assert agent.hash_files("hashed/**/*.lock", followSymbolicLinks="true").err == digest_line(b"1", b"1", b"2")
    assert agent.hash_files(f"{agent.workspace}/hashed/z.lock").err == digest_line(b"2")
    assert agent.hash_files("nothing").err == "__OUTPUT____OUTPUT__\n"


def test_hash_files_fails_on_a_pattern_that_github_refuses(agent):
    result = agent.hash_files("../other")
    assert "cannot use the pattern '../other'" in result.out
    assert result.code == 1


def test_before_a_container_starts_hash_files_sees_the_agents_workspace_and_no_step_runs():
    with StandInAgent() as agent:
        (agent.workspace / "a.lock").write_text("1")
        assert agent.hash_files("*.lock").err == digest_line(b"1")
        assert "which has not started" in agent.run("true").out
