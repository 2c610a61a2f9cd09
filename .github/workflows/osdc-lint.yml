name: OSDC lint

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:
    inputs:
      directory:
        description: The folder that holds clusters.yaml.
        type: string
        default: .

permissions:
  contents: read

jobs:
  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1  # v7.0.1
        with:
          persist-credentials: false
      - uses: $/.github/actions/osdc-setup
        with:
          directory: ${{ inputs.directory || '.' }}
      - run: python -m osdc_deploy check --format github
      - if: ${{ !cancelled() }}
        run: python -m osdc_deploy lint
