variable "cluster_name" {
  type = string
}

variable "aws_region" {
  type = string
}

variable "state_bucket" {
  type = string
}

variable "cluster_id" {
  type = string
}

variable "state_region" {
  type    = string
  default = "us-west-2"
}

variable "base_state_key" {
  type    = string
  default = ""
}

variable "project_tag" {
  type    = string
  default = "ciforge"
}

variable "bucket_name" {
  type = string
}

variable "namespace" {
  type = string
}

variable "efs_csi_version" {
  type = string
}
