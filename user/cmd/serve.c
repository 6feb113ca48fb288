/* stallsplit serve: the agent, and its pages. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>

#include "base/log.h"
#include "cmd/agent_options.h"
#include "cmd/serve_threads.h"
#include "http/listener.h"
#include "http/server.h"
#include "render/prometheus.h"
#include "render/snapshot_json.h"

#define FIELD(name) offsetof(struct settings, name)

struct settings {
    const char *listen;
    const char *traces;
    struct http_access access;
    struct prometheus_options metrics;
    struct agent_options agent;
};

struct service {
    const struct settings *settings;
    struct agent *agent;
    struct http_server *server;
};

static unsigned answer_metrics(void *context, const struct request *request, struct buffer *body)
{
    const struct service *service = context;
    AUTO(snapshot_release) struct snapshot *snapshot = agent_snapshot(service->agent);

    (void)request;
    render_prometheus(snapshot, &service->settings->metrics, body);
    return STATUS_OK;
}

static unsigned answer_snapshot(void *context, const struct request *request, struct buffer *body)
{
    const struct service *service = context;
    AUTO(snapshot_release) struct snapshot *snapshot = agent_snapshot(service->agent);

    (void)request;
    render_snapshot_json(snapshot, body);
    return STATUS_OK;
}

static unsigned admit_to_threads(void *context, const struct request *request, struct buffer *body)
{
    const struct service *service = context;
    const struct settings *settings = service->settings;
    struct thread_policy policy = {.traces = settings->traces,
                                   .needs_token = settings->access.token_file != NULL,
                                   .no_threads = settings->agent.no_threads};

    return threads_admit(&policy, request, body);
}

static unsigned answer_threads(void *context, const struct request *request, struct buffer *body)
{
    const struct service *service = context;

    return threads_answer(service->agent, request, body);
}

/* Nothing is answered before the programs are attached, so a healthy agent is also ready. */
static unsigned answer_health(void *context, const struct request *request, struct buffer *body)
{
    const struct service *service = context;
    bool is_healthy = agent_is_healthy(service->agent);

    (void)request;
    buffer_add(body, is_healthy ? "ok\n" : "the agent has stopped reading: restart it\n");
    return is_healthy ? STATUS_OK : STATUS_UNAVAILABLE;
}

/* The links are relative, so that they hold behind the API server's proxy. */
static unsigned answer_index(void *context, const struct request *request, struct buffer *body)
{
    (void)context;
    (void)request;
    buffer_add(body, "<!DOCTYPE html>\n"
                     "<html lang=\"en\">\n"
                     "<title>stallsplit</title>\n"
                     "<h1>stallsplit " STALLSPLIT_VERSION "</h1>\n"
                     "<ul>\n"
                     "<li><a href=\"metrics\">/metrics</a>: for Prometheus\n"
                     "<li><a href=\"api/v1/snapshot\">/api/v1/snapshot</a>: all counters, as JSON\n"
                     "<li>" THREADS_PATH ": a workload's processes and threads, as JSON\n"
                     "<li><a href=\"healthz\">/healthz</a>: liveness\n"
                     "<li><a href=\"readyz\">/readyz</a>: readiness\n"
                     "</ul>\n"
                     "</html>\n");
    return STATUS_OK;
}

static const struct route routes[] = {
    {"/metrics", PROMETHEUS_CONTENT_TYPE, answer_metrics, .lane = LANE_SHARED},
    {"/api/v1/snapshot", "application/json", answer_snapshot, .lane = LANE_SHARED},
    {THREADS_PATH, "application/json", answer_threads, .lane = LANE_PRIVATE,
     .admit = admit_to_threads},
    {"/healthz", PLAIN_TEXT, answer_health, .lane = LANE_QUICK, .is_public = true},
    {"/readyz", PLAIN_TEXT, answer_health, .lane = LANE_QUICK, .is_public = true},
    {"/", "text/html; charset=utf-8", answer_index, .lane = LANE_QUICK},
    {0},
};

