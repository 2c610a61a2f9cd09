# yaml-language-server: $schema=../../../schemas/fleet.schema.json
# Jobs with several GPUs have a fleet of their own, so that single-GPU jobs cannot fragment its nodes.
fleets:
  - name: g6
    arch: amd64
    gpu: true
    exclude_regions: [us-west-1]
    instances:
      - {type: g6.4xlarge, weight: 100, node_disk_size: 300, has_nvme: true}
      - {type: g6.8xlarge, weight: 50, node_disk_size: 300, has_nvme: true}
  - name: g6-multi
    arch: amd64
    gpu: true
    exclude_regions: [us-west-1]
    instances:
      - {type: g6.12xlarge, weight: 100, node_disk_size: 500, has_nvme: true}
