# What Consul-Terraform-Sync would apply on each change: a group, its attachments and a rule.

terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}

variable "endpoint" { type = string }
variable "vpc_id" { type = string }
variable "listener_arn" { type = string }
variable "blue_group_arn" { type = string }
variable "addresses" { type = set(string) }

provider "aws" {
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_region_validation      = true
  skip_requesting_account_id  = true

  endpoints {
    ec2   = var.endpoint
    elbv2 = var.endpoint
    iam   = var.endpoint
    sts   = var.endpoint
  }
}

resource "aws_lb_target_group" "green" {
  name        = "baseline-green"
  port        = 8080
  protocol    = "HTTP"
  target_type = "ip"
  vpc_id      = var.vpc_id

  health_check {
    path = "/health"
  }
}

resource "aws_lb_target_group_attachment" "green" {
  for_each         = var.addresses
  target_group_arn = aws_lb_target_group.green.arn
  target_id        = each.value
  port             = 8080
}

resource "aws_lb_listener_rule" "canary" {
  listener_arn = var.listener_arn
  priority     = 2

  condition {
    host_header {
      values = ["baseline.example.com"]
    }
  }

  action {
    type = "forward"

    forward {
      target_group {
        arn    = var.blue_group_arn
        weight = 90
      }
      target_group {
        arn    = aws_lb_target_group.green.arn
        weight = 10
      }
    }
  }
}
