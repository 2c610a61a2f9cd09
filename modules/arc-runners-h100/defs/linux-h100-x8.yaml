# yaml-language-server: $schema=../../../schemas/runner.schema.json
runner:
  name: linux-h100-x8
  instance_type: p5.48xlarge
  vcpu: 176
  memory: 1760Gi
  disk_size: 800
  gpu: 8
  node_fleet: p5-whole
  max_runners: 1  # one reserved node
