name: OSDC slow tests of one cluster

on:
  workflow_call:
    inputs:
      cluster:
        type: string
        required: true
      environment:
        type: string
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

concurrency:
  group: osdc-tofu-${{ inputs.cluster }}
  queue: max

env:
  CLUSTER: ${{ inputs.cluster }}

jobs:
  load:
    runs-on: ubuntu-latest
    timeout-minutes: 130  # the test waits for 120, and then cleans up
    environment: ${{ inputs.environment }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1  # v7.0.1
        with:
          persist-credentials: false
      - uses: $/.github/actions/osdc-setup
        with:
          directory: ${{ inputs.directory }}
      - env:
          GH_TOKEN: ${{ secrets.CANARY_GITHUB_TOKEN }}
        run: exec python -m osdc_deploy load-test -- "$CLUSTER"

  nodes:
    name: ${{ matrix.suite }}
    needs: load
    if: ${{ !cancelled() }}
    # Each takes the cluster's lease.
    strategy:
      max-parallel: 1
      fail-fast: false
      matrix:
        suite: [test-janitor, test-compactor]
    runs-on: ubuntu-latest
    timeout-minutes: 60
    environment: ${{ inputs.environment }}
    permissions:
      contents: read
      id-token: write
    env:
      SUITE: ${{ matrix.suite }}
      OSDC_CONFIRM: "yes"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1  # v7.0.1
        with:
          persist-credentials: false
      - uses: $/.github/actions/osdc-setup
        with:
          directory: ${{ inputs.directory }}
          cluster: ${{ inputs.cluster }}
          seconds: 3600
      - id: suite
        timeout-minutes: 45
        run: exec python -m osdc_deploy "$SUITE" -- "$CLUSTER"
      - name: Put back what a killed test left changed
        if: always() && contains(fromJSON('["failure", "cancelled"]'), steps.suite.outcome)
        run: python -m osdc_deploy "$SUITE" --restore -- "$CLUSTER"
