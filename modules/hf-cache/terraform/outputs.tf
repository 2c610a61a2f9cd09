output "hf_cache_bucket" {
  value = aws_s3_bucket.models.bucket
}

output "role_arn" {
  value = aws_iam_role.mount.arn
}
