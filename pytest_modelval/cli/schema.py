"""`modelval schema`"""

import argparse
import json

from pytest_modelval.spec.schema import json_schema


def main(options: argparse.Namespace) -> int:
    """Print the JSON Schema of a gate file."""
    print(json.dumps(json_schema(), indent=2))
    return 0
