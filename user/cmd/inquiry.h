/*
 * What the commands that watch one workload share: finding it by the name that was typed, reading
 * on, and a progress bar. A function that returns false has logged why.
 */
#pragma once

#include "source/view_stream.h"

struct inquiry {
    const char *wanted;
    struct view_stream stream;
    struct name name;   /* all NULL until it is found */
    struct watch watch; /* of its group; nothing is recorded until it is asked for */
    bool shows_progress;
    uint64_t began; /* the window, by monotonic_ns() */
    uint64_t window;
};

/* Opens the feed and finds the one pod or workload meant. Close it even after a failure. */
bool inquiry_open(struct inquiry *inquiry, const char *wanted, const struct feed_options *feed,
                  const struct verdict_rule *rule);
void inquiry_close(struct inquiry *inquiry);

void inquiry_begin(struct inquiry *inquiry, uint64_t window);
/* Reads the window's next snapshot, and at its end sets the watch's `is_last`. */
bool inquiry_step(struct inquiry *inquiry);
/* The bar is on stderr, if that is a terminal. Clear it before anything else is printed. */
void inquiry_clear_progress(const struct inquiry *inquiry);

/* For prose on stdout, or 0 if that is no terminal. */
unsigned inquiry_text_width(void);
