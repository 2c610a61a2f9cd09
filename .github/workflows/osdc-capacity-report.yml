name: OSDC capacity report

on:
  schedule:
    - cron: 17 6 * * 1
  workflow_dispatch:
  pull_request:
    paths:
      - "**/clusters.yaml"
      - "**/defs/**"
      - "**/instance-types.*"
      - packages/osdc-generators/src/**
  workflow_call:
    inputs:
      directory:
        description: The folder that holds clusters.yaml.
        type: string
        default: .

permissions:
  contents: read
  pull-requests: write

defaults:
  run:
    shell: bash

jobs:
  report:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    concurrency:
      group: osdc-capacity-${{ github.ref }}
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1  # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 0
      - uses: $/.github/actions/osdc-setup
        with:
          directory: ${{ inputs.directory || '.' }}
      - env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          clusters=$(python -m osdc_deploy config --list)
          {
            while read -r cluster; do
              python -m osdc_deploy capacity --markdown ${BASE:+--against "$BASE"} -- "$cluster"
              echo
            done <<<"$clusters"
            for analysis in simulate-cluster analyze-utilization; do
              printf '<details><summary>%s</summary>\n\n' "$analysis"
              python -m osdc_deploy "$analysis" | sed 's/^/    /'
              printf '\n</details>\n\n'
            done
          } | tee "$RUNNER_TEMP/capacity.md" >>"$GITHUB_STEP_SUMMARY"
      # A fork's token cannot comment; its report is in the job's summary.
      - if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          GH_TOKEN: ${{ github.token }}
          PULL: ${{ github.event.pull_request.number }}
        run: python -m osdc_deploy ci comment --pull "$PULL" --marker osdc-capacity-report "$RUNNER_TEMP/capacity.md"
