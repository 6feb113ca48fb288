/* Finds incidents in the intervals that the analyzer has judged. It does no I/O. */
#pragma once

#include "analyze/capture_request.h"
#include "analyze/sink.h"

struct tracker;

/* The sink must outlive the tracker. */
struct tracker *tracker_new(const struct analysis_sink *sink);
/* Accepts NULL. */
void tracker_free(struct tracker *tracker);

/*
 * Takes each interval in turn, and sets `incidents`, `ongoing` and each `cause_id` in the analysis
 * of its later snapshot. There is one candidate for each group, and the tracker marks those it
 * wants captured.
 */
void tracker_step(struct tracker *tracker, const struct sample_delta *interval,
                  struct stall_candidate *candidates);
/* Takes a group's processes or its timeline, captured up to `until` on `uptime`. */
void tracker_add_capture(struct tracker *tracker, uint64_t group, uint64_t until,
                         const struct thread_report *report);
/* Announces the incidents that are still gaining victims, and gives the sink every change. */
void tracker_flush(struct tracker *tracker);
