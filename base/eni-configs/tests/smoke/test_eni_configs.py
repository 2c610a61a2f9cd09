from osdc_generators import names
from osdc_smoke import run_kubectl


def test_each_base_node_has_the_config_of_its_own_zone(aws, all_nodes):
    subnets = {each["metadata"]["name"]: each["spec"]["subnet"] for each in run_kubectl(["get", "eniconfigs"])["items"]}
    described = aws("ec2").describe_subnets(SubnetIds=list(subnets.values()))["Subnets"]
    assert subnets == {each["AvailabilityZone"]: each["SubnetId"] for each in described}
    of_nodes = [node["metadata"].get("labels", {}) for node in all_nodes["items"]]
    of_base_nodes = [labels for labels in of_nodes if labels.get("role") == names.BASE_ROLE]
    assert of_base_nodes
    for labels in of_base_nodes:
        assert labels[names.ENI_CONFIG_LABEL] == labels["topology.kubernetes.io/zone"]
        assert labels[names.ENI_CONFIG_LABEL] in subnets
