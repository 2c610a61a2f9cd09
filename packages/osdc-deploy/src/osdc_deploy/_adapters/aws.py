"""AWS through boto3, configured from a given environment instead of the process's."""

import base64
import shutil
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .._core.errors import AwsError


@contextmanager
def _translated(doing: str) -> Iterator[None]:
    """Turn botocore's errors into AwsErrors whose message starts with `doing`."""
    from botocore.exceptions import BotoCoreError, ClientError
    from botocore.parsers import ResponseParserError

    try:
        yield
    except ClientError as error:
        raise AwsError(f"{doing}: {error}", error.response.get("Error", {}).get("Code", "")) from error
    # The second is for an answer that is not AWS's own, such as a proxy's refusal.
    except (BotoCoreError, ResponseParserError) as error:
        raise AwsError(f"{doing}: {error}") from error


def tag_list(tags: Mapping[str, str]) -> list[dict[str, str]]:
    """Write tags as most of AWS's operations take them."""
    return [{"Key": key, "Value": value} for key, value in tags.items()]


class Aws:
    """Calls to AWS with the credentials of `environ`. Threads may share it, and every failure is an AwsError."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._session: Any = None
        self._clients: dict[tuple[str, str], Any] = {}
        self._caller: Mapping[str, str] | None = None
        self._lock = threading.Lock()

    def call(self, service: str, region: str, operation: str, /, **parameters: Any) -> Any:
        """Call one operation, by boto3's name for it, and return the response."""
        with _translated(f"{service} in {region}"):
            return getattr(self.client(service, region), operation)(**parameters)

    def find(self, service: str, region: str, operation: str, /, *, absent: str | None, **parameters: Any) -> Any:
        """Call one operation, but return None for the error code `absent`, which means "it does not exist"."""
        try:
            return self.call(service, region, operation, **parameters)
        except AwsError as error:
            if error.code != absent:
                raise
            return None

    def collect(self, service: str, region: str, operation: str, key: str, /, **parameters: Any) -> list[Any]:
        """Call a paged operation, and join the lists that its pages have under `key`."""
        with _translated(f"{service} in {region}"):
            pages = self.client(service, region).get_paginator(operation).paginate(**parameters)
            return [item for page in pages for item in page.get(key, ())]

    def download(self, region: str, bucket: str, key: str, file: Path) -> None:
        """Write an object of S3 to a file. It takes one request, so it cannot mix two versions of the object."""
        with _translated(f"s3://{bucket}/{key}"), file.open("wb") as target:
            shutil.copyfileobj(self.client("s3", region).get_object(Bucket=bucket, Key=key)["Body"], target)

    def wait(self, service: str, region: str, waiter: str, /, **parameters: Any) -> None:
        """Run one of boto3's waiters, for at most five minutes."""
        with _translated(f"{service} in {region}"):
            waiting = self.client(service, region).get_waiter(waiter)
            waiting.wait(**parameters, WaiterConfig={"Delay": 2, "MaxAttempts": 150})

    def caller(self, region: str) -> Mapping[str, str]:
        """Return the `Account` and the `Arn` of whoever is signed in."""
        self._caller = self._caller or self.call("sts", region, "get_caller_identity")
        return self._caller

    def eks_token(self, cluster_name: str, region: str) -> str:
        """Make a bearer token that EKS accepts for 15 minutes: a signed request for the caller's identity."""
        from botocore.auth import SigV4QueryAuth
        from botocore.awsrequest import AWSRequest

        with _translated("signing in to EKS"):
            endpoint = self.client("sts", region).meta.endpoint_url
            # AWS_STS_REGIONAL_ENDPOINTS=legacy selects the global host, which refuses another region's signature.
            if endpoint == "https://sts.amazonaws.com":
                endpoint = f"https://sts.{region}.amazonaws.com"
            url = f"{endpoint}/?Action=GetCallerIdentity&Version=2011-06-15"
            request = AWSRequest("GET", url, headers={"x-k8s-aws-id": cluster_name})
            credentials = self._session.get_credentials()
            frozen = credentials and credentials.get_frozen_credentials()
            SigV4QueryAuth(frozen, "sts", region, expires=60).add_auth(request)
        return "k8s-aws-v1." + base64.urlsafe_b64encode(request.url.encode()).decode().rstrip("=")

    def client(self, service: str, region: str) -> Any:
        """Return the boto3 client itself, whose calls raise botocore's own errors."""
        from botocore.config import Config

        from .aws_session import open_session

        config = Config(retries={"mode": "standard", "max_attempts": 5}, connect_timeout=10, read_timeout=60)
        with self._lock, _translated(f"{service} in {region}"):
            if self._session is None:
                self._session = open_session(self._environ, region)
            if (service, region) not in self._clients:
                self._clients[service, region] = self._session.client(service, region, config=config)
            return self._clients[service, region]
