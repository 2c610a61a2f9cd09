# yaml-language-server: $schema=../../../schemas/fleet.schema.json
# Each cluster names its reservations in nodepools-b200.capacity_reservation_ids.
fleets:
  - name: p6-b200
    arch: amd64
    gpu: true
    instances:
      - &node
        type: p6-b200.48xlarge
        weight: 100
        node_disk_size: 1000
        has_nvme: true
        baremetal: true
        capacity_type: reserved
        user_data_script: scripts/b200-node-setup.sh
        topology_manager_policy: single-numa-node
        topology_manager_scope: pod
  # Eight GPUs span both NUMA nodes, which single-numa-node would refuse for ever.
  - name: p6-b200-whole
    arch: amd64
    gpu: true
    instances:
      - <<: *node
        topology_manager_policy: best-effort
        topology_manager_scope: container
