/* Which lines a listing has, and in what order. */
#pragma once

#include "tui/listing.h"

/* Sets `lines` and `recorded`, which must be clear, and raises `longest_name`. */
void tree_build(struct listing *listing);
void tree_clear(struct listing *listing);

/* Whether that is the key of this line, or of one under it. */
bool line_leads_to(const struct line *line, const void *key, size_t length);
/* Whether `opens_all` is about it. */
bool line_opens_with_all(const struct listing *listing, const struct line *line);
