AWSTemplateFormatVersion: "2010-09-09"
Description: >-
  Lets a canarysync stack in another account manage this account's load balancers. Put the RoleArn
  output in that stack's AssumableRoleArns parameter, and in the load balancer's role_arn.

Parameters:
  ReconcileRoleArn:
    Type: String
    Description: The canarysync stack's output of this name.
    AllowedPattern: ^arn:[^:]+:iam::\d{12}:role/.+$
    ConstraintDescription: must be a role's ARN; copy the canarysync stack's ReconcileRoleArn output
  CanarysyncStackName:
    Type: String
    Default: canarysync
    Description: That stack's name, which tags what it may change.

Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {AWS: !Ref ReconcileRoleArn}}
      Policies:
        - PolicyName: load-balancers
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              # AWS cannot narrow these reads to a resource.
              - Effect: Allow
                Action:
                  - elasticloadbalancing:DescribeListeners
                  - elasticloadbalancing:DescribeLoadBalancerAttributes
                  - elasticloadbalancing:DescribeLoadBalancers
                  - elasticloadbalancing:DescribeRules
                  - elasticloadbalancing:DescribeTags
                  - elasticloadbalancing:DescribeTargetGroupAttributes
                  - elasticloadbalancing:DescribeTargetGroups
                  - elasticloadbalancing:DescribeTargetHealth
                Resource: "*"
              # Elastic Load Balancing makes these calls with the writer's rights: those to EC2 to
              # create a group or register a target, and the other to write a rule with a Cognito action.
              - Effect: Allow
                Action: [ec2:DescribeInstances, ec2:DescribeInternetGateways, ec2:DescribeSubnets, ec2:DescribeVpcs]
                Resource: "*"
              - Effect: Allow
                Action: cognito-idp:DescribeUserPoolClient
                Resource: !Sub "arn:${AWS::Partition}:cognito-idp:*:*:userpool/*"
              - Sid: CreateAsOurs
                Effect: Allow
                Action: [elasticloadbalancing:CreateRule, elasticloadbalancing:CreateTargetGroup]
                Resource: !Sub "arn:${AWS::Partition}:elasticloadbalancing:*:${AWS::AccountId}:*"
                Condition:
                  StringEquals: {"aws:RequestTag/canarysync:stack": !Ref CanarysyncStackName}
              - Sid: TakeOverWhatNoStackHolds
                Effect: Allow
                Action: elasticloadbalancing:AddTags
                Resource: !Sub "arn:${AWS::Partition}:elasticloadbalancing:*:${AWS::AccountId}:*"
                Condition:
                  StringEquals: {"aws:RequestTag/canarysync:stack": !Ref CanarysyncStackName}
                  "Null": {"aws:ResourceTag/canarysync:stack": "true"}
              - Sid: ChangeOurs
                Effect: Allow
                Action:
                  - elasticloadbalancing:AddTags
                  - elasticloadbalancing:DeleteRule
                  - elasticloadbalancing:DeleteTargetGroup
                  - elasticloadbalancing:DeregisterTargets
                  - elasticloadbalancing:ModifyListener
                  - elasticloadbalancing:ModifyRule
                  - elasticloadbalancing:ModifyTargetGroup
                  - elasticloadbalancing:ModifyTargetGroupAttributes
                  - elasticloadbalancing:RegisterTargets
                  - elasticloadbalancing:RemoveTags
                  - elasticloadbalancing:SetRulePriorities
                Resource: !Sub "arn:${AWS::Partition}:elasticloadbalancing:*:${AWS::AccountId}:*"
                Condition:
                  StringEquals: {"aws:ResourceTag/canarysync:stack": !Ref CanarysyncStackName}
              - Sid: TagSharedLoadBalancers
                Effect: Allow
                Action: [elasticloadbalancing:AddTags, elasticloadbalancing:RemoveTags]
                Resource: !Sub "arn:${AWS::Partition}:elasticloadbalancing:*:${AWS::AccountId}:loadbalancer/*"
                Condition:
                  StringEqualsIfExists: {"aws:ResourceTag/canarysync:stack": !Ref CanarysyncStackName}
              - Effect: Allow
                Action: [cloudwatch:DescribeAlarms, cloudwatch:GetMetricData]
                Resource: "*"

Outputs:
  RoleArn:
    Description: The role for role_arn
    Value: !GetAtt Role.Arn
