#include "cmd/serve_threads.h"

#include <errno.h>
#include <string.h>

#include "cmd/watch_query.h"
#include "render/threads_json.h"

#define ASK_LOCALLY "ask at 127.0.0.1 on the node or through kubectl port-forward"

const char *const trace_audiences[] = {"none", "local", "token", NULL};

static unsigned refuse(struct buffer *body, unsigned status, const char *why)
{
    buffer_format(body, "%s\n", why);
    return status;
}

/* NULL if the client has the right. */
static const char *why_no_names(const struct thread_policy *policy, const struct request *request)
{
    if (policy->needs_token)
        return request->has_token ? NULL
                                  : "processes and threads need the token: give --token-file";
    if (request->is_local)
        return NULL;
    return "without a token, only local clients may see processes and threads: " ASK_LOCALLY
           ", or run the agent with --token-file";
}

static const char *why_no_timeline(const struct thread_policy *policy,
                                   const struct request *request)
{
    if (strcmp(policy->traces, "token") == 0)
        return request->has_token ? NULL : "timelines need the token: give --token-file";
    if (strcmp(policy->traces, "local") != 0)
        return "the agent serves no timelines: run it with --traces local or --traces token";
    if (request->is_local)
        return NULL;
    return "only local clients may see timelines: " ASK_LOCALLY
           ", or run the agent with --traces token";
}

/* The recorder keeps watches with and without a timeline apart, whatever their `reader`. */
unsigned threads_admit(const struct thread_policy *policy, const struct request *request,
                       struct buffer *body)
{
    struct watch watch;
    struct error error;
    const char *why;

    /* First, since no other remedy would help. */
    if (policy->no_threads)
        return refuse(body, STATUS_NOT_IMPLEMENTED, NO_THREADS_TEXT);
    if (watch_from_query(request, &watch, &error) < 0)
        return refuse(body, STATUS_BAD_REQUEST, error.text);
    why = watch.has_timeline ? why_no_timeline(policy, request) : NULL;
    if (!why)
        why = why_no_names(policy, request);
    return why ? refuse(body, STATUS_FORBIDDEN, why) : STATUS_OK;
}

unsigned threads_answer(struct agent *agent, const struct request *request, struct buffer *body)
{
    AUTO(thread_report_release) struct thread_report *report = NULL;
    struct watch watch;
    struct error error;
    int result = watch_from_query(request, &watch, &error);

    if (result == 0)
        result = agent_watch(agent, &watch, &report, &error);
    switch (result) {
    case 0:
        render_threads_json(report, body);
        return STATUS_OK;
    case -ENOENT: /* not 404, by which a client knows an agent without this route */
        return refuse(body, STATUS_GONE, error.text);
    case -EBUSY:
        return refuse(body, STATUS_TOO_MANY, error.text);
    default:
        return refuse(body, STATUS_UNAVAILABLE, error.text);
    }
}
