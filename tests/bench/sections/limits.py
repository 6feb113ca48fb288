"""explain's limits, applied to real services under open-loop load"""
from ..advice import for_each_service, sweep_limits


def run(node, options):
    for_each_service(node, options, sweep_limits)
