output "role_arn" {
  value = aws_iam_role.controller.arn
}

output "role_name" {
  value = aws_iam_role.controller.name
}

output "queue_name" {
  value = aws_sqs_queue.interruptions.name
}

output "queue_arn" {
  value = aws_sqs_queue.interruptions.arn
}

output "queue_url" {
  value = aws_sqs_queue.interruptions.url
}
