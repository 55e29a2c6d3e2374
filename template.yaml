AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: canarysync keeps load balancers in step with Consul and shifts canary traffic.

Parameters:
  ConsulAddress:
    Type: String
    Description: Consul's HTTP API as the reconcile function reaches it, such as https://consul.example.com:8501
    AllowedPattern: ^(https?://)?[^\s@/]+(/\S*)?$
    ConstraintDescription: must be HOST:PORT or an http(s) URL, without a user name
  ConsulTokenSecretArn:
    Type: String
    Default: ""
    Description: Full ARN of the secret that holds the Consul ACL token. Leave empty without ACLs.
    AllowedPattern: ^(arn:[^:]+:secretsmanager:.+-[A-Za-z0-9]{6})?$
    ConstraintDescription: must be a secret's full ARN, not the token itself
  ConsulTlsSecretArn:
    Type: String
    Default: ""
    Description: Full ARN of a JSON secret with any of ca_pem, cert_pem, key_pem and server_name.
    AllowedPattern: ^(arn:[^:]+:secretsmanager:.+-[A-Za-z0-9]{6})?$
    ConstraintDescription: must be a secret's full ARN
  SubnetIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Private subnets from which reconcile reaches Consul. Leave empty to run outside a VPC.
    AllowedPattern: ^\s*(subnet-[0-9a-f]+)?\s*$
    ConstraintDescription: must be subnet IDs such as subnet-0a1b2c3d, separated by commas
  SecurityGroupIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Security groups for reconcile. Needed with SubnetIds.
    AllowedPattern: ^\s*(sg-[0-9a-f]+)?\s*$
    ConstraintDescription: must be security group IDs such as sg-0a1b2c3d, separated by commas
  SecretPrefix:
    Type: String
    Default: canarysync/
    Description: Routes may use the secrets whose names start with this. Empty allows none.
    AllowedPattern: ^[A-Za-z0-9/_+=.@*?-]*$
    ConstraintDescription: must be the start of a secret's name, such as canarysync/, and not an ARN
  NotifyTopicArns:
    Type: CommaDelimitedList
    Default: ""
    Description: SNS topics that routes may notify.
    AllowedPattern: ^\s*(\*|arn:[^:]+:sns:\S+)?\s*$
    ConstraintDescription: must be the ARNs of SNS topics, separated by commas
  AssumableRoleArns:
    Type: CommaDelimitedList
    Default: ""
    Description: Roles that routes may name in role_arn, for load balancers in other accounts.
    AllowedPattern: ^\s*(\*|arn:[^:]+:iam::\S+)?\s*$
    ConstraintDescription: must be the ARNs of IAM roles, separated by commas
  EnableAzureSignIn:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Let reconcile ask STS for the identity token that Azure trusts.
  InboxSourceArns:
    Type: CommaDelimitedList
    Default: ""
    Description: SNS topics and EventBridge rules that may send commands to the inbox.
    AllowedPattern: ^\s*(arn:[^:]+:(sns|events):\S+)?\s*$
    ConstraintDescription: must be the ARNs of SNS topics or EventBridge rules, separated by commas
  EventBusName:
    Type: String
    Default: default
    Description: The EventBridge bus that receives release and failover events.
    AllowedPattern: ^[A-Za-z0-9._-]+$
    ConstraintDescription: must be the name of a bus in this account and region, and not its ARN
  DescribeRate:
    Type: Number
    Default: 5
    MinValue: 1
    Description: The stack's budget of load balancer API calls, in calls a second. Aborts and failovers go first.
  ReconcileConcurrency:
    Type: Number
    Default: 50
    MinValue: 2
    MaxValue: 1000
    Description: The most invocations of reconcile at one time. Further wakes wait in the queue.
  ReserveConcurrency:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Reserve ReconcileConcurrency and 7 more, so that no other function can have this stack throttled.
  EnableWebhook:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false", force]
    Description: >-
      Create the webhook, which is a public function URL. Choose false where the region has none or the
      organization forbids them. force skips the check of the region.
  WebhookConcurrency:
    Type: Number
    Default: 0
    MinValue: 0
    Description: Reserved concurrency of the public webhook, which also caps it. 0 reserves none.
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]
    Description: Days that the functions' logs are kept.
  UseFipsEndpoints:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Have the functions call AWS at its FIPS endpoints.
  EnableTracing:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Trace invocations with X-Ray.
  EnableDashboard:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Create a CloudWatch dashboard.
  EnableAlarms:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Create alarms for stuck routes, dead letters and a silent schedule.
  AlarmTopicArn:
    Type: String
    Default: ""
    Description: An SNS topic that the alarms notify.
    AllowedPattern: ^(arn:\S+)?$
    ConstraintDescription: must be the ARN of an SNS topic, and not its name

