from osdc_generators import HarborRobot, names
from osdc_smoke import account_may, assert_deployed, list_in_harbor, read_secret


def test_is_deployed(component, all_helm_releases):
    assert_deployed(component, all_helm_releases)


def test_it_may_list_pods_but_not_delete_them():
    assert account_may("harbor-cache-recovery", names.HARBOR_NAMESPACE, "list", "pods")
    assert not account_may("harbor-cache-recovery", names.HARBOR_NAMESPACE, "delete", "pods")


def test_its_robot_has_a_password_and_covers_every_cache(component):
    (robot,) = (step for step in component.steps if isinstance(step, HarborRobot))
    has_password = "password" in (read_secret(robot.secret, names.HARBOR_NAMESPACE) or {})
    assert has_password, f"there is no password in Secret {robot.secret}"
    live = list_in_harbor("robots").get(f"robot${robot.name}")
    assert live, "Harbor has no such robot"
    assert not live["disable"], "the robot is disabled"
    assert {scope["namespace"] for scope in live["permissions"]} == set(robot.projects)
