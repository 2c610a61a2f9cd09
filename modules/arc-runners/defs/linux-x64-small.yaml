# yaml-language-server: $schema=../../../schemas/runner.schema.json
runner:
  name: linux-x64-small
  instance_type: m7i.8xlarge
  vcpu: 4
  memory: 14Gi
  disk_size: 100
