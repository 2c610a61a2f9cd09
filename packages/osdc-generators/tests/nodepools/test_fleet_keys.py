"""Spot beside on-demand, the root volume's speed, and fast image pulls."""

import email
import tomllib

import pytest
from ruamel.yaml import YAML

from osdc_config import Cluster, Fleet
from osdc_generators import generate_nodepools
from support import findings, only
from support.runners import ENTRY


def generate(*entries, nodepools=(), **keys):
    cluster = Cluster(id="demo", region="us-east-2", cluster_name="acme", nodepools=dict(nodepools))
    return generate_nodepools(cluster, [Fleet(name="f", arch="amd64", instances=[ENTRY | e for e in entries], **keys)])


def node_config(pair):
    first_part = email.message_from_string(pair.node_class["spec"]["userData"]).get_payload(0)
    return YAML(typ="safe").load(first_part.get_payload())["spec"]


def test_adding_spot_to_a_type_leaves_its_on_demand_pool_as_it_is():
    spot, on_demand = generate({"capacity_type": "spot"}, {"weight": 50})
    assert on_demand.documents() == only(generate({"weight": 50})).documents()
    assert spot.pool.name == "f-8xlarge-spot"
    assert on_demand.pool.name == "f-8xlarge"
    assert only(generate({"capacity_type": "spot"})).pool.name == "f-8xlarge"


@pytest.mark.parametrize(
    ("entry", "speed"),
    [
        ({}, (16000, 1000)),
        ({"node_disk_size": 20}, (10000, 1000)),
        ({"volume": {"iops": 3000}}, (3000, 750)),
        ({"volume": {"iops": 3000, "throughput": 125}}, (3000, 125)),
        ({"volume": {"throughput": 2000}}, (16000, 2000)),
    ],
)
def test_the_volume_has_the_speed_that_is_asked_for(entry, speed):
    disk = only(only(generate(entry)).node_class["spec"]["blockDeviceMappings"])["ebs"]
    assert (disk["iops"], disk["throughput"]) == speed


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"node_disk_size": 20, "volume": {"iops": 10001}}, "takes at most 10000"),
        ({"volume": {"iops": 3000, "throughput": 751}}, "allow at most 750"),
        ({"node_disk_size": 19}, "outside 20 to 59000"),
    ],
)
def test_a_speed_that_gp3_refuses_is_an_error(entry, words):
    assert words in only(findings(generate, entry)).message


@pytest.mark.parametrize(
    ("cluster", "own", "is_on"), [(False, None, False), (True, None, True), (True, False, False), (False, True, True)]
)
def test_an_entry_overrides_the_clusters_fast_image_pull(cluster, own, is_on):
    pair = only(generate({"fast_image_pull": own}, nodepools={"fast_image_pull": cluster}))
    assert ("containerd" in node_config(pair)) == is_on


def test_fast_pulls_stay_with_containerd_which_alone_knows_of_harbor():
    spec = node_config(only(generate({"fast_image_pull": True})))
    plugins = tomllib.loads(spec["containerd"]["config"])["plugins"]
    assert plugins == {"io.containerd.cri.v1.images": {"max_concurrent_downloads": 20}}
    assert "featureGates" not in spec


def test_only_the_fleet_can_mark_its_nodes_as_privileged():
    labels = only(generate({}, privileged=True)).node_pool["spec"]["template"]["metadata"]["labels"]
    assert labels["osdc.io/privileged"] == "true"
    assert "set from the fleet" in only(findings(generate, {"extra_labels": {"osdc.io/privileged": "true"}})).message
