"""Reduces `render --json` to the records of `reference/expected/`."""

import email

from ruamel.yaml import YAML

from . import only, variables


def _load(text):
    return YAML(typ="safe").load(text)


def _taints(taints):
    return sorted(f"{each['key']}{'=' + each['value'] if 'value' in each else ''}:{each['effect']}" for each in taints)


def _requirements(listed):
    assert {each["operator"] for each in listed} == {"In"}
    return {each["key"]: each["values"] for each in listed}


def _pool(module, pool, classes):
    spec, node = pool["spec"], pool["spec"]["template"]["spec"]
    node_class = classes[node["nodeClassRef"]["name"]]["spec"]
    disk = only(node_class["blockDeviceMappings"])["ebs"]
    parts = email.message_from_string(node_class["userData"]).get_payload()
    kubelet = _load(parts[0].get_payload())["spec"]["kubelet"]["config"]
    return {
        "module": module,
        "weight": spec.get("weight"),
        "limits": spec.get("limits"),
        "compactorManaged": pool["metadata"]["labels"].get("osdc.io/node-compactor") == "true",
        "requirements": _requirements(node["requirements"]),
        "labels": spec["template"]["metadata"]["labels"],
        "taints": _taints(node["taints"]),
        "startupTaints": _taints(node.get("startupTaints", [])),
        "consolidationPolicy": spec["disruption"]["consolidationPolicy"],
        "consolidateAfter": spec["disruption"]["consolidateAfter"],
        "disruptionBudget": only(spec["disruption"]["budgets"])["nodes"],
        "nodeClass": node["nodeClassRef"]["name"],
        **{key: node_class.get(key) for key in ("role", "amiFamily", "amiSelectorTerms", "instanceStorePolicy")},
        "diskSize": disk["volumeSize"],
        "diskIops": disk["iops"],
        "diskThroughput": disk["throughput"],
        "capacityReservations": [each["id"] for each in node_class.get("capacityReservationSelectorTerms", [])],
        **{key: kubelet[key] for key in ("topologyManagerPolicy", "topologyManagerScope")},
        "hasBootScript": any(part.get_content_type() == "text/x-shellscript" for part in parts),
    }


def _scale_set(values, config_maps):
    volume = only(each for each in values["template"]["spec"]["volumes"] if each["name"] == "hook-extensions")
    hooks = config_maps[volume["configMap"]["name"]]
    pod = _load(hooks["data"]["job-pod.yaml"])["spec"]
    job, affinity = only(pod["containers"]), pod["affinity"]["nodeAffinity"]
    size = job["resources"]["requests"]
    assert size == job["resources"]["limits"]
    preferred = only(affinity["preferredDuringSchedulingIgnoredDuringExecution"])["preference"]["matchExpressions"]
    required = only(
        only(affinity["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"])["matchExpressions"]
    )
    assert required["key"] == "osdc.io/runner-class"
    listener = variables(only(values["listenerTemplate"]["spec"]["containers"]))
    plain = ("runnerScaleSetName", "runnerGroup", "githubConfigUrl", "githubConfigSecret", "minRunners", "maxRunners")
    return {
        "module": hooks["metadata"]["labels"]["osdc.io/module"],
        "hookConfigMap": hooks["metadata"]["name"],
        **{key: values.get(key) for key in plain},
        "cpu": size["cpu"],
        "memory": size["memory"],
        "gpu": size.get("nvidia.com/gpu"),
        "disk": size["ephemeral-storage"],
        "preferredAffinity": _requirements(preferred),
        "fleet": only(_requirements(preferred)["node-fleet"]),
        "runnerClass": None if required["operator"] == "DoesNotExist" else only(required["values"]),
        "tolerations": _taints(pod["tolerations"]),
        "schedulerName": pod.get("schedulerName"),
        "jobEnv": variables(job),
        "capacityAware": {
            name: value for name, value in listener.items() if name.startswith("CAPACITY_") and "HUD_API" not in name
        },
    }


def _builder(deployment, scaled):
    size = only(deployment["spec"]["template"]["spec"]["containers"])["resources"]
    assert size["requests"] == size["limits"]
    return size["requests"] | {
        "replicas": deployment["spec"].get("replicas"),
        "minReplicas": scaled.get("minReplicaCount"),
        "maxReplicas": scaled.get("maxReplicaCount"),
        "fallbackReplicas": scaled.get("fallback", {}).get("replicas"),
    }


def reduce_rendering(document):
    records = {"nodePools": {}, "runnerScaleSets": {}, "buildkitDeployments": {}, "buildkitNodePools": {}}
    for component in document["components"]:
        module, kinds = component["name"], {}
        for item in component["objects"]:
            kinds.setdefault(item["kind"], {})[item["metadata"]["name"]] = item
        for name, pool in kinds.get("NodePool", {}).items():
            section = "buildkitNodePools" if module == "buildkit" else "nodePools"
            records[section][name] = _pool(module, pool, kinds["EC2NodeClass"])
        for release in component["releases"] if module.startswith("arc-runners") else ():
            records["runnerScaleSets"][release["name"]] = _scale_set(release["values"], kinds["ConfigMap"])
        for name in ("buildkitd-amd64", "buildkitd-arm64") if module == "buildkit" else ():
            scaled = kinds.get("ScaledObject", {}).get(name, {}).get("spec", {})
            records["buildkitDeployments"][name] = _builder(kinds["Deployment"][name], scaled)
    return records
