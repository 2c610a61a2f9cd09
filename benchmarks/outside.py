"""Stand-ins on loopback for what some commands ask: GitHub, AWS's prices, and a cache that has every download."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from werkzeug import Request, Response

from osdc_config import Workspace
from osdc_deploy._adapters.charts import Charts
from osdc_deploy._adapters.releases import hooks_release, runner_release
from osdc_generators._internal import render_each
from support import write
from support.git import commit
from support.github import CANARY, stand_in_github
from support.servers import serving

logging.getLogger("werkzeug").setLevel(logging.WARNING)

SOURCE = "origin/project"
# About as many as one region has, and as many on a page as AWS gives.
_INSTANCE_TYPES, _PAGE = 1000, 100


@Request.application
def _pricing(request: Request) -> Response:
    query = json.loads(request.data)
    asked = {each["Field"]: each["Value"] for each in query["Filters"]}
    start = int(query.get("NextToken", 0))
    terms = {"OnDemand": {"term": {"priceDimensions": {"rate": {"pricePerUnit": {"USD": "1.5"}}}}}}
    products = [
        json.dumps({"product": {"attributes": asked | {"instanceType": f"m{number}.large"}}, "terms": terms})
        for number in range(start, start + _PAGE)
    ]
    more = {"NextToken": str(start + _PAGE)} if start + _PAGE < _INSTANCE_TYPES else {}
    return Response(json.dumps({"PriceList": products, **more}))


def _fill_cache(workspace: Workspace, environ: dict[str, str]) -> None:
    """Put an empty file in place of each chart and release."""
    charts = Charts(environ, None, None)
    releases = [runner_release(), *(hooks_release(workspace.cluster(each)) for each in workspace.cluster_ids)]
    files = [release.cached_file(environ) for release in releases if release]
    for rendering in render_each(workspace, workspace.cluster_ids):
        files += map(charts._cache_file, rendering.charts)
    for file in files:
        write(file.parent, {file.name: ""})


@contextmanager
def outside_world(workspace: Workspace, scratch: Path, labels: Sequence[str]) -> Iterator[dict[str, str]]:
    """Yield the variables that lead to the stand-ins. The repository `SOURCE` has a job for each of `labels`."""
    with stand_in_github(scratch / "github") as github, serving(_pricing) as pricing:
        jobs = {
            f"job-{number}": {"runs-on": label, "container": "python", "steps": [{"run": "make"}]}
            for number, label in enumerate(labels)
        }
        commit(github.folder / SOURCE, {".github/workflows/lint.yml": {"on": "push", "jobs": jobs}})
        environ = github.environ | {
            "GITHUB_REPOSITORY": CANARY,
            "GITHUB_REF": "refs/heads/main",
            "AWS_ENDPOINT_URL": pricing,
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_EC2_METADATA_DISABLED": "true",
            "OSDC_CACHE_DIR": str(scratch / "cache"),
            "UV_OFFLINE": "1",
        }
        _fill_cache(workspace, environ)
        yield environ
