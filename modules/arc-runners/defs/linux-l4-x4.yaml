# yaml-language-server: $schema=../../../schemas/runner.schema.json
runner:
  name: linux-l4-x4
  instance_type: g6.12xlarge
  vcpu: 44
  memory: 160Gi
  disk_size: 400
  gpu: 4
  node_fleet: g6-multi
