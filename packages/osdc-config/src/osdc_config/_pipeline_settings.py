"""Settings of the live test suites and of the GitHub workflows that operate a cluster."""

from typing import Annotated, Literal

from pydantic import Field

from ._model import Model
from ._types import Count, Image, Word, matching

_Repository = Annotated[str, matching(r"\w[\w.-]*/[\w.-]*\w[\w.-]*", "a GitHub repository as owner/name")]
_Path = Annotated[str, matching(r"[\w.][\w./-]*", "letters, digits and . _ / -")]
_Role = Annotated[str, matching(r"arn:aws[\w-]*:iam::\d{12}:role/[\w+=,.@/-]+", "the ARN of an IAM role")]
_WorkflowFile = Annotated[str, matching(r"[\w.-]+\.ya?ml", "the name of a file in .github/workflows")]
_EcrRepository = Annotated[
    str, matching(r"\d{12}\.dkr\.ecr\.[a-z0-9-]+\.amazonaws\.com/[a-z0-9._/-]+", "an ECR repository without a tag")
]


class CanarySettings(Model):
    """The repository in which the live suites open pull requests, and what their jobs use."""

    repository: _Repository | None = None
    job_image: Image = "docker.io/library/python:3.12"
    clear_runners: bool = False
    load_weights: dict[str, Count] = Field({})
    hf_model: _Path | None = None
    hf_writer_role: _Role | None = None

    source_repository: _Repository | None = None
    source_branches: Annotated[tuple[_Path, ...], Field(min_length=1)] = ("viable/strict", "main")
    source_workflow: _WorkflowFile = "lint.yml"
    source_determinator: _WorkflowFile = "_runner-determinator.yml"
    source_label_prefix: Word = "mt-"

    ecr_repository: _EcrRepository | None = None
    ecr_image_name: Word = "pytorch-linux-jammy-linter"
    ecr_source_folder: _Path = ".ci/docker"


class CiSettings(Model):
    """A cluster's place in the pipelines."""

    stage: Literal["staging", "production"] | None = None
    chain: Word = "main"
    chain_order: Count = 0
    deploy_role: _Role | None = None
    plan_role: _Role | None = None
    deploy_environment: Word | None = None
    plan_environment: Word = "osdc-plan"
