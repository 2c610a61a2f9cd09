name: OSDC pre-merge

on:
  merge_group:
  # A required check must also pass on the pull request before it can join the queue. Only the verdict runs there.
  pull_request:
  workflow_dispatch:
  workflow_call:
    inputs:
      directory:
        description: The folder that holds clusters.yaml.
        type: string
        default: .
    secrets:
      CANARY_GITHUB_TOKEN:
        description: May write contents, workflows, pull requests and actions in the canary repository.

permissions:
  contents: read

# Staging belongs to one change from its deploy to its last slow test.
concurrency:
  group: ${{ github.event_name == 'pull_request' && format('osdc-pre-merge-{0}', github.run_id) || 'osdc-staging' }}
  queue: max

jobs:
  gates:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    outputs:
      clusters: ${{ steps.select.outputs.clusters }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1  # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 0
      - uses: $/.github/actions/osdc-setup
        with:
          directory: ${{ inputs.directory || '.' }}
      - id: select
        env:
          BASE: ${{ github.event.merge_group.base_sha }}
        run: python -m osdc_deploy ci staging --since "$BASE" >>"$GITHUB_OUTPUT"
      - run: python -m osdc_deploy lint
      - run: python -m osdc_deploy test

  staging:
    needs: gates
    if: needs.gates.outputs.clusters != '[]'
    permissions:
      contents: read
      id-token: write
    uses: ./.github/workflows/_osdc-deploy-chain.yml
    with:
      clusters: ${{ needs.gates.outputs.clusters }}
      taint_nodes: true
      restart_listeners: true
      directory: ${{ inputs.directory || '.' }}
    secrets:
      CANARY_GITHUB_TOKEN: ${{ secrets.CANARY_GITHUB_TOKEN }}

  # The one check to require. GitHub counts a skipped check as passed, so it runs whatever became of the others.
  pre-merge-ok:
    needs: [gates, staging]
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - env:
          GATES: ${{ needs.gates.result }}
          STAGING: ${{ needs.staging.result }}
          CLUSTERS: ${{ needs.gates.outputs.clusters }}
        run: |
          echo "lint and test: $GATES; staging: $STAGING"
          [[ $GITHUB_EVENT_NAME == pull_request ]] \
            || [[ $GATES == success && ($STAGING == success || $CLUSTERS == '[]') ]]

  slow-tests:
    name: slow tests ${{ matrix.cluster.id }}
    needs: [gates, staging]
    strategy:
      fail-fast: false
      matrix:
        cluster: ${{ fromJSON(needs.gates.outputs.clusters) }}
    permissions:
      contents: read
      id-token: write
    uses: ./.github/workflows/_osdc-slow-tests.yml
    with:
      cluster: ${{ matrix.cluster.id }}
      environment: ${{ matrix.cluster.environment }}
      directory: ${{ inputs.directory || '.' }}
    secrets:
      CANARY_GITHUB_TOKEN: ${{ secrets.CANARY_GITHUB_TOKEN }}
