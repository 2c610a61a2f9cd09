# yaml-language-server: $schema=../../../schemas/runner.schema.json
runner:
  name: linux-arm64-large
  instance_type: m7g.8xlarge
  vcpu: 14
  memory: 54Gi
  disk_size: 300
