listener_arn           = "arn:aws:elasticloadbalancing:us-west-2:111122223333:listener/app/public/50dc6c495c0c9188/f2f7dc8efc522ab2"
blue_target_group_arn  = "arn:aws:elasticloadbalancing:us-west-2:111122223333:targetgroup/web-blue/73e2d6bc24d8a067"
vpc_id                 = "vpc-0a1b2c3d"
listener_rule_priority = 10
health_check_path      = "/ready"