/* Call it before any thread starts. The descriptor is readable once we are asked to end. */
static int catch_ending_signals(struct error *error)
{
    sigset_t ending;
    int fd;

    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGINT);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    fd = signalfd(-1, &ending, SFD_CLOEXEC);
    if (fd < 0)
        return fail(error, -errno, "cannot wait for signals (%s): raise the limit on open files",
                    strerror(errno));
    return fd;
}

static void service_stop(struct service *service)
{
    http_server_close(service->server);
    agent_stop(service->agent);
}

static int serve(const struct settings *settings, struct error *error)
{
    /* First, so that a port in use costs the node no loading of programs. */
    AUTO_CLOSE int listener = listener_open(settings->listen, error);
    AUTO_CLOSE int stop_fd = listener < 0 ? listener : catch_ending_signals(error);
    AUTO(service_stop) struct service service = {.settings = settings};
    AUTO_FREE char *address = NULL;
    int result = stop_fd < 0 ? stop_fd : agent_start(&settings->agent, &service.agent, error);

    if (result == 0)
        result = http_server_open(listener, routes, &service, &http_default_limits,
                                  &settings->access, &service.server, error);
    if (result < 0)
        return result;
    address = listener_name(listener);
    log_info("listening on %s://%s", settings->access.key_file ? "https" : "http", address);
    http_server_run(service.server, stop_fd);
    return 0;
}

static int run(const struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    struct error error;

    if (!settings->access.certificate_file != !settings->access.key_file)
        return usage_error(invocation->command, "--tls-cert-file and --tls-key-file go together");
    if (strcmp(settings->traces, "token") == 0 && !settings->access.token_file)
        return usage_error(invocation->command, "--traces token needs a token: give --token-file");
    if (serve(settings, &error) == 0)
        return EXIT_SUCCESS;
    log_error("%s", error.text);
    return EXIT_FAILURE;
}

static int check_address(const char *text, struct error *error)
{
    struct listen_address address;

    return listen_address_parse(text, &address, error);
}

static const struct option_spec options[] = {
    {.name = "listen",
     .type = OPTION_TEXT,
     .offset = FIELD(listen),
     .placeholder = "HOST:PORT",
     .help = "where to serve; no host means every address, and port 0 any free port",
     .preset = "127.0.0.1:14205",
     .check = check_address},
    {.name = "linger",
     .type = OPTION_DURATION,
     .offset = FIELD(agent.linger),
     .placeholder = "DURATION",
     .help = "how long a deleted workload's counters stay, so that its last seconds get scraped",
     .preset = "60s"},
    {.name = "histograms",
     .offset = FIELD(metrics.histograms),
     .help = "add the two latency histograms to /metrics: 36 more series a pod"},
    {.name = "no-blame",
     .offset = FIELD(metrics.no_blame),
     .help = "leave the culprits out of /metrics: up to 6 fewer series a pod"},
    {.name = "tls-cert-file",
     .type = OPTION_PATH,
     .offset = FIELD(access.certificate_file),
     .placeholder = "FILE",
     .help = "serve only https, with this PEM certificate; a renewed one is taken up by itself"},
    {.name = "tls-key-file",
     .type = OPTION_PATH,
     .offset = FIELD(access.key_file),
     .placeholder = "FILE",
     .help = "that certificate's key"},
    {.name = "token-file",
     .type = OPTION_PATH,
     .offset = FIELD(access.token_file),
     .placeholder = "FILE",
     .help = "require the bearer token in this file, except for /healthz and /readyz"},
    {.name = "traces",
     .type = OPTION_CHOICE,
     .offset = FIELD(traces),
     .placeholder = "WHO",
     .help = "who may get timelines, which are fine enough to show keystrokes",
     .preset = "none",
     .choices = trace_audiences},
    {0},
};

static const struct option_group groups[] = {
    {NULL, options, 0},
    AGENT_OPTION_GROUP(struct settings, agent),
    {0},
};

const struct command serve_command = {
    .name = "serve",
    .summary = "run the agent, and serve its metrics",
    .description = "Measures this node until SIGTERM or SIGINT, and serves /metrics for Prometheus "
                   "and /api/v1/snapshot for the other commands. Needs root, or CAP_BPF and "
                   "CAP_PERFMON.",
    .groups = groups,
    .settings_size = sizeof(struct settings),
    .run = run,
};
