from osdc_generators import names
from osdc_smoke import run_kubectl


def test_each_base_node_has_the_config_of_its_own_zone(aws):
    subnets = {each["metadata"]["name"]: each["spec"]["subnet"] for each in run_kubectl(["get", "eniconfigs"])["items"]}
    described = aws("ec2").describe_subnets(SubnetIds=list(subnets.values()))["Subnets"]
    assert subnets == {each["AvailabilityZone"]: each["SubnetId"] for each in described}
    for node in run_kubectl(["get", "nodes", f"--selector=role={names.BASE_ROLE}"])["items"]:
        labels = node["metadata"]["labels"]
        assert labels[names.ENI_CONFIG_LABEL] == labels["topology.kubernetes.io/zone"]
        assert labels[names.ENI_CONFIG_LABEL] in subnets
