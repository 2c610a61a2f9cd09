# yaml-language-server: $schema=../../../schemas/runner.schema.json
runner:
  name: linux-l4
  instance_type: g6.4xlarge
  vcpu: 12
  memory: 48Gi
  disk_size: 150
  gpu: 1
