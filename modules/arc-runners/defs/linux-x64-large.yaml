# yaml-language-server: $schema=../../../schemas/runner.schema.json
runner:
  name: linux-x64-large
  instance_type: m7i.8xlarge
  vcpu: 14
  memory: 54Gi
  disk_size: 300