Rules:
  SubnetsNeedSecurityGroups:
    RuleCondition: !Not [!EachMemberEquals [!Ref SubnetIds, ""]]
    Assertions:
      - Assert: !Not [!EachMemberEquals [!Ref SecurityGroupIds, ""]]
        AssertDescription: SubnetIds needs SecurityGroupIds too. Give both, or neither to run outside a VPC.
  WebhookNeedsFunctionUrls:
    RuleCondition: !Equals [!Ref EnableWebhook, "true"]
    Assertions:
      - Assert: !Not
          - !Contains
            - [ap-east-2, ap-south-2, ap-southeast-4, ap-southeast-5, ap-southeast-6, ap-southeast-7, ca-west-1, cn-northwest-1,
              eu-central-2, eu-south-2, il-central-1, me-central-1, mx-central-1, us-gov-east-1, us-gov-west-1]
            - !Ref AWS::Region
        AssertDescription: >-
          This region has no Lambda function URLs, which the webhook needs. Deploy with EnableWebhook=false,
          and the schedule keeps routes in step. If the region has gained them, use EnableWebhook=force.

Conditions:
  InVpc: !Not [!Equals [!Join ["", !Ref SubnetIds], ""]]
  HasConsulToken: !Not [!Equals [!Ref ConsulTokenSecretArn, ""]]
  HasConsulTls: !Not [!Equals [!Ref ConsulTlsSecretArn, ""]]
  HasSecretPrefix: !Not [!Equals [!Ref SecretPrefix, ""]]
  HasNotifyTopics: !Not [!Equals [!Join ["", !Ref NotifyTopicArns], ""]]
  HasAssumableRoles: !Not [!Equals [!Join ["", !Ref AssumableRoleArns], ""]]
  SignsInToAzure: !Equals [!Ref EnableAzureSignIn, "true"]
  HasInboxSources: !Not [!Equals [!Join ["", !Ref InboxSourceArns], ""]]
  HasWebhook: !Not [!Equals [!Ref EnableWebhook, "false"]]
  ReservesConcurrency: !Equals [!Ref ReserveConcurrency, "true"]
  InGovCloud: !Equals [!Ref AWS::Partition, aws-us-gov]
  InChina: !Equals [!Ref AWS::Partition, aws-cn]
  InEuropeanSovereignCloud: !Equals [!Ref AWS::Partition, aws-eusc]
  # These places have neither Lambda's loop detection nor the setting that turns it off.
  LacksLoopDetection: !Or [!Condition InGovCloud, !Equals [!Ref AWS::Region, mx-central-1], !Equals [!Ref AWS::Region, ap-southeast-6]]
  CapsWebhook: !Not [!Equals [!Ref WebhookConcurrency, "0"]]
  Traced: !Equals [!Ref EnableTracing, "true"]
  HasDashboard: !Equals [!Ref EnableDashboard, "true"]
  HasAlarms: !Equals [!Ref EnableAlarms, "true"]
  HasAlarmTopic: !Not [!Equals [!Ref AlarmTopicArn, ""]]

