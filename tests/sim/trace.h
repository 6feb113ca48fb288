/* With SIM_TRACE set, prints what happens in the model, to follow a failure. */
#pragma once

#include "tests/sim/kernel/model.h"

/*
 * One line: the time, `what`, and each CPU's threads as pid/cgroup. The runner has a star. Letters
 * say: real-time, delayed sleeper, queue throttled, its self clock running, thread throttled.
 */
void trace(const char *what, const struct sim_cpu *cpu);
