# yaml-language-server: $schema=../../../schemas/fleet.schema.json
# Runner agents only; job code never shares these nodes. The name is the default of arc-runners.runner_fleet.
fleet:
  name: c7i-runner
  arch: amd64
  instances:
    - {type: c7i.4xlarge, weight: 100, node_disk_size: 300}
    - {type: c7a.4xlarge, weight: 50, node_disk_size: 300}
