"""The IOOS compliance checker."""

import json

from compliance_checker.runner import CheckSuite, ComplianceChecker


def faults(path, checker, levels=("high", "medium")):
    """What the IOOS checker says of a file. It calls `high` errors and `medium` warnings."""
    CheckSuite.load_all_available_checkers()
    report = path.with_suffix(".json")
    _, crashed = ComplianceChecker.run_checker(
        str(path), [checker], 0, "normal", output_filename=str(report), output_format="json"
    )
    assert not crashed
    results = json.loads(report.read_text())[checker]
    return [text for level in levels for r in results[f"{level}_priorities"] for text in r["msgs"]]
