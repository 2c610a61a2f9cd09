name: OSDC deploy

on:
  workflow_dispatch:
    inputs:
      target:
        description: all, all-<chain>, or one cluster
        type: string
        required: true
      taint_nodes:
        description: Move new jobs to fresh nodes
        type: boolean
        default: false
      restart_listeners:
        description: Restart listeners that run an old image
        type: boolean
        default: false
      skip_lint_test:
        description: Skip lint and tests (firefighting only)
        type: boolean
        default: false
  workflow_call:
    inputs:
      target:
        type: string
        required: true
      taint_nodes:
        type: boolean
        default: false
      restart_listeners:
        type: boolean
        default: false
      skip_lint_test:
        type: boolean
        default: false
      directory:
        description: The folder that holds clusters.yaml.
        type: string
        default: .
    secrets:
      CANARY_GITHUB_TOKEN:
        description: May write contents, workflows, pull requests and actions in the canary repository.

permissions:
  contents: read

concurrency:
  group: osdc-production
  queue: max

jobs:
  select:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    outputs:
      chains: ${{ steps.select.outputs.chains }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1  # v7.0.1
        with:
          persist-credentials: false
      - uses: $/.github/actions/osdc-setup
        with:
          directory: ${{ inputs.directory || '.' }}
      - id: select
        env:
          TARGET: ${{ inputs.target }}
        run: python -m osdc_deploy ci rollout -- "$TARGET" >>"$GITHUB_OUTPUT"
      - if: ${{ !inputs.skip_lint_test }}
        run: |
          python -m osdc_deploy lint
          python -m osdc_deploy test

  chain:
    name: ${{ matrix.chain.name }}
    needs: select
    # A failure in one chain must not cancel a deploy that is half done in another.
    strategy:
      fail-fast: false
      matrix:
        chain: ${{ fromJSON(needs.select.outputs.chains) }}
    permissions:
      contents: read
      id-token: write
    uses: ./.github/workflows/_osdc-deploy-chain.yml
    with:
      clusters: ${{ toJSON(matrix.chain.clusters) }}
      taint_nodes: ${{ inputs.taint_nodes }}
      restart_listeners: ${{ inputs.restart_listeners }}
      directory: ${{ inputs.directory || '.' }}
    secrets:
      CANARY_GITHUB_TOKEN: ${{ secrets.CANARY_GITHUB_TOKEN }}
