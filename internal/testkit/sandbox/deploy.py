"""Deploys template.yaml on moto as far as moto can, and prints what the sandbox runs in its place.

Usage: deploy.py CHECKOUT STACK WEBHOOK_URL PARAMETERS_AS_JSON, with AWS_* pointing at moto.
"""

import json
import re
import sys
from typing import Any

import boto3
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse

Json = Any
ACCOUNT = "123456789012"
ON_MOTO = ("AWS::DynamoDB::Table", "AWS::SQS::Queue")


class Stack:
    """A translated template, and the value of each Ref and GetAtt that is known so far."""

    def __init__(self, path: str, name: str, parameters: dict[str, str], account: str = ACCOUNT) -> None:
        with open(path, encoding="utf-8") as file:
            source = yaml_parse(file.read())
        for resource in source["Resources"].values():
            if resource["Type"] == "AWS::Serverless::Function":
                resource["Properties"]["CodeUri"] = "s3://sandbox/bootstrap.zip"
        self.template: Json = Translator({}, Parser()).translate(source, {})
        self.name = name
        self.values: dict[str, Json] = {
            "AWS::StackName": name,
            "AWS::AccountId": account,
            "AWS::Region": boto3.Session().region_name,
            "AWS::Partition": "aws",
            "AWS::NoValue": None,
        }
        for key, spec in self.template["Parameters"].items():
            value = str(parameters.pop(key) if key in parameters else spec["Default"])
            self.values[key] = value.split(",") if spec["Type"] == "CommaDelimitedList" else value
        if parameters:
            sys.exit(f"the template has no parameter {', '.join(parameters)}")

    def resources(self, *types: str) -> dict[str, Json]:
        return {key: r for key, r in self.template["Resources"].items() if r["Type"] in types}

    def holds(self, condition: str) -> bool:
        return bool(self.resolve(self.template["Conditions"][condition]))

    def resolve(self, node: Json) -> Json:
        """Evaluates intrinsic functions. A Ref or GetAtt that is not known yet is left for moto."""
        match node:
            case {"Ref": name}:
                return self.values.get(name, node)
            case {"Fn::GetAtt": parts}:
                return self.values.get(".".join(parts), node)
            case {"Fn::Sub": str(text)}:
                return re.sub(r"\$\{(.+?)\}", lambda found: self.values[found[1]], text)
            case {"Fn::If": [condition, yes, no]}:
                return self.resolve(yes if self.holds(condition) else no)
            case {"Fn::Join": [separator, parts]}:
                return separator.join(self.resolve(parts))
            case {"Fn::Equals": [left, right]}:
                return self.resolve(left) == self.resolve(right)
            case {"Fn::Not": [operand]}:
                return not self.resolve(operand)
            case dict():
                return {key: value for key, item in node.items() if (value := self.resolve(item)) is not None}
            case list():
                return [value for item in node if (value := self.resolve(item)) is not None]
        return node


def stand_in(stack: Stack, webhook_url: str) -> None:
    """Creates or names what moto's CloudFormation cannot."""
    secrets = boto3.client("secretsmanager")
    for key, resource in stack.resources("AWS::SecretsManager::Secret").items():
        value = secrets.get_random_password(**resource["Properties"]["GenerateSecretString"])["RandomPassword"]
        stack.values[key] = secrets.create_secret(Name=key, SecretString=value)["ARN"]
    for key in stack.resources("AWS::Lambda::Url"):
        stack.values[f"{key}.FunctionUrl"] = webhook_url + "/"
    for key in stack.resources("AWS::IAM::Role"):
        stack.values[f"{key}.Arn"] = f"arn:aws:iam::{ACCOUNT}:role/{key}"
    for key in stack.resources("AWS::IAM::ManagedPolicy"):
        stack.values[key] = f"arn:aws:iam::{ACCOUNT}:policy/{key}"
    for key in stack.resources("AWS::Logs::LogGroup"):
        stack.values[f"{key}.Arn"] = f"arn:aws:logs:{stack.values['AWS::Region']}:{ACCOUNT}:log-group:{key}:*"


