/* The answer of `stallsplit explain`, in words. */
#pragma once

#include "analyze/diagnosis.h"
#include "base/buffer.h"

struct answer_layout {
    unsigned width;   /* at which paragraphs wrap, or 0 for a line each. Commands never wrap */
    unsigned height;  /* an answer that would take more rows is made shorter */
    bool has_details; /* they follow the answer */
    const char *hint; /* how to get the details, or NULL */
};

void render_diagnosis(const struct diagnosis *diagnosis, struct answer_layout layout,
                      struct buffer *out);
/* Only what is unusual about the window, if anything is. */
void render_window_note(const struct diagnosis *diagnosis, struct buffer *out);

/* How to apply a fix. Each member is NULL where there is no such thing. */
struct instructions {
    char *command;  /* for a shell */
    char *fragment; /* for a pod's template, where the running pod cannot be resized */
    char *note;     /* whole sentences */
};

/* All the fixes of one pod get the same patch. There are none if a setting has changed since. */
struct instructions instructions_for(const struct advice *advice, const struct fix *fix);
void instructions_free(struct instructions *instructions);
/* The `from` of a fix. A request is rounded, since a node shows it only as a weight. */
double fix_present_value(const struct advice *advice, const struct fix *fix);
/* A choice as it is for one workload: its own request, and its part of a shared quota's waits. */
struct choice choice_for_row(const struct advice *advice, const struct row *row,
                             const struct choice *choice);

/* For a timeline that timeline_merge_finish() gave, and that has been written to `file`. */
void render_worst_stall(const struct timeline *timeline, const struct name *subject,
                        const char *file, unsigned width, struct buffer *out);
