/*
 * A snapshot as history stores it: its differences from the one before, or from nothing. Times are
 * kept to the microsecond. What only /metrics needs is left out, and so are the suggestions, which
 * advice works out anew. docs/history-format.md has the layout, and a change needs a new version.
 */
#pragma once

#include "base/buffer.h"
#include "model/snapshot.h"

/* `before` may be NULL. */
void sample_write(const struct snapshot *before, const struct snapshot *snapshot,
                  struct buffer *out);
/* Reads the one at `offset`, and moves that on. Nothing in it is trusted. NULL: it is damaged. */
struct snapshot *sample_read(const struct snapshot *before, const struct buffer *bytes,
                             size_t *offset);
