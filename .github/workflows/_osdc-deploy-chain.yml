name: OSDC deploy of clusters in turn

on:
  workflow_call:
    inputs:
      clusters:
        description: JSON, as `osdc ci` prints it.
        type: string
        required: true
      taint_nodes:
        type: boolean
        required: true
      restart_listeners:
        type: boolean
        required: true
      directory:
        description: The folder that holds clusters.yaml.
        type: string
        default: .
    secrets:
      CANARY_GITHUB_TOKEN:
        description: May write contents, workflows, pull requests and actions in the canary repository.

permissions:
  contents: read
  id-token: write

jobs:
  deploy:
    name: ${{ matrix.cluster.id }}
    # One at a time, and none after a failure.
    strategy:
      max-parallel: 1
      fail-fast: true
      matrix:
        cluster: ${{ fromJSON(inputs.clusters) }}
    uses: ./.github/workflows/_osdc-deploy.yml
    with:
      cluster: ${{ matrix.cluster.id }}
      environment: ${{ matrix.cluster.environment }}
      taint_nodes: ${{ inputs.taint_nodes }}
      restart_listeners: ${{ inputs.restart_listeners }}
      skip_lint_test: true  # the caller runs them once for all clusters
      directory: ${{ inputs.directory }}
    secrets:
      CANARY_GITHUB_TOKEN: ${{ secrets.CANARY_GITHUB_TOKEN }}
