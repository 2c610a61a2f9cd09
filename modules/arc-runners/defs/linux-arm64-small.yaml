# yaml-language-server: $schema=../../../schemas/runner.schema.json
runner:
  name: linux-arm64-small
  instance_type: m7g.8xlarge
  vcpu: 4
  memory: 14Gi
  disk_size: 100
