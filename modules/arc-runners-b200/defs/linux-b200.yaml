# yaml-language-server: $schema=../../../schemas/runner.schema.json
runner:
  name: linux-b200
  instance_type: p6-b200.48xlarge
  vcpu: 20
  memory: 220Gi
  disk_size: 100
  gpu: 1
  max_runners: 8  # one reserved node
