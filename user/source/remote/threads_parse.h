/* The answer of /api/v1/threads, read back. Nothing in it is trusted. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "model/threads/report.h"

/* As snapshot_parse(). Every span lies within its timeline, and is of a thread that it lists. */
int threads_parse(const char *text, size_t length, struct thread_report **report,
                  struct error *error);
