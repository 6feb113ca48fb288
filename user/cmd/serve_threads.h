/* /api/v1/threads: what its query means, and who may ask. */
#pragma once

#include "http/route.h"
#include "source/agent.h"

/* The values of --traces. It ends with NULL. */
extern const char *const trace_audiences[];

struct thread_policy {
    const char *traces; /* one of trace_audiences */
    bool needs_token;
    bool no_threads;
};

/* Refuses a bad query, and a client without the right. It returns at once. */
unsigned threads_admit(const struct thread_policy *policy, const struct request *request,
                       struct buffer *body);
/* Only for a request that was admitted. */
unsigned threads_answer(struct agent *agent, const struct request *request, struct buffer *body);
