runner:
  name: linux-docs
  instance_type: m7i.8xlarge
  vcpu: 2
  memory: 6Gi
