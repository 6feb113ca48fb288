/* The answer of /metrics, which docs/metrics.md describes. */
#pragma once

#include "base/buffer.h"
#include "model/history_status.h"
#include "model/snapshot.h"

#define PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct prometheus_options {
    bool histograms;
    bool no_blame;
    /* For a scraper, what scrapers_admit() gave. 0: every series has its true value. */
    uint64_t known;
    const struct history_status *history; /* or NULL */
};

void render_prometheus(const struct snapshot *snapshot, const struct prometheus_options *options,
                       struct buffer *out);
