"""Where moto 5.2.7 answers differently from AWS in ways that OpenTofu's provider notices.

These reach into moto's internals, which is why its version is pinned. They apply to the emulator's process only.
"""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any
from xml.etree import ElementTree

from moto.ec2.models.launch_templates import LaunchTemplate, LaunchTemplateBackend
from moto.ec2.models.subnets import Subnet
from moto.ec2.responses.nat_gateways import NatGateways
from moto.ec2.utils import parse_user_data
from moto.ecr.responses import ECRResponse
from moto.s3.responses import S3Response


def _around(owner: type, method: str, fix: Callable[..., Any]) -> None:
    original = getattr(owner, method)
    setattr(owner, method, wraps(original)(lambda *args, **kwargs: fix(original, *args, **kwargs)))


def _filter_by_ipv6_association(original: Any, subnet: Any, name: str, *more: Any) -> Any:
    if name == "ipv6-cidr-block-association.association-id":
        return list(subnet.ipv6_cidr_block_associations)
    return original(subnet, name, *more)


def _flat_ipv6_associations(subnet: Any) -> list[dict[str, Any]]:
    associations = subnet.ipv6_cidr_block_associations.values()
    return [each for each in associations if each["ipv6CidrBlockState"]["State"] == "associated"]


def _keep_secondary_addresses(original: Any, response: Any) -> Any:
    result = original(response)
    addresses = result.result["NatGateway"].address_set
    addresses[0] |= {"isPrimary": True, "status": "succeeded"}
    for number, allocation in enumerate(response._get_param("SecondaryAllocationIds", []), 1):
        private_ip = f"{addresses[0]['privateIp'].rpartition('.')[0]}.{number}"
        addresses.append(addresses[0] | {"allocationId": allocation, "isPrimary": False, "privateIp": private_ip})
    return result


def _keep_own_tags_out_of_data(original: Any, backend: Any, name: str, description: str, data: Any, tags: Any) -> Any:
    specifications = data.get("TagSpecifications", [])
    data["TagSpecifications"] = [each for each in specifications if each["ResourceType"] != "launch-template"]
    return original(backend, name, description, data, tags)


def _encode_user_data_once(original: Any, template: Any, data: Any, description: str) -> Any:
    if template.versions:
        data["UserData"] = parse_user_data(data.get("UserData"))
    return original(template, data, description)


def _tag_new_bucket(original: Any, response: Any, request: Any, bucket: str, query: Any) -> Any:
    result = original(response, request, bucket, query)
    if not query and response.body:
        tags = ElementTree.fromstring(response.body).findall("{*}Tags/{*}Tag")
        response.backend.put_bucket_tagging(bucket, {tag.findtext("{*}Key"): tag.findtext("{*}Value") for tag in tags})
    return result


def _name_local_registry(registry: str, original: Any, response: Any) -> Any:
    result = original(response)
    for grant in result.result["authorizationData"]:
        grant["proxyEndpoint"] = f"http://{registry}"
    return result


def install(registry: str) -> None:
    """`registry` is the address that stands in for ECR's."""
    _around(ECRResponse, "get_authorization_token", partial(_name_local_registry, registry))
    _around(Subnet, "get_filter_value", _filter_by_ipv6_association)
    _around(NatGateways, "create_nat_gateway", _keep_secondary_addresses)
    _around(LaunchTemplateBackend, "create_launch_template", _keep_own_tags_out_of_data)
    _around(LaunchTemplate, "create_version", _encode_user_data_once)
    # A launch template otherwise reports the tags that it was created with for ever.
    LaunchTemplate.tags = property(LaunchTemplate.get_tags, lambda *_: None)  # type: ignore[assignment]
    _around(S3Response, "_bucket_response_put", _tag_new_bucket)
    Subnet.ipv6_cidr_block_association_set = property(_flat_ipv6_associations)  # type: ignore[assignment,method-assign]
