# yaml-language-server: $schema=../../../schemas/fleet.schema.json
# The size that packs best comes first; the others are fallbacks for when EC2 has none.
# A disk holds the node's most pods at their largest disk_size, and 100 GiB more.
fleets:
  - name: m7i
    arch: amd64
    instances:
      - {type: m7i.8xlarge, weight: 100, node_disk_size: 800}
      - {type: m7i.16xlarge, weight: 50, node_disk_size: 1500}
  - name: m7g
    arch: arm64
    instances:
      - {type: m7g.8xlarge, weight: 100, node_disk_size: 800}
      - {type: m7g.16xlarge, weight: 50, node_disk_size: 1500}
