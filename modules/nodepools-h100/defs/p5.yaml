# yaml-language-server: $schema=../../../schemas/fleet.schema.json
# Each cluster names its reservations in nodepools-h100.capacity_reservation_ids.
fleets:
  - name: p5
    arch: amd64
    gpu: true
    instances:
      - &node
        type: p5.48xlarge
        weight: 100
        node_disk_size: 1000
        has_nvme: true
        baremetal: true
        capacity_type: reserved
        user_data_script: scripts/h100-node-setup.sh
        topology_manager_policy: single-numa-node
        topology_manager_scope: pod
  # Eight GPUs span both NUMA nodes, which single-numa-node would refuse for ever.
  - name: p5-whole
    arch: amd64
    gpu: true
    instances:
      - <<: *node
        topology_manager_policy: best-effort
        topology_manager_scope: container
