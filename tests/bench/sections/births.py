"""increase() for a culprit of 2 s, on Prometheus and VictoriaMetrics at 15 s and 60 s"""
from harness import checks
from harness.births import check_births


def run(node, options):
    try:
        check_births(node, (15, 60))
    finally:
        print("\n".join(checks.figures))
