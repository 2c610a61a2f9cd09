terraform {
  required_version = ">= 1.7"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "6.46.0"
    }
  }

  # Bucket, key, region and lock table are given at init.
  backend "s3" {
    encrypt = true
  }
}

provider "aws" {
  region = var.aws_region

  default_tags {
    tags = {
      Project = var.project_tag
      Cluster = var.cluster_name
    }
  }
}

data "terraform_remote_state" "base" {
  backend = "s3"

  config = {
    bucket = var.state_bucket
    key    = coalesce(var.base_state_key, "${var.cluster_id}/base/terraform.tfstate")
    region = var.state_region
  }
}

locals {
  base = data.terraform_remote_state.base.outputs
}
