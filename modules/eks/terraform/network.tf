# Local and Wavelength zones cannot use the VPC's IPv6 block.
data "aws_availability_zones" "regular" {
  state = "available"

  filter {
    name   = "opt-in-status"
    values = ["opt-in-not-required"]
  }
}

locals {
  offered_zones = sort(data.aws_availability_zones.regular.names)
  zones = coalescelist(
    compact(split(",", var.availability_zones)),
    slice(local.offered_zones, 0, min(3, length(local.offered_zones))),
  )
  nat_count = var.single_nat_gateway ? 1 : length(local.zones)
  vpc_name  = "${var.cluster_name}-vpc"
  vpc_tags  = { "kubernetes.io/cluster/${var.cluster_name}" = "shared" }
}

resource "aws_vpc" "this" {
  cidr_block                       = var.vpc_cidr
  assign_generated_ipv6_cidr_block = true
  enable_dns_support               = true
  enable_dns_hostnames             = true
  tags                             = merge(local.vpc_tags, { Name = local.vpc_name })
}

resource "aws_subnet" "private" {
  count = length(local.zones)

  vpc_id                          = aws_vpc.this.id
  availability_zone               = local.zones[count.index]
  cidr_block                      = cidrsubnet(var.vpc_cidr, 2, count.index)
  ipv6_cidr_block                 = cidrsubnet(aws_vpc.this.ipv6_cidr_block, 8, count.index)
  assign_ipv6_address_on_creation = true

  tags = merge(local.vpc_tags, {
    Name                              = "${local.vpc_name}-private-${local.zones[count.index]}"
    "kubernetes.io/role/internal-elb" = "1"
  })
}

# The public subnets share the quarter of the range that the private ones leave.
resource "aws_subnet" "public" {
  count = length(local.zones)

  vpc_id                  = aws_vpc.this.id
  availability_zone       = local.zones[count.index]
  cidr_block              = cidrsubnet(var.vpc_cidr, 8, 192 + count.index)
  ipv6_cidr_block         = cidrsubnet(aws_vpc.this.ipv6_cidr_block, 8, 100 + count.index)
  map_public_ip_on_launch = true

  tags = merge(local.vpc_tags, {
    Name                     = "${local.vpc_name}-public-${local.zones[count.index]}"
    "kubernetes.io/role/elb" = "1"
  })
}

resource "aws_internet_gateway" "this" {
  vpc_id = aws_vpc.this.id
  tags   = merge(local.vpc_tags, { Name = "${local.vpc_name}-igw" })
}

resource "aws_egress_only_internet_gateway" "this" {
  vpc_id = aws_vpc.this.id
  tags   = merge(local.vpc_tags, { Name = "${local.vpc_name}-eigw" })
}

# Address 0 of each gateway is its primary one.
resource "aws_eip" "nat" {
  for_each = toset([
    for pair in setproduct(range(local.nat_count), range(1 + var.nat_secondary_ip_count)) : "${pair[0] + 1}-${pair[1]}"
  ])

  domain = "vpc"
  tags   = merge(local.vpc_tags, { Name = "${local.vpc_name}-nat-${each.key}" })

  depends_on = [aws_internet_gateway.this]
}

resource "aws_nat_gateway" "this" {
  count = local.nat_count

  subnet_id     = aws_subnet.public[count.index].id
  allocation_id = aws_eip.nat["${count.index + 1}-0"].id
  secondary_allocation_ids = [
    for address in range(var.nat_secondary_ip_count) : aws_eip.nat["${count.index + 1}-${address + 1}"].id
  ]
  tags = merge(local.vpc_tags, { Name = "${local.vpc_name}-nat-${count.index + 1}" })
}

resource "aws_route_table" "public" {
  vpc_id = aws_vpc.this.id
  tags   = merge(local.vpc_tags, { Name = "${local.vpc_name}-public" })
}

resource "aws_route" "public_ipv4" {
  route_table_id         = aws_route_table.public.id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = aws_internet_gateway.this.id
}

resource "aws_route" "public_ipv6" {
  route_table_id              = aws_route_table.public.id
  destination_ipv6_cidr_block = "::/0"
  gateway_id                  = aws_internet_gateway.this.id
}

resource "aws_route_table_association" "public" {
  count = length(local.zones)

  subnet_id      = aws_subnet.public[count.index].id
  route_table_id = aws_route_table.public.id
}

resource "aws_route_table" "private" {
  count = local.nat_count

  vpc_id = aws_vpc.this.id
  tags   = merge(local.vpc_tags, { Name = "${local.vpc_name}-private-${count.index + 1}" })
}

resource "aws_route" "private_ipv4" {
  count = local.nat_count

  route_table_id         = aws_route_table.private[count.index].id
  destination_cidr_block = "0.0.0.0/0"
  nat_gateway_id         = aws_nat_gateway.this[count.index].id
}

resource "aws_route" "private_ipv6" {
  count = local.nat_count

  route_table_id              = aws_route_table.private[count.index].id
  destination_ipv6_cidr_block = "::/0"
  egress_only_gateway_id      = aws_egress_only_internet_gateway.this.id
}

resource "aws_route_table_association" "private" {
  count = length(local.zones)

  subnet_id      = aws_subnet.private[count.index].id
  route_table_id = aws_route_table.private[count.index % local.nat_count].id
}
