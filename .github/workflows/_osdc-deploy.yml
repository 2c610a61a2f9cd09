name: OSDC deploy of one cluster

on:
  workflow_call:
    inputs:
      cluster:
        type: string
        required: true
      environment:
        type: string
        required: true
      taint_nodes:
        type: boolean
        default: true
      restart_listeners:
        type: boolean
        default: false
      run_smoke:
        type: boolean
        default: true
      run_integration:
        type: boolean
        default: true
      skip_lint_test:
        description: For firefighting, or a caller that has run both.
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

# Held until the tests have ended, so that they judge this deploy. Without `queue`, a new run displaces a waiting one.
concurrency:
  group: osdc-tofu-${{ inputs.cluster }}
  queue: max

env:
  CLUSTER: ${{ inputs.cluster }}

jobs:
  gates:
    if: ${{ !inputs.skip_lint_test }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1  # v7.0.1
        with:
          persist-credentials: false
      - uses: $/.github/actions/osdc-setup
        with:
          directory: ${{ inputs.directory }}
      - run: python -m osdc_deploy lint
      - run: python -m osdc_deploy test

  deploy:
    needs: gates
    if: ${{ !cancelled() && (inputs.skip_lint_test || needs.gates.result == 'success') }}
    runs-on: ubuntu-latest
    timeout-minutes: 180
    environment: ${{ inputs.environment }}
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1  # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 0  # the runner-image lock is keyed by the last commit that touches the workspace
      - uses: $/.github/actions/osdc-setup
        with:
          directory: ${{ inputs.directory }}
          cluster: ${{ inputs.cluster }}
          seconds: 10800
      - env:
          OSDC_CONFIRM: "yes"
          OSDC_SMOKE: "no"
          OSDC_TAINT_NODES: ${{ inputs.taint_nodes && 'yes' || 'no' }}
          ARC_RESTART_LISTENERS: ${{ inputs.restart_listeners && 'yes' || 'no' }}
          GITHUB_TOKEN: ${{ github.token }}
        # With exec, a cancellation reaches OSDC instead of the shell.
        run: exec python -m osdc_deploy deploy -- "$CLUSTER"

  smoke:
    needs: deploy
    if: ${{ !cancelled() && inputs.run_smoke && needs.deploy.result == 'success' }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    environment: ${{ inputs.environment }}
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1  # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 0  # the runner-image lock is keyed by the last commit that touches the workspace
      - uses: $/.github/actions/osdc-setup
        with:
          directory: ${{ inputs.directory }}
          cluster: ${{ inputs.cluster }}
          seconds: 2700
      - id: first
        continue-on-error: true
        timeout-minutes: 20
        run: python -m osdc_deploy smoke -- "$CLUSTER"
      - name: Once more, after the nodes have settled
        if: steps.first.outcome == 'failure'
        run: |
          sleep 180
          python -m osdc_deploy smoke -- "$CLUSTER"

  integration:
    needs: [deploy, smoke]
    if: >-
      ${{ !cancelled() && inputs.run_integration && needs.deploy.result == 'success'
      && (!inputs.run_smoke || needs.smoke.result == 'success') }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    environment: ${{ inputs.environment }}
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1  # v7.0.1
        with:
          persist-credentials: false
      - uses: $/.github/actions/osdc-setup
        with:
          directory: ${{ inputs.directory }}
          cluster: ${{ inputs.cluster }}
          seconds: 3600
      - env:
          GH_TOKEN: ${{ secrets.CANARY_GITHUB_TOKEN }}
        run: exec python -m osdc_deploy integration-test --skip-drain --skip-smoke --skip-compactor -- "$CLUSTER"
