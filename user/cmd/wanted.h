/* The name that a user typed. A function that returns false has logged why. */
#pragma once

#include "model/lookup.h"
#include "source/feed.h"

/* Logs that it fits nothing, or several. `when` is empty, or continues "on node NAME". */
void wanted_report(const char *wanted, const struct lookup *found, const char *node,
                   const char *when);

/*
 * Keeps the incidents whose victim it fits. It fails if the history has no such name at all. If it
 * names a container, `container` gets a copy of that part.
 */
bool wanted_filter(const char *wanted, struct feed *feed, struct incidents *incidents,
                   char **container);
