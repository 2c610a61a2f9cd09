name: OSDC drain

on:
  workflow_dispatch:
    inputs:
      cluster:
        description: A cluster of clusters.yaml
        type: string
        required: true
      drain_runners:
        description: Take no new jobs, and wait for the running ones
        type: boolean
        default: true
      taint_nodes:
        description: Taint the runner nodes
        type: boolean
        default: true
  workflow_call:
    inputs:
      cluster:
        type: string
        required: true
      drain_runners:
        type: boolean
        default: true
      taint_nodes:
        type: boolean
        default: true
      directory:
        description: The folder that holds clusters.yaml.
        type: string
        default: .

permissions:
  contents: read

concurrency:
  group: osdc-tofu-${{ inputs.cluster }}
  queue: max

env:
  CLUSTER: ${{ inputs.cluster }}

jobs:
  select:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    outputs:
      environment: ${{ steps.select.outputs.environment }}
    steps:
      - if: ${{ !inputs.drain_runners && !inputs.taint_nodes }}
        run: |
          echo "::error::Choose drain_runners, taint_nodes or both."
          exit 1
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1  # v7.0.1
        with:
          persist-credentials: false
      - uses: $/.github/actions/osdc-setup
        with:
          directory: ${{ inputs.directory || '.' }}
      - id: select
        run: python -m osdc_deploy ci cluster -- "$CLUSTER" >>"$GITHUB_OUTPUT"

  drain:
    needs: select
    runs-on: ubuntu-latest
    timeout-minutes: 90
    environment: ${{ needs.select.outputs.environment }}
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1  # v7.0.1
        with:
          persist-credentials: false
      - uses: $/.github/actions/osdc-setup
        with:
          directory: ${{ inputs.directory || '.' }}
          cluster: ${{ inputs.cluster }}
          seconds: 5400
      - id: drain
        if: inputs.drain_runners
        env:
          OSDC_TAINT_NODES: "no"
        run: exec python -m osdc_deploy drain-runners -- "$CLUSTER"
      - name: Let the last pods find a node
        if: ${{ !cancelled() && inputs.taint_nodes && steps.drain.outcome != 'skipped' }}
        run: sleep 180
      - name: Taint, even if the drain timed out
        if: ${{ !cancelled() && inputs.taint_nodes && (success() || steps.drain.outcome == 'failure') }}
        run: python -m osdc_deploy taint-nodes -- "$CLUSTER"
