"""the ping-pong beside 30 throttled pods that wait on its CPU"""
from statistics import median

from ..loads import Throttled
from ..report import print_target
from ..scenes import PingPong
from ..tools import OURS
from ..turns import Scene, print_result, take_turns

PODS = 30
# The tightest limit that the kubelet sets.
LIMIT = 0.01


class BesideThrottled(Scene):
    target = PingPong.target
    operation = PingPong.operation

    def __init__(self, pingpong, throttled):
        self.play = pingpong.play
        self.staged = throttled.held


def run(node, options):
    pingpong, throttled = PingPong(node), Throttled(node, PODS, LIMIT)
    scene = BesideThrottled(pingpong, throttled)
    alone, beside = take_turns(node, options, pingpong, scene)
    throttled.check_throttling()
    print_result(scene, beside)
    print_target("BPF time to that of the ping-pong alone",
                 median(beside.bpf_ratios(OURS, alone[OURS])), 1.5)
