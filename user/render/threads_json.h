/* The answer of /api/v1/threads. docs/threads-api.md describes it. */
#pragma once

#include "base/buffer.h"
#include "model/threads/report.h"

void render_threads_json(const struct thread_report *report, struct buffer *out);
