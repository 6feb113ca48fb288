"""work lost by 110 pods that wake 1,000 times a second and saturate two CPUs"""
from ..loads import Pulses
from ..saturation import WORK, print_work_lost


def run(node, options):
    node.need_cpus(2)
    print_work_lost(node, options, Pulses(node, 110, [node.home_cpu, node.cpu], WORK, period=0.001))
