"""explain's requests, applied to real services beside xz"""
from ..advice import for_each_service, sweep_requests


def run(node, options):
    for_each_service(node, options, sweep_requests)
