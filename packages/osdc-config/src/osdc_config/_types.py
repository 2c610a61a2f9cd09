"""The kinds of value that settings take."""

import ipaddress
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field


def matching(pattern: str, expected: str) -> AfterValidator:
    """Accept text that matches `pattern` whole; otherwise say what was `expected`."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"expected {expected}")
        return text

    return AfterValidator(check)


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


def _boolean_as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _ipv4_network(text: str) -> str:
    try:
        return str(ipaddress.IPv4Network(text))
    except ValueError as error:
        raise ValueError(f"expected an IPv4 range such as 10.0.0.0/16 ({error})") from None


_DNS_LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
_DNS_NAME = r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?"
_LABEL_VALUE = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
_URL = r"https?://[^\s/]+(/\S*)?"
_BUCKET = r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]"


def is_bucket_name(name: str) -> bool:
    return re.fullmatch(_BUCKET, name) is not None


Count = Annotated[int, Field(ge=0, lt=2**31), BeforeValidator(_not_boolean)]
Positive = Annotated[int, Field(ge=1, lt=2**31), BeforeValidator(_not_boolean)]
Percent = Annotated[int, Field(ge=1, le=100), BeforeValidator(_not_boolean)]
Factor = Annotated[float, Field(ge=0), BeforeValidator(_not_boolean)]
Text = Annotated[str, BeforeValidator(_boolean_as_text)]

Arch = Literal["amd64", "arm64"]
Word = Annotated[str, matching(r"[A-Za-z0-9][\w.+-]*", "letters, digits, '.', '_', '+' and '-'")]
DnsLabel = Annotated[str, matching(_DNS_LABEL, "up to 63 lower-case letters, digits and inner dashes")]
DnsName = Annotated[str, matching(_DNS_NAME, "lower-case letters, digits, inner dashes and dots")]
LabelKey = Annotated[str, matching(f"({_DNS_NAME}/)?{_LABEL_VALUE}", "a Kubernetes label key")]
LabelValue = Annotated[Text, matching(f"({_LABEL_VALUE})?", "up to 63 letters, digits and inner '.', '_' or '-'")]
Region = Annotated[str, matching(r"[a-z]{2,4}(-[a-z]+)+-\d+", "an AWS region such as us-east-2")]
Bucket = Annotated[str, matching(_BUCKET, "an S3 bucket name of 3 to 63 characters")]
BucketPrefix = Annotated[str, matching(r"[a-z0-9][a-z0-9.-]*", "the start of an S3 bucket name")]
Cidr = Annotated[str, AfterValidator(_ipv4_network)]
InstanceTypeName = Annotated[str, matching(r"[a-z0-9-]+\.[a-z0-9-]+", "an EC2 instance type such as m7i.8xlarge")]
ReservationId = Annotated[str, matching(r"cr-[0-9a-z]+", "a capacity reservation id (cr-...)")]
ChartVersion = Annotated[str, matching(r"v?\d+\.\d+\.\d+([-+][\w.+-]+)?", "an exact chart version such as 1.2.3")]
Image = Annotated[str, matching(r"[a-z0-9][\w./:@-]*", "an image reference")]
ImageTag = Annotated[str, matching(r"(\w[\w.-]{0,127}(@sha256:[0-9a-f]{64})?)?", "an image tag")]
Url = Annotated[str, matching(_URL, "an http(s) URL")]
OptionalUrl = Annotated[str, matching(f"({_URL})?", "an http(s) URL")]
Quantity = Annotated[str, matching(r"\d+(\.\d+)?(m|[kMGT]|[KMGT]i)?", "a Kubernetes quantity such as 500m or 2Gi")]
Duration = Annotated[str, matching(r"(\d+[smh])+|Never", "a duration such as 90s, 20m or 1h30m, or Never")]
Budget = Annotated[str, matching(r"(100|\d{1,2})%|\d+", "a count or a percentage")]
RunnerGroup = Annotated[str, matching(r"(\w([\w .()/&+-]*[\w)])?)?", "letters, digits, spaces and . _ ( ) / & + -")]
