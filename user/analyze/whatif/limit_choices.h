/* What the recommended limit, and no limit, would do to a throttled workload. */
#pragma once

#include "analyze/fix.h"
#include "analyze/whatif/sizing.h"

/* `now` is the usage in the window, which becomes the table's `present`. */
struct choices limit_choices(const struct measured_demand *demand, const struct usage *now,
                             double suggested);
