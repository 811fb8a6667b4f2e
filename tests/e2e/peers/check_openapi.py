"""Reads an OpenAPI description and pairs of a schema and an answer. Fails unless all are valid."""

import json
import sys

from openapi_schema_validator import OAS30Validator
from openapi_spec_validator import validate

description, answers = json.load(sys.stdin)
validate(description)
for schema, answer in answers:
    OAS30Validator(schema | {"components": description["components"]}).validate(answer)
