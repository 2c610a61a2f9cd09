name: OSDC plan of one cluster

on:
  workflow_call:
    inputs:
      cluster:
        type: string
        required: true
      environment:
        type: string
        required: true
      pr_number:
        type: number
        required: true
      directory:
        description: The folder that holds clusters.yaml.
        type: string
        default: .

permissions:
  contents: read
  id-token: write
  pull-requests: write

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    environment: ${{ inputs.environment }}
    # A plan takes no lock, so it stays out of the cluster's queue and can never delay a deploy or a drain.
    concurrency:
      group: osdc-plan-${{ inputs.cluster }}-${{ inputs.pr_number }}
      cancel-in-progress: true
    env:
      CLUSTER: ${{ inputs.cluster }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1  # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 0  # the runner-image lock is keyed by the last commit that touches the workspace
      - uses: $/.github/actions/osdc-setup
        with:
          directory: ${{ inputs.directory }}
          cluster: ${{ inputs.cluster }}
          purpose: plan
          seconds: 2700
      - id: plan
        run: |
          status=0
          python -m osdc_deploy plan --markdown -- "$CLUSTER" >"$RUNNER_TEMP/plan.md" || status=$?
          if ((status)); then
            echo "**The plan for $CLUSTER failed.** See $GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID" \
              >>"$RUNNER_TEMP/plan.md"
          fi
          tee -a "$GITHUB_STEP_SUMMARY" <"$RUNNER_TEMP/plan.md"
          exit "$status"
      - name: Comment, so that an older plan does not stand for this commit
        if: ${{ !cancelled() && steps.plan.outcome != 'skipped' }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL: ${{ inputs.pr_number }}
        run: python -m osdc_deploy ci comment --pull "$PULL" --marker "osdc-plan-prod-$CLUSTER" "$RUNNER_TEMP/plan.md"
