"""The buckets and the lock table that hold terraform state."""

import json
from typing import TYPE_CHECKING, Any

from osdc_config import Cluster

from ._adapters.aws import Aws
from ._errors import AwsError, DeployError

if TYPE_CHECKING:
    from ._target import Target


def _bucket_exists(aws: Aws, cluster: Cluster) -> bool:
    return aws.find("s3", cluster.state.region, "head_bucket", absent="404", Bucket=cluster.bucket) is not None


def require_bucket(aws: Aws, cluster: Cluster) -> None:
    if not _bucket_exists(aws, cluster):
        raise DeployError(f"the state bucket {cluster.bucket} does not exist. Run: osdc bootstrap {cluster.id}")


def read_state(aws: Aws, cluster: Cluster, slot: str) -> dict[str, Any] | None:
    """A root's state, straight from its bucket; None if it was never applied."""
    key = cluster.state_key(slot)
    try:
        stored = aws.find("s3", cluster.state.region, "get_object", absent="NoSuchKey", Bucket=cluster.bucket, Key=key)
    except AwsError:
        require_bucket(aws, cluster)
        raise
    if stored is None:
        return None
    state: dict[str, Any] = json.load(stored["Body"])
    if "outputs" not in state:
        raise DeployError(f"s3://{cluster.bucket}/{key} is not plain terraform state")
    return state


def bootstrap(target: "Target") -> list[str]:
    """Make sure of the lock table and the cluster's state bucket. Returns what had to be created."""
    aws, cluster = target.aws, target.cluster
    region, table, bucket = cluster.state.region, cluster.state.lock_table, cluster.bucket
    created = []
    if not aws.find("dynamodb", region, "describe_table", absent="ResourceNotFoundException", TableName=table):
        aws.call(
            "dynamodb",
            region,
            "create_table",
            TableName=table,
            KeySchema=[{"AttributeName": "LockID", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "LockID", "AttributeType": "S"}],
            BillingMode="PAY_PER_REQUEST",
        )
        created.append(f"lock table {table}")
    aws.wait("dynamodb", region, "table_exists", TableName=table)

    def s3(operation: str, **parameters: Any) -> None:
        aws.call("s3", region, operation, Bucket=bucket, **parameters)

    if not _bucket_exists(aws, cluster):
        # S3 refuses to be told its original region.
        location = {} if region == "us-east-1" else {"CreateBucketConfiguration": {"LocationConstraint": region}}
        s3("create_bucket", **location)
        created.append(f"state bucket {bucket}")
    s3("put_bucket_versioning", VersioningConfiguration={"Status": "Enabled"})
    encryption = {"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": "aws:kms"}, "BucketKeyEnabled": True}
    s3("put_bucket_encryption", ServerSideEncryptionConfiguration={"Rules": [encryption]})
    blocks = ("BlockPublicAcls", "IgnorePublicAcls", "BlockPublicPolicy", "RestrictPublicBuckets")
    s3("put_public_access_block", PublicAccessBlockConfiguration=dict.fromkeys(blocks, True))
    return created
