"""pairbench's validator against Debian's python3-jsonschema."""

import json
import random
import subprocess
import unittest

from jsonschema import Draft202012Validator

from cli.toy import ExperimentCase
from support import PROGRAMS, ROOT, load_json

SCALARS = [None, True, False, 0, 1, 1.0, 2.5, -3, "", "a", "é€", "abc"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]


def generate_value(rng, depth=2):
    kind = rng.randrange(4) if depth else 0
    if kind == 2:
        return [generate_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    if kind == 3:
        return {key: generate_value(rng, depth - 1) for key in rng.sample("abc", rng.randrange(3))}
    return rng.choice(SCALARS)


def generate_schema(rng, depth=2):
    if not depth or rng.random() < 0.1:
        return rng.random() < 0.7
    keywords = {
        "type": rng.choice([rng.choice(TYPES), rng.sample(TYPES, 4)]),
        "enum": rng.sample(SCALARS, 6),
        "required": rng.sample("abc", 1),
        "properties": {rng.choice("abc"): generate_schema(rng, depth - 1)},
        "additionalProperties": generate_schema(rng, depth - 1),
        "items": generate_schema(rng, depth - 1),
        "$ref": "#/$defs/small",
    }
    for bound in "minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength":
        keywords[bound] = rng.randrange(3)
    return {"$defs": {"small": {"maximum": 1}}, **dict(rng.sample(list(keywords.items()), 3))}


def validate_cases(cases):
    output = subprocess.check_output(PROGRAMS / "schema_tool", input=json.dumps(cases), text=True)
    return [line == "valid" for line in output.splitlines()]


class Schemas(unittest.TestCase):
    def test_validator_agrees_with_jsonschema_on_random_cases(self):
        rng = random.Random(1)
        cases = [(generate_schema(rng), generate_value(rng)) for _ in range(4000)]
        actual = validate_cases(cases)
        self.assertTrue(1000 < sum(actual) < 3000)
        for (schema, value), valid in zip(cases, actual, strict=True):
            self.assertEqual(valid, Draft202012Validator(schema).is_valid(value), (schema, value))

    def test_unsupported_keywords_and_circular_references_are_rejected(self):
        circular = {"$defs": {"a": {"$ref": "#/$defs/a"}}, "$ref": "#/$defs/a"}
        cases = [({"pattern": "a"}, "a"), ({"$ref": "other.json"}, 1), (circular, 1)]
        self.assertEqual(validate_cases(cases), [False] * 3)


class Shipped(ExperimentCase):
    def test_schemas_and_manifests_are_valid(self):
        self.run_compare("true", "true", pairs=1)
        schemas = self.directory / "out/data/schemas"
        for path in *ROOT.glob("manifests/schemas/*.json"), *schemas.iterdir():
            Draft202012Validator.check_schema(load_json(path))
        validator = Draft202012Validator(load_json(schemas / "manifest.json"))
        errors = {
            p.name: list(validator.iter_errors(load_json(p))) for p in ROOT.glob("manifests/*.json")
        }
        self.assertIn("calibration.json", errors)
        self.assertFalse(any(errors.values()), errors)
        self.assertFalse(validator.is_valid({"name": "x", "variants": {"a": {"command": 1}}}))
