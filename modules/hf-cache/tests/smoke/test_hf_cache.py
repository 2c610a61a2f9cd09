from osdc_smoke import assert_deployed


def test_is_deployed(component, all_helm_releases):
    assert_deployed(component, all_helm_releases)


def test_bucket_is_private(aws, cluster):
    blocks = aws("s3").get_public_access_block(Bucket=cluster.hf_cache_bucket)["PublicAccessBlockConfiguration"]
    assert all(blocks.values())
