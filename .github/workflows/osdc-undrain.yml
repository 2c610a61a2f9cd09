name: OSDC undrain

on:
  workflow_dispatch:
    inputs:
      cluster:
        description: A cluster of clusters.yaml
        type: string
        required: true
      untaint_nodes:
        description: Remove the taint from the runner nodes
        type: boolean
        default: true
      resume_runners:
        description: Take jobs again
        type: boolean
        default: true
  workflow_call:
    inputs:
      cluster:
        type: string
        required: true
      untaint_nodes:
        type: boolean
        default: true
      resume_runners:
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
      - if: ${{ !inputs.untaint_nodes && !inputs.resume_runners }}
        run: |
          echo "::error::Choose untaint_nodes, resume_runners or both."
          exit 1
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1  # v7.0.1
        with:
          persist-credentials: false
      - uses: $/.github/actions/osdc-setup
        with:
          directory: ${{ inputs.directory || '.' }}
      - id: select
        run: python -m osdc_deploy ci cluster -- "$CLUSTER" >>"$GITHUB_OUTPUT"

  undrain:
    needs: select
    runs-on: ubuntu-latest
    timeout-minutes: 60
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
          seconds: 3600
      - if: inputs.untaint_nodes
        run: python -m osdc_deploy untaint-nodes -- "$CLUSTER"
      - if: inputs.resume_runners
        env:
          OSDC_UNTAINT_NODES: "no"
        run: python -m osdc_deploy resume-runners -- "$CLUSTER"