def deploy(stack: Stack) -> None:
    resources = {
        key: {"Type": r["Type"], "Properties": stack.resolve(r["Properties"])}
        for key, r in stack.resources(*ON_MOTO).items()
    }
    outputs = {
        key: {"Value": stack.resolve(output["Value"])}
        for key, output in stack.template["Outputs"].items()
        if "Condition" not in output or stack.holds(output["Condition"])
    }
    for key in resources:
        outputs[f"Ref{key}"] = {"Value": {"Ref": key}}
        outputs[f"Arn{key}"] = {"Value": {"Fn::GetAtt": [key, "Arn"]}}
    client = boto3.client("cloudformation")
    body = json.dumps({"Resources": resources, "Outputs": outputs})
    stack.values["AWS::StackId"] = client.create_stack(StackName=stack.name, TemplateBody=body)["StackId"]
    made = {o["OutputKey"]: o["OutputValue"] for o in client.describe_stacks(StackName=stack.name)["Stacks"][0]["Outputs"]}
    for key in resources:
        stack.values[key], stack.values[f"{key}.Arn"] = made[f"Ref{key}"], made[f"Arn{key}"]


def statements(document: Json) -> list[Json]:
    def listed(value: Json) -> list[Json]:
        return value if isinstance(value, list) else [value]

    return [
        {
            "Effect": s["Effect"],
            "Actions": listed(s["Action"]),
            "Resources": listed(s["Resource"]),
            "Conditions": [
                {"Operator": operator, "Key": key, "Values": listed(values)}
                for operator, tests in s.get("Condition", {}).items()
                for key, values in tests.items()
            ],
        }
        for s in document["Statement"]
    ]


def role_statements(stack: Stack, role: Json) -> list[Json]:
    return [s for policy in stack.resolve(role["Policies"]) for s in statements(policy["PolicyDocument"])]


def other_role(checkout: str, stack: Stack, arn: str) -> Json:
    """Reads other-account-role.yaml as if it were deployed in the role's account, for this stack."""
    parameters = {"ReconcileRoleArn": stack.values["ReconcileRole.Arn"], "CanarysyncStackName": stack.name}
    other = Stack(f"{checkout}/deploy/other-account-role.yaml", "canarysync-role", parameters, arn.split(":")[4])
    role = other.template["Resources"]["Role"]["Properties"]
    trust = other.resolve(role["AssumeRolePolicyDocument"]["Statement"])
    trusted = [s["Principal"]["AWS"] for s in trust if (s["Effect"], s["Action"]) == ("Allow", "sts:AssumeRole")]
    return {"ARN": arn, "Trusted": trusted, "Policy": role_statements(other, role)}


def describe(checkout: str, stack: Stack) -> Json:
    resources = stack.template["Resources"]
    functions: dict[str, Json] = {}
    policies = {
        caller: statements(stack.resolve(resources[key]["Properties"]["PolicyDocument"]))
        for caller, key in {"operator": "OperatorPolicy", "reader": "ReadOnlyPolicy"}.items()
    }
    for key, resource in stack.resources("AWS::Lambda::Function").items():
        name, properties = key.removesuffix("Function").lower(), resource["Properties"]
        functions[name] = {
            "Timeout": properties["Timeout"],
            "MemorySize": properties["MemorySize"],
            "RoleARN": stack.resolve(properties["Role"]),
            "Environment": stack.resolve(properties["Environment"]["Variables"]),
        }
        policies[name] = role_statements(stack, resources[properties["Role"]["Fn::GetAtt"][0]]["Properties"])
    mappings = [
        {
            "Function": p["FunctionName"]["Ref"].removesuffix("Function").lower(),
            "QueueURL": stack.values[p["EventSourceArn"]["Fn::GetAtt"][0]],
            "QueueARN": stack.resolve(p["EventSourceArn"]),
            "BatchSize": p["BatchSize"],
            "ReportsFailures": "ReportBatchItemFailures" in p.get("FunctionResponseTypes", []),
        }
        for p in (r["Properties"] for r in stack.resources("AWS::Lambda::EventSourceMapping").values())
    ]
    return {
        "StackID": stack.values["AWS::StackId"],
        "Functions": functions,
        "Policies": policies,
        "Mappings": mappings,
        "OtherRoles": [other_role(checkout, stack, arn) for arn in stack.values["AssumableRoleArns"] if arn],
    }


def main() -> None:
    checkout, name, webhook_url, parameters = sys.argv[1:]
    stack = Stack(f"{checkout}/template.yaml", name, json.loads(parameters))
    stand_in(stack, webhook_url)
    deploy(stack)
    json.dump(describe(checkout, stack), sys.stdout)


if __name__ == "__main__":
    main()