# Each function's Metadata has sam copy only functions/, and find the Makefile and run it in the checkout
# itself. By default it would copy the whole checkout for each of them, test tools included.
Globals:
  Function:
    Runtime: provided.al2023
    Architectures: [arm64]
    Handler: bootstrap
    MemorySize: 128
    Tracing: !If [Traced, Active, PassThrough]
    Environment:
      Variables:
        AWS_USE_FIPS_ENDPOINT: !Ref UseFipsEndpoints
        CANARYSYNC_STACK: !Ref AWS::StackName
        CANARYSYNC_TABLE: !Ref Table
        CANARYSYNC_WORK_QUEUE_URL: !Ref WorkQueue
        CANARYSYNC_INBOX_QUEUE_URL: !Ref InboxQueue

Resources:
  # Records and queues

  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}

  WorkQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-work.fifo
      FifoQueue: true
      SqsManagedSseEnabled: true
      # Just above reconcile's timeout: a pass that dies holds up its route for this long, and a
      # failed notification is retried after it.
      VisibilityTimeout: 90
      RedrivePolicy: {deadLetterTargetArn: !GetAtt WorkDeadLetterQueue.Arn, maxReceiveCount: 10}

  WorkDeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-work-dead.fifo
      FifoQueue: true
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  InboxQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-inbox
      SqsManagedSseEnabled: true
      VisibilityTimeout: 30
      # The command function itself sets aside what can never work. The rest, an abort above all, outlasts 8 hours of failures.
      RedrivePolicy: {deadLetterTargetArn: !GetAtt InboxDeadLetterQueue.Arn, maxReceiveCount: 1000}

  InboxDeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-inbox-dead
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  InboxQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Condition: HasInboxSources
    Properties:
      Queues: [!Ref InboxQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: [events.amazonaws.com, sns.amazonaws.com]}
            Action: sqs:SendMessage
            Resource: !GetAtt InboxQueue.Arn
            Condition:
              ArnEquals: {aws:SourceArn: !Ref InboxSourceArns}

  # webhook

  WebhookSecret:
    Type: AWS::SecretsManager::Secret
    Condition: HasWebhook
    Properties:
      Description: !Sub The bearer token of the ${AWS::StackName} webhook
      GenerateSecretString: {PasswordLength: 48, ExcludePunctuation: true}

  WebhookFunction:
    Type: AWS::Serverless::Function
    Condition: HasWebhook
    Metadata: {BuildMethod: makefile, ProjectRootDirectory: functions, ContextPath: ., WorkingDirectory: .}
    Properties:
      Description: Wakes a route when Consul reports a change
      CodeUri: .
      Role: !GetAtt WebhookRole.Arn
      LoggingConfig: {LogGroup: !Ref WebhookLogGroup}
      Timeout: 10
      ReservedConcurrentExecutions: !If [CapsWebhook, !Ref WebhookConcurrency, !Ref AWS::NoValue]
      # A Consul watch cannot sign requests, so the function checks a bearer token itself.
      FunctionUrlConfig: {AuthType: NONE}
      Environment:
        Variables:
          CANARYSYNC_WEBHOOK_SECRET: !Ref WebhookSecret

  WebhookLogGroup:
    Type: AWS::Logs::LogGroup
    Condition: HasWebhook
    Properties:
      LogGroupName: !Sub /canarysync/${AWS::StackName}/webhook
      RetentionInDays: !Ref LogRetentionDays

  WebhookRole:
    Type: AWS::IAM::Role
    Condition: HasWebhook
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      ManagedPolicyArns:
        - !If [Traced, !Sub "arn:${AWS::Partition}:iam::aws:policy/AWSXRayDaemonWriteAccess", !Ref AWS::NoValue]
      Policies:
        - PolicyName: webhook
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt WebhookLogGroup.Arn
              - Effect: Allow
                Action: dynamodb:GetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals: {dynamodb:LeadingKeys: [intent]}
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals: {dynamodb:LeadingKeys: [seen]}
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt WorkQueue.Arn, !GetAtt InboxQueue.Arn]
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Ref WebhookSecret

  # schedule

  ScheduleFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ProjectRootDirectory: functions, ContextPath: ., WorkingDirectory: .}
    Properties:
      Description: Wakes the routes that are due, every minute
      CodeUri: .
      Role: !GetAtt ScheduleRole.Arn
      LoggingConfig: {LogGroup: !Ref ScheduleLogGroup}
      Timeout: 50
      MemorySize: 256
      ReservedConcurrentExecutions: !If [ReservesConcurrency, 2, !Ref AWS::NoValue]
      # The next minute's sweep is the retry.
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Environment:
        Variables:
          CANARYSYNC_DESCRIBE_RATE: !Ref DescribeRate
      Events:
        EveryMinute:
          Type: ScheduleV2
          Properties:
            ScheduleExpression: rate(1 minute)
            # SAM's own name for it is the same in every stack, so a second stack would fail.
            OmitName: true

  ScheduleLogGroup:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /canarysync/${AWS::StackName}/schedule
      RetentionInDays: !Ref LogRetentionDays

  ScheduleRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      ManagedPolicyArns:
        - !If [Traced, !Sub "arn:${AWS::Partition}:iam::aws:policy/AWSXRayDaemonWriteAccess", !Ref AWS::NoValue]
      Policies:
        - PolicyName: schedule
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ScheduleLogGroup.Arn
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals: {dynamodb:LeadingKeys: [intent, state]}
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals: {dynamodb:LeadingKeys: [budget]}
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt WorkQueue.Arn, !GetAtt InboxQueue.Arn]

  # command

  CommandFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ProjectRootDirectory: functions, ContextPath: ., WorkingDirectory: .}
    Properties:
      Description: Records commands from the inbox and wakes their routes
      CodeUri: .
      Role: !GetAtt CommandRole.Arn
      LoggingConfig: {LogGroup: !Ref CommandLogGroup}
      Timeout: 20
      ReservedConcurrentExecutions: !If [ReservesConcurrency, 5, !Ref AWS::NoValue]
      # Follow-ups go from reconcile through the inbox and back, and canarysync bounds their chains.
      # Lambda counts by the batch, so it would take other routes' wakes for a loop and drop them.
      RecursiveLoop: !If [LacksLoopDetection, !Ref AWS::NoValue, Allow]
      Environment:
        Variables:
          CANARYSYNC_INBOX_DEAD_LETTER_URL: !Ref InboxDeadLetterQueue
      Events:
        Inbox:
          Type: SQS
          Properties:
            Queue: !GetAtt InboxQueue.Arn
            BatchSize: 10
            ScalingConfig: {MaximumConcurrency: 5}
            FunctionResponseTypes: [ReportBatchItemFailures]

  CommandLogGroup:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /canarysync/${AWS::StackName}/command
      RetentionInDays: !Ref LogRetentionDays

  CommandRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      ManagedPolicyArns:
        - !If [Traced, !Sub "arn:${AWS::Partition}:iam::aws:policy/AWSXRayDaemonWriteAccess", !Ref AWS::NoValue]
      Policies:
        - PolicyName: command
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt CommandLogGroup.Arn
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt InboxQueue.Arn
              - Effect: Allow
                Action: dynamodb:GetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals: {dynamodb:LeadingKeys: [intent, state, fleet]}
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals: {dynamodb:LeadingKeys: [intent]}
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt WorkQueue.Arn, !GetAtt InboxDeadLetterQueue.Arn]

  # reconcile

  ReconcileFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ProjectRootDirectory: functions, ContextPath: ., WorkingDirectory: .}
    Properties:
      Description: Reads Consul and writes to the load balancers
      CodeUri: .
      Role: !GetAtt ReconcileRole.Arn
      LoggingConfig: {LogGroup: !Ref ReconcileLogGroup}
      Timeout: 60
      # Lambda gives processor time in proportion to memory.
      MemorySize: 512
      ReservedConcurrentExecutions: !If [ReservesConcurrency, !Ref ReconcileConcurrency, !Ref AWS::NoValue]
      # See CommandFunction.
      RecursiveLoop: !If [LacksLoopDetection, !Ref AWS::NoValue, Allow]
      VpcConfig: !If
        - InVpc
        - {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}
        - !Ref AWS::NoValue
      Environment:
        Variables:
          CONSUL_HTTP_ADDR: !Ref ConsulAddress
          CANARYSYNC_CONSUL_TOKEN_SECRET: !Ref ConsulTokenSecretArn
          CANARYSYNC_CONSUL_TLS_SECRET: !Ref ConsulTlsSecretArn
          CANARYSYNC_EVENT_BUS: !Ref EventBusName
          CANARYSYNC_DESCRIBE_RATE: !Ref DescribeRate
      Events:
        Work:
          Type: SQS
          Properties:
            Queue: !GetAtt WorkQueue.Arn
            BatchSize: 1
            # A wake over this cap waits its turn. A throttled one would hold up its route for the
            # queue's whole visibility timeout.
            ScalingConfig: {MaximumConcurrency: !Ref ReconcileConcurrency}
            FunctionResponseTypes: [ReportBatchItemFailures]

  ReconcileLogGroup:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /canarysync/${AWS::StackName}/reconcile
      RetentionInDays: !Ref LogRetentionDays

  ReconcileRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      ManagedPolicyArns:
        - !If [Traced, !Sub "arn:${AWS::Partition}:iam::aws:policy/AWSXRayDaemonWriteAccess", !Ref AWS::NoValue]
        - !If [InVpc, !Sub "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaENIManagementAccess", !Ref AWS::NoValue]
      Policies:
        - PolicyName: reconcile
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ReconcileLogGroup.Arn
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt WorkQueue.Arn
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:DeleteItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals: {dynamodb:LeadingKeys: [intent, state]}
              - Effect: Allow
                Action: dynamodb:GetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals: {dynamodb:LeadingKeys: [fleet, budget]}
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike: {dynamodb:LeadingKeys: [state, probe, budget, "history#*"]}
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt WorkQueue.Arn, !GetAtt InboxQueue.Arn]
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
                  StringEquals: {"aws:RequestTag/canarysync:stack": !Ref AWS::StackName}
              - Sid: TakeOverWhatNoStackHolds
                Effect: Allow
                Action: elasticloadbalancing:AddTags
                Resource: !Sub "arn:${AWS::Partition}:elasticloadbalancing:*:${AWS::AccountId}:*"
                Condition:
                  StringEquals: {"aws:RequestTag/canarysync:stack": !Ref AWS::StackName}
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
                  StringEquals: {"aws:ResourceTag/canarysync:stack": !Ref AWS::StackName}
              - Sid: TagSharedLoadBalancers
                Effect: Allow
                Action: [elasticloadbalancing:AddTags, elasticloadbalancing:RemoveTags]
                Resource: !Sub "arn:${AWS::Partition}:elasticloadbalancing:*:${AWS::AccountId}:loadbalancer/*"
                Condition:
                  StringEqualsIfExists: {"aws:ResourceTag/canarysync:stack": !Ref AWS::StackName}
              - Effect: Allow
                Action: [cloudwatch:DescribeAlarms, cloudwatch:GetMetricData]
                Resource: "*"
              - Effect: Allow
                Action: aps:QueryMetrics
                Resource: !Sub arn:${AWS::Partition}:aps:*:${AWS::AccountId}:workspace/*
              - Effect: Allow
                Action: events:PutEvents
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/${EventBusName}
              - !If
                - HasConsulToken
                - {Effect: Allow, Action: secretsmanager:GetSecretValue, Resource: !Ref ConsulTokenSecretArn}
                - !Ref AWS::NoValue
              - !If
                - HasConsulTls
                - {Effect: Allow, Action: secretsmanager:GetSecretValue, Resource: !Ref ConsulTlsSecretArn}
                - !Ref AWS::NoValue
              - !If
                - HasSecretPrefix
                - Effect: Allow
                  Action: secretsmanager:GetSecretValue
                  Resource: !Sub arn:${AWS::Partition}:secretsmanager:*:${AWS::AccountId}:secret:${SecretPrefix}*
                - !Ref AWS::NoValue
              - !If
                - HasNotifyTopics
                - {Effect: Allow, Action: sns:Publish, Resource: !Ref NotifyTopicArns}
                - !Ref AWS::NoValue
              - !If
                - HasAssumableRoles
                - {Effect: Allow, Action: sts:AssumeRole, Resource: !Ref AssumableRoleArns}
                - !Ref AWS::NoValue
              - !If
                - SignsInToAzure
                - Effect: Allow
                  Action: sts:GetWebIdentityToken
                  Resource: "*"
                  Condition:
                    ForAllValues:StringEquals: {sts:IdentityTokenAudience: [api://AzureADTokenExchange]}
                - !Ref AWS::NoValue

  # Operating it

  OperatorPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Lets a person or a pipeline use the canarysync CLI on this stack
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Ref AWS::StackId
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query]
            Resource: !GetAtt Table.Arn
          - Effect: Allow
            Action: [dynamodb:PutItem, dynamodb:DeleteItem]
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringEquals: {dynamodb:LeadingKeys: [intent, fleet]}
          - Effect: Allow
            Action: sqs:SendMessage
            Resource: [!GetAtt WorkQueue.Arn]
          - Effect: Allow
            Action: sqs:GetQueueAttributes
            Resource: [!GetAtt WorkQueue.Arn, !GetAtt InboxQueue.Arn, !GetAtt WorkDeadLetterQueue.Arn, !GetAtt InboxDeadLetterQueue.Arn]
          - !If
            - HasWebhook
            - {Effect: Allow, Action: secretsmanager:GetSecretValue, Resource: !Ref WebhookSecret}
            - !Ref AWS::NoValue
          - Effect: Allow
            Action: lambda:GetAccountSettings
            Resource: "*"
          - Effect: Allow
            Action:
              - elasticloadbalancing:DescribeAccountLimits
              - elasticloadbalancing:DescribeListeners
              - elasticloadbalancing:DescribeLoadBalancerAttributes
              - elasticloadbalancing:DescribeLoadBalancers
              - elasticloadbalancing:DescribeRules
              - elasticloadbalancing:DescribeTags
              - elasticloadbalancing:DescribeTargetGroupAttributes
              - elasticloadbalancing:DescribeTargetGroups
              - elasticloadbalancing:DescribeTargetHealth
            Resource: "*"

  ReadOnlyPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Lets a pull-request check or an onlooker run canarysync status, history and plan
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Ref AWS::StackId
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query]
            Resource: !GetAtt Table.Arn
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

  StuckRoutesAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: A route cannot converge. `canarysync status` says which and why.
      Namespace: canarysync
      MetricName: StuckRoutes
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      OKActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  SilentScheduleAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: No sweep has run for five minutes, so releases stand still. Read the schedule function's log.
      Namespace: canarysync
      MetricName: Sweeps
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 5
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      OKActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  WorkDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: A wake or a notification failed ten times. Read the reconcile function's log.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt WorkDeadLetterQueue.QueueName}]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      OKActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  InboxDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: A command was not carried out. Read the command function's log.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt InboxDeadLetterQueue.QueueName}]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      OKActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Condition: HasDashboard
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub
        - |
          {"widgets": [
            {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Routes", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["canarysync", "Routes", "Stack", "${AWS::StackName}"],
              ["canarysync", "SplitRoutes", "Stack", "${AWS::StackName}"],
              ["canarysync", "StuckRoutes", "Stack", "${AWS::StackName}"]]}},
            {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Failovers, rollbacks and failed notifications", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["canarysync", "Failovers", "Stack", "${AWS::StackName}"],
              ["canarysync", "Rollbacks", "Stack", "${AWS::StackName}"],
              ["canarysync", "NotifyFailures", "Stack", "${AWS::StackName}"]]}},
            {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Sweeps and passes", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["canarysync", "Sweeps", "Stack", "${AWS::StackName}"],
              ["canarysync", "Passes", "Stack", "${AWS::StackName}"],
              ["canarysync", "FailedPasses", "Stack", "${AWS::StackName}"]]}},
            {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Milliseconds a pass, 99th percentile", "region": "${AWS::Region}", "stat": "p99", "period": 60, "metrics": [
              ["canarysync", "PassMilliseconds", "Stack", "${AWS::StackName}"]]}},
            {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Load balancer calls", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["canarysync", "Writes", "Stack", "${AWS::StackName}"],
              ["canarysync", "Throttles", "Stack", "${AWS::StackName}"]]}},
            {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Oldest message, in seconds", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${WorkQueue.QueueName}"],
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${InboxQueue.QueueName}"]]}},
            {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Dead letters", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${WorkDeadLetterQueue.QueueName}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${InboxDeadLetterQueue.QueueName}"]]}},
            {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Function errors", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ${WebhookErrors}
              ["AWS/Lambda", "Errors", "FunctionName", "${ScheduleFunction}"],
              ["AWS/Lambda", "Errors", "FunctionName", "${CommandFunction}"],
              ["AWS/Lambda", "Errors", "FunctionName", "${ReconcileFunction}"]]}},
            {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Invocations that Lambda throttled", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["AWS/Lambda", "Throttles", "FunctionName", "${CommandFunction}"],
              ["AWS/Lambda", "Throttles", "FunctionName", "${ReconcileFunction}"]]}}
          ]}
        - WebhookErrors: !If [HasWebhook, !Sub '["AWS/Lambda", "Errors", "FunctionName", "${WebhookFunction}"],', ""]

Outputs:
  TableName:
    Description: Routes, their state and their history
    Value: !Ref Table
  WorkQueueUrl:
    Description: Wakes and notifications, for reconcile
    Value: !Ref WorkQueue
  InboxQueueUrl:
    Description: Send commands here
    Value: !Ref InboxQueue
  InboxQueueArn:
    Description: The inbox as a target of SNS or EventBridge
    Value: !GetAtt InboxQueue.Arn
  WorkDeadLetterQueueUrl:
    Description: Wakes and notifications that kept failing
    Value: !Ref WorkDeadLetterQueue
  InboxDeadLetterQueueUrl:
    Description: Commands that were malformed or kept failing
    Value: !Ref InboxDeadLetterQueue
  WebhookUrl:
    Condition: HasWebhook
    Description: Where Consul watches and the relay post
    Value: !GetAtt WebhookFunctionUrl.FunctionUrl
  WebhookSecretArn:
    Condition: HasWebhook
    Description: The webhook's bearer token
    Value: !Ref WebhookSecret
  ReconcileRoleArn:
    Description: The role that other accounts trust
    Value: !GetAtt ReconcileRole.Arn
  OperatorPolicyArn:
    Description: Attach this to whoever uses the CLI
    Value: !Ref OperatorPolicy
  ReadOnlyPolicyArn:
    Description: Attach this to whoever only runs status, history and plan
    Value: !Ref ReadOnlyPolicy
  DashboardUrl:
    Condition: HasDashboard
    Description: The CloudWatch dashboard
    Value: !Sub
      - https://${Console}/cloudwatch/home?region=${AWS::Region}#dashboards/dashboard/${Dashboard}
      - Console: !If
          - InGovCloud
          - console.amazonaws-us-gov.com
          - !If [InChina, console.amazonaws.cn, !If [InEuropeanSovereignCloud, console.amazonaws-eusc.eu, console.aws.amazon.com]]
