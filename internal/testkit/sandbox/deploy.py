"""Deploys template.yaml on moto as far as moto can, and prints what the sandbox runs in its place.

Usage: deploy.py CHECKOUT STACK PARAMETERS_AS_JSON [WEBHOOK_URL], with AWS_* pointing at moto.
Without WEBHOOK_URL it deploys nothing, and prints the resources that CloudFormation would create.
"""

import json
import math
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
        region = boto3.Session().region_name
        self.values: dict[str, Json] = {
            "AWS::StackName": name,
            "AWS::AccountId": account,
            "AWS::Region": region,
            "AWS::Partition": boto3.Session().get_partition_for_region(region),
            "AWS::NoValue": None,
        }
        specs = self.template["Parameters"]
        if unknown := parameters.keys() - specs.keys():
            sys.exit(f"the template has no parameter {', '.join(sorted(unknown))}")
        self.parameters = {key: str(parameters[key] if key in parameters else spec["Default"]) for key, spec in specs.items()}
        for key, text in self.parameters.items():
            self.values[key] = parameter_value(key, specs[key], text)
        self.check_rules()

    def check_rules(self) -> None:
        for rule in self.template.get("Rules", {}).values():
            for assertion in rule["Assertions"] if self.resolve(rule.get("RuleCondition", True)) else []:
                if not self.resolve(assertion["Assert"]):
                    sys.exit(assertion["AssertDescription"])

    def section(self, name: str) -> dict[str, Json]:
        """Returns the resources or outputs whose condition holds."""
        return {key: item for key, item in self.template[name].items() if "Condition" not in item or self.holds(item["Condition"])}

    def resources(self, *types: str) -> dict[str, Json]:
        return {key: r for key, r in self.section("Resources").items() if r["Type"] in types}

    def holds(self, condition: str) -> bool:
        return bool(self.resolve(self.template["Conditions"][condition]))

    def lookup(self, name: str, unknown: Json) -> Json:
        resource = name.split(".")[0]
        if resource in self.template["Resources"] and resource not in self.section("Resources"):
            sys.exit(f"the template refers to {resource}, which a condition leaves out")
        return self.values.get(name, unknown)

    def resolve(self, node: Json) -> Json:
        """Evaluates intrinsic functions. A Ref or GetAtt that is not known yet is left for moto."""
        match node:
            case {"Ref": name}:
                return self.lookup(name, node)
            case {"Fn::GetAtt": parts}:
                return self.lookup(".".join(parts), node)
            case {"Fn::Sub": str(text)}:
                return self.resolve({"Fn::Sub": [text, {}]})
            case {"Fn::Sub": [text, variables]}:
                given = self.resolve(variables)
                return re.sub(r"\$\{(.+?)\}", lambda found: given.get(found[1], self.lookup(found[1], found[0])), text)
            case {"Fn::If": [condition, yes, no]}:
                return self.resolve(yes if self.holds(condition) else no)
            case {"Fn::Join": [separator, parts]}:
                return separator.join(self.resolve(parts))
            case {"Fn::Equals": [left, right]}:
                return self.resolve(left) == self.resolve(right)
            case {"Fn::Not": [operand]}:
                return not self.resolve(operand)
            case {"Fn::Or": operands}:
                return any(self.resolve(operands))
            case {"Fn::Contains": [items, item]}:
                return self.resolve(item) in self.resolve(items)
            case {"Fn::EachMemberEquals": [items, item]}:
                return all(member == self.resolve(item) for member in self.resolve(items))
            case {"Condition": str(condition)}:
                return self.holds(condition)
            case dict():
                return {key: value for key, item in node.items() if (value := self.resolve(item)) is not None}
            case list():
                return [value for item in node if (value := self.resolve(item)) is not None]
        return node


def parameter_value(key: str, spec: Json, text: str) -> Json:
    """Refuses what CloudFormation would. A list's constraints hold for each of its members."""
    is_list = spec["Type"] == "CommaDelimitedList"
    members = [member.strip() for member in text.split(",")] if is_list else [text]
    for member in members:
        if broken := broken_constraint(spec, member):
            sys.exit(f"Parameter {key} failed to satisfy constraint: {spec.get('ConstraintDescription', broken)}")
    return members if is_list else text


def broken_constraint(spec: Json, value: str) -> str | None:
    if "AllowedPattern" in spec and not re.fullmatch(spec["AllowedPattern"], value):
        return f"must match pattern {spec['AllowedPattern']}"
    if "AllowedValues" in spec and value not in map(str, spec["AllowedValues"]):
        return f"must be one of {spec['AllowedValues']}"
    if spec["Type"] != "Number":
        return None
    low, high = spec.get("MinValue", -math.inf), spec.get("MaxValue", math.inf)
    if not re.fullmatch(r"-?\d+(\.\d+)?", value) or not low <= float(value) <= high:
        return f"must be a number from {low} to {high}"
    return None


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
    outputs = {key: {"Value": stack.resolve(output["Value"])} for key, output in stack.section("Outputs").items()}
    for key in resources:
        outputs[f"Ref{key}"] = {"Value": {"Ref": key}}
        outputs[f"Arn{key}"] = {"Value": {"Fn::GetAtt": [key, "Arn"]}}
    client = boto3.client("cloudformation")
    body = json.dumps({"Parameters": {key: {"Type": "String"} for key in stack.parameters}, "Resources": resources, "Outputs": outputs})
    given = [{"ParameterKey": key, "ParameterValue": value} for key, value in stack.parameters.items()]
    stack.values["AWS::StackId"] = client.create_stack(StackName=stack.name, TemplateBody=body, Parameters=given)["StackId"]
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
        "OtherRoles": [other_role(checkout, stack, arn) for arn in stack.values["AssumableRoleArns"] if arn and "*" not in arn],
    }


def translate(stack: Stack) -> Json:
    return {
        "Resources": {key: {"Type": r["Type"], "Properties": stack.resolve(r["Properties"])} for key, r in stack.section("Resources").items()},
        "Outputs": {key: stack.resolve(output["Value"]) for key, output in stack.section("Outputs").items()},
    }


def main() -> None:
    checkout, name, parameters, *webhook_url = sys.argv[1:]
    stack = Stack(f"{checkout}/template.yaml", name, json.loads(parameters))
    if not webhook_url:
        json.dump(translate(stack), sys.stdout)
        return
    stand_in(stack, webhook_url[0])
    deploy(stack)
    json.dump(describe(checkout, stack), sys.stdout)


if __name__ == "__main__":
    main()
