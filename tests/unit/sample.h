/* Snapshots made by hand or by chance, for tests of what reads them. */
#pragma once

#include "model/snapshot.h"

/* An empty node of four shared CPUs that can measure everything, `seconds` after its start. */
struct snapshot *sample_node(double seconds);
/* Adds a live container, and its pod if that is new. The result moves when another is added. */
struct workload *sample_container(struct snapshot *snapshot, const char *namespace, const char *pod,
                                  const char *container);
void sample_blame(struct snapshot *snapshot, size_t victim, const struct name *culprit,
                  uint64_t serial, double seconds);
/* Every field is arbitrary but valid, so the counters of two of these are unrelated. */
struct snapshot *sample_random(unsigned seed);

uint64_t sample_ns(double seconds);
