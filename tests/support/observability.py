"""Monitors and Alloy's relabelling, as the tests of monitoring and logging read and run them."""

import json
import re
import subprocess
import tempfile

from . import named
from .live import eventually
from .programs import debian_program

MONITORING = {"grafana_cloud_url": "https://metrics.example.com/api/prom/push"}
LOGGING = {"grafana_cloud_loki_url": "https://logs.example.com/loki/api/v1/push"}


def monitors(component):
    return {item["metadata"]["name"]: item for item in component.objects if item["kind"].endswith("Monitor")}


def endpoints(monitor):
    return monitor["spec"]["endpoints" if monitor["kind"] == "ServiceMonitor" else "podMetricsEndpoints"]


def targets(monitor, objects):
    """The names of the Services or workloads that a monitor selects and that have all its ports."""
    spec, found = monitor["spec"], []
    namespaces = spec.get("namespaceSelector", {}).get("matchNames", [monitor["metadata"]["namespace"]])
    for item in objects:
        if (monitor["kind"], item["kind"]) == ("ServiceMonitor", "Service"):
            labels, ports = item["metadata"].get("labels", {}), item["spec"]["ports"]
        elif monitor["kind"] == "PodMonitor" and item["kind"] in ("Deployment", "DaemonSet"):
            pod = item["spec"]["template"]
            labels = pod["metadata"]["labels"]
            ports = [port for container in pod["spec"]["containers"] for port in container.get("ports", ())]
        else:
            continue
        if (
            item["metadata"]["namespace"] in namespaces
            and spec["selector"]["matchLabels"].items() <= labels.items()
            and {each["port"] for each in endpoints(monitor)} <= {port.get("name") for port in ports}
        ):
            found.append(item["metadata"]["name"])
    return sorted(found)


def alloy_config(component, release):
    return named(component.objects, "ConfigMap", f"{release}-config")["data"]["config.alloy"]


def alloy_rules(config):
    """The `rule` blocks, whose attributes have the names and meaning of Prometheus's relabel_configs."""
    return [
        {name: json.loads(value) for name, value in re.findall(r"(?m)^\s*(\w+) *= (.*)$", block)}
        for block in re.findall(r"(?s)\trule \{\n(.*?)\n\t\}", config)
    ]


def relabelled(rules, label_sets):
    """What Prometheus's own code makes of each set of labels; None if it is dropped.

    promtool relabels only targets, so the sets pose as such. It contacts none of them.
    """
    groups = [{"targets": [f"127.0.0.1:{index + 1}"], "labels": labels} for index, labels in enumerate(label_sets)]
    config = {"scrape_configs": [{"job_name": "posed", "static_configs": groups, "relabel_configs": rules}]}
    with tempfile.NamedTemporaryFile("w") as file:
        print(json.dumps(config), file=file, flush=True)
        promtool = debian_program("promtool", "prometheus")
        command = [promtool, "check", "service-discovery", "--timeout=100ms", file.name, "posed"]
        # It always runs until its timeout, and finds nothing if the machine was too busy until then.
        found = eventually(lambda: json.loads(subprocess.check_output(command)))
    by_address = {each["discoveredLabels"]["__address__"]: each["labels"] for each in found}
    added = {"__address__", "__metrics_path__", "__scheme__", "__scrape_interval__", "__scrape_timeout__", "instance"}
    return [
        {
            name: value
            for name, value in by_address[group["targets"][0]].items()
            if name not in added and value != "posed"
        }
        or None
        for group in groups
    ]
