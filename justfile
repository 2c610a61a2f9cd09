# Developer recipes, and the operator's commands under the names that `osdc` has for them.

set positional-arguments

_default:
    @just --list

# Install the Python dependencies
setup:
    uv sync

# Delete caches, generated files and the virtual environment
clean:
    @find . -name .git -prune -o \( -name .venv -o -name .terraform -o -name .terraform.lock.hcl -o -name '*tfplan' \
        -o -name __pycache__ -o -name '.*_cache' -o -name .coverage -o -name coverage.json -o -name .scratch \
        -o -path './modules/*/generated' \) -prune -print -exec rm -rf {} + \
        | awk '{ print } END { print NR " removed" }'

test *args:
    uv run pytest "$@"

lint:
    bash .ci/lint

lint-fix:
    uv run ruff check --fix
    uv run ruff format

list *args:
    @uv run osdc list "$@"

show *args:
    @uv run osdc show "$@"

config *args:
    @uv run osdc config "$@"

modules *args:
    @uv run osdc modules "$@"

render *args:
    @uv run osdc render "$@"

generate-arc-runners *args:
    @uv run osdc generate-arc-runners "$@"

charts *args:
    @uv run osdc charts "$@"

refresh-instances *args:
    @uv run osdc refresh-instances "$@"

bootstrap *args:
    @uv run osdc bootstrap "$@"

bootstrap-all *args:
    @uv run osdc bootstrap-all "$@"

kubeconfig *args:
    @uv run osdc kubeconfig "$@"

plan *args:
    @uv run osdc plan "$@"

deploy *args:
    @uv run osdc deploy "$@"

deploy-base *args:
    @uv run osdc deploy-base "$@"

deploy-module *args:
    @uv run osdc deploy-module "$@"

smoke *args:
    @uv run osdc smoke "$@"

rehearse *args:
    @uv run osdc rehearse "$@"
