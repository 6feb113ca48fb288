"""110 pods that each work for 40 us every 4 ms, on all CPUs"""
from ..loads import Pulses
from ..scenes import MANY_PODS, Steady
from ..turns import print_result, take_turns


def run(node, options):
    scene = Steady(Pulses(node, 110, node.cpus, work=40e-6, period=0.004), MANY_PODS)
    print_result(scene, *take_turns(node, options, scene))
