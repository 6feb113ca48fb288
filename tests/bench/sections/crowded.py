"""work lost by 250 pods that wake 200 times a second and saturate one CPU"""
from ..loads import Pulses
from ..saturation import WORK, print_work_lost


def run(node, options):
    print_work_lost(node, options, Pulses(node, 250, [node.cpu], WORK, period=0.005))
