/* How full the maps are, and what found no room in them. */
#pragma once

#include "collect/kernel/programs.h"

void usage_start(uint64_t bytes[FILLING_MAPS], const struct programs *programs);
/* APPENDs to lost_events and maps. */
void usage_describe(const uint64_t bytes[FILLING_MAPS], const struct programs *programs,
                    const struct kernel_reader *reader, struct snapshot *snapshot);
