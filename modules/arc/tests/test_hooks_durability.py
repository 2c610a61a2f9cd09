"""A step survives its connection, and is never green without its script. The agent and the cluster stand in."""

import itertools
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from support.stand_in_agent import StandInAgent, eventually, is_gone

pytestmark = pytest.mark.xdist_group("hooks-durability")

SLEEPER = 'echo $$ > "$HOME/pid"; echo ready; exec sleep 60'


@pytest.fixture(scope="module")
def agent():
    with StandInAgent() as agent:
        agent.prepare()
        yield agent


@contextmanager
def sleeping_step(**environ):
    with StandInAgent(**environ) as agent:
        agent.prepare()
        hook = agent.start(SLEEPER)
        hook.wait_for("ready")
        yield agent, hook, int((agent.github / "home/pid").read_text())


def test_a_hundred_thousand_lines_arrive_once_and_in_order_through_cuts(agent, monkeypatch):
    answers = itertools.count(1)

    def lose_every_third_answer(question):
        if next(answers) % 3 == 0:
            raise ConnectionError

    monkeypatch.setattr(agent.cluster, "forge", lose_every_third_answer)
    before = len(agent.cluster.requests)
    result = agent.run("for i in $(seq 0 99); do seq $((i * 1000 + 1)) $((i * 1000 + 1000)); sleep 0.005; done")
    assert result.out.splitlines() == [str(number) for number in range(1, 100_001)]
    assert result.code == 0
    assert len(agent.cluster.requests) > before


def test_a_step_runs_once_though_every_answer_is_lost_once(agent, monkeypatch):
    asked = set()

    def lose_first_answer(question):
        if question["id"] not in asked:
            asked.add(question["id"])
            raise ConnectionError

    monkeypatch.setattr(agent.cluster, "forge", lose_first_answer)
    result = agent.run('echo ran >> runs; cat runs; echo a=1 >> "$GITHUB_OUTPUT"; exit 3')
    assert result.out == "ran\n"
    assert result.files["GITHUB_OUTPUT"] == "a=1\n"
    assert result.code == 3


def test_a_step_that_ends_while_the_api_server_restarts_gives_its_log_and_code(agent):
    hook = agent.start("echo before; until [ -e is-down ]; do sleep 0.01; done; echo during; touch has-ended")
    hook.wait_for("before")
    agent.cluster.is_down = True
    agent.cluster.cut()
    (agent.pod_workspace / "is-down").touch()
    eventually((agent.pod_workspace / "has-ended").exists)
    time.sleep(0.2)
    agent.cluster.failures = [503, 403, 403, 403]
    agent.cluster.token.write_text("the-next-dummy-token")
    agent.cluster.is_down = False
    result = hook.result()
    assert result.out == "before\nduring\n"
    assert result.code == 0


def test_a_step_that_is_cancelled_before_it_could_be_started_never_runs(agent):
    agent.cluster.failures = [503] * 1000
    agent.cluster.cut()
    hook = agent.start("touch has-run")
    eventually(lambda: len(agent.cluster.failures) < 998)
    hook.process.send_signal(signal.SIGINT)
    # Nothing shows when the hooks have heard of it, and a busy machine needs a while.
    time.sleep(1)
    agent.cluster.failures = []
    assert hook.result().code == 130
    assert not (agent.pod_workspace / "has-run").exists()


def a_killed_supervisor_fails_the_step_and_the_next():
    with sleeping_step() as (agent, hook, _):
        agent.cluster.kill("job")
        for result in (hook.result(), agent.run("true")):
            assert "::error::The job's container exited with code 137." in result.out
            assert result.code == 1


def a_step_is_ended_by_its_lease_when_the_agents_side_is_killed():
    with sleeping_step(OSDC_HOOKS_LEASE_SECONDS="1.5") as (agent, hook, pid):
        agent.server().kill()
        assert "::error::The hooks' process on the agent failed" in hook.result().out
        assert hook.result().code == 1
        eventually(lambda: is_gone(pid))
        for later in (agent.run("true"), agent.hash_files("*")):
            assert "was killed during the job" in later.out
            assert later.code == 1
        assert agent.call("cleanup_job").code == 0
        assert [name for name in agent.cluster.objects if name.startswith("pods/")] == []
        agent.cluster.kill("job")


def a_pod_that_stays_out_of_reach_fails_the_step_and_ends_its_processes():
    with sleeping_step(OSDC_HOOKS_LEASE_SECONDS="1.5") as (agent, hook, pid):
        agent.cluster.failures = [400] * 1000
        agent.cluster.cut()
        result = hook.result()
        agent.cluster.failures = []
        assert "could not be reached for 1.5 seconds" in result.out
        assert result.code == 1
        eventually(lambda: is_gone(pid))
        assert agent.run("true").code == 0


def a_step_that_ignores_signals_is_killed_even_after_its_hook_was():
    with StandInAgent() as agent:
        agent.prepare()
        hook = agent.start(
            "trap '' INT TERM; echo $$ > stubborn; echo ready; while true; do echo more; sleep 0.2; done"
        )
        hook.wait_for("ready")
        hook.process.kill()
        assert hook.result().code != 0
        eventually(lambda: is_gone(int((agent.pod_workspace / "stubborn").read_text())))


def a_docker_step_fails_when_the_pod_is_deleted_under_it():
    with StandInAgent() as agent:
        name = agent.prepare()["state"]["pod"]
        hook = agent.start_container('-ec "echo ready; exec sleep 60"')
        hook.wait_for("ready")
        del agent.cluster.objects[f"pods/{name}"]
        agent.cluster.cut()
        result = hook.result()
    assert f"::error::The pod {name} was deleted." in result.out
    assert result.code == 1


DEATHS = [
    a_killed_supervisor_fails_the_step_and_the_next,
    a_step_is_ended_by_its_lease_when_the_agents_side_is_killed,
    a_pod_that_stays_out_of_reach_fails_the_step_and_ends_its_processes,
    a_step_that_ignores_signals_is_killed_even_after_its_hook_was,
    a_docker_step_fails_when_the_pod_is_deleted_under_it,
]


@pytest.fixture(scope="module", autouse=True)
def deaths():
    """Each has a job of its own and mostly waits, so they run side by side, and beside the other tests."""
    with ThreadPoolExecutor(len(DEATHS)) as pool:
        yield {death: pool.submit(death) for death in DEATHS}


@pytest.mark.parametrize("death", DEATHS)
def test_death(deaths, death):
    deaths[death].result()
