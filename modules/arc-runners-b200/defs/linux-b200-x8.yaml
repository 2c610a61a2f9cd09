# yaml-language-server: $schema=../../../schemas/runner.schema.json
runner:
  name: linux-b200-x8
  instance_type: p6-b200.48xlarge
  vcpu: 176
  memory: 1760Gi
  disk_size: 800
  gpu: 8
  node_fleet: p6-b200-whole
  max_runners: 1  # one reserved node
