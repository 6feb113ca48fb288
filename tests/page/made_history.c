/*
 * made-history FOLDER: writes the made-up histories that the page's tests open. They go through the
 * agent's own analysis, so their incidents are what an agent would record. All begin at
 * SERVICE_START, and scenes.py has their names and times for the tests.
 */
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "../unit/made_service.h"
#include "../unit/sample.h"
#include "../unit/unit.h"
#include "history/store.h"
#include "model/matching.h"

#define DOCKER_ID "3d2e23a978085eed0a115eed0a125eed0a135eed0a145eed0a155eed0a165eed"

/* One container, or with a `cgroup` a workload outside pods. Times are seconds from the start. */
struct load {
    const char *namespace;
    const char *pod;
    const char *container;
    const char *cgroup;
    double running; /* cores */
    double limit;
    double weight;
    bool is_batch;
    unsigned start;
    unsigned end; /* 0 if it outlasts the history */

    /* From `since` to `until` it waits behind the load with that index, or with 0 for its limit. */
    unsigned since;
    unsigned until;
    size_t culprit;
    double waiting;       /* seconds per second */
    double behind_itself; /* more seconds per second, for a load with a culprit */
    bool is_harmless;
};

struct scene {
    struct load loads[160];
    size_t count;
    char pods[160][64];
};

void unit_fail(const char *file, int line, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

static size_t add(struct scene *scene, struct load load)
{
    scene->loads[scene->count] = load;
    return scene->count++;
}

static void add_replica(struct scene *scene, const char *owner, unsigned number, struct load load)
{
    snprintf(scene->pods[scene->count], sizeof(scene->pods[0]), "%s-6b7f9d8c4-q%03uz", owner,
             number);
    load.pod = scene->pods[scene->count];
    add(scene, load);
}

static struct workload *add_workload(struct snapshot *sample, const struct load *load, size_t index)
{
    size_t groups = sample->group_count;
    struct workload *workload =
        load->cgroup ? sample_container(sample, "", load->cgroup, "")
                     : sample_container(sample, load->namespace, load->pod, load->container);
    struct group *group = &sample->groups[workload->group];

    if (load->cgroup) {
        name_free(&workload->name);
        name_free(&group->name);
        workload->name = name_new("", "", "", load->cgroup);
        group->name = name_copy(&workload->name);
        workload->kind = kind_of_name(&workload->name);
        workload->qos = QOS_NONE;
    }
    workload->serial = index + 1;
    workload->cpu_weight = load->weight > 0 ? load->weight : 4;
    if (sample->group_count > groups)
        group->serial = index + 1;
    group->level.weight += workload->cpu_weight;
    if (load->limit > 0)
        workload->limit = (struct limit){LIMIT_OWN, load->limit, .period = 100 * MILLISECOND};
    return workload;
}

static void add_counters(struct snapshot *sample, struct workload *workload,
                         const struct scene *scene, const struct load *load, unsigned seconds)
{
    const struct load *culprit = &scene->loads[load->culprit];
    unsigned stalled = MIN(MAX(seconds, load->since), load->until) - load->since;
    uint64_t waited = sample_ns(load->waiting * stalled);

    workload->times.running = sample_ns(load->running * (seconds - load->start));
    workload->wakeup_stats.sleeps = load->is_batch ? 0 : 1000 * seconds;
    workload->wakeup_stats.counted = seconds * SECOND;
    workload->counters[COUNTER_DELAYED_WORK] =
        load->is_harmless ? 0 : sample_ns(load->running * stalled);
    sample->node.pools[POOL_SHARED].busy += workload->times.running;
    if (load->culprit > 0) {
        AUTO(name_free)
        struct name name = culprit->cgroup ? name_new("", "", "", culprit->cgroup)
                                           : name_new(culprit->namespace, culprit->pod, "", "");
        bool is_system = culprit->cgroup && kind_of_name(&name) != KIND_CONTAINER;

        workload->times.contention[is_system ? SOURCE_SYSTEM : SOURCE_NEIGHBOR] = waited;
        workload->times.contention[SOURCE_SELF] = sample_ns(load->behind_itself * stalled);
        sample_blame(sample, workload->group, &name, workload->serial, to_seconds(waited));
        sample->node.pools[POOL_SHARED].contended += waited / 20;
    } else {
        workload->times.throttled = waited;
        workload->wakeup_stats.exhausted = stalled * SECOND;
        workload->wakeup_stats.stops = workload->wakeup_stats.stopped_runners =
            workload->wakeup_stats.stopped_sleepers = 10 * stalled;
    }
}

static struct snapshot *sample_of(const struct scene *scene, unsigned second)
{
    struct snapshot *sample = sample_node(second);

    free(sample->node_name);
    sample->node_name = copy_text("ip-10-42-17-203.eu-west-1.compute.internal");
    sample->cgroup_version = 1;
    sample->start_time = SERVICE_START;
    sample->time = SERVICE_START + second * SECOND;
    for (size_t i = 0; i < scene->count; i++) {
        const struct load *load = &scene->loads[i];
        unsigned end = load->end ? load->end : UINT_MAX - 1;
        struct workload *workload =
            second >= load->start && second <= end + 1 ? add_workload(sample, load, i) : NULL;

        if (!workload)
            continue;
        workload->alive = second <= end;
        add_counters(sample, workload, scene, load, MIN(second, end));
    }
    return sample;
}

static int put_all_but_notes(void *store, struct entry *entry, struct error *error)
{
    return entry->kind == ENTRY_NOTE ? 0 : store_put(store, entry, error);
}

/* Adds what the writer has in memory, which is its last 10 minutes, to the file. */
static void save(struct history_writer *writer, const char *folder, const char *name)
{
    const struct history_query all = {
        0, END_OF_TIME, .parts = PART_SAMPLES | PART(ENTRY_INCIDENT) | PART(ENTRY_EXIT_RECORD)};
    AUTO_FREE char *path = format_text("%s/%s.db", folder, name);
    AUTO(store_release) struct store *store = NULL;
    AUTO_FCLOSE FILE *created = fopen(path, "ae");
    struct error error;

    if (!created)
        unit_fail(path, 0, "cannot create it");
    if (store_open_to_write(path, &store, &error) < 0 || store_begin(store, &error) < 0 ||
        store_end(store, history_writer_select(writer, &all, put_all_but_notes, store, &error),
                  &error) < 0)
        unit_fail(path, 0, "%s", error.text);
}

static void play(const struct scene *scene, unsigned seconds, const char *folder, const char *name)
{
    struct history_writer *writer =
        history_writer_new(&(struct history_writer_options){.memory_bytes = 8 * MEMORY_BYTES});
    struct analysis_sink sink = history_writer_sink(writer);
    struct analyzer *analyzer = analyzer_new(&sink);

    for (unsigned second = 0; second <= seconds; second++) {
        AUTO(snapshot_release) struct snapshot *sample = sample_of(scene, second);
        struct capture_request request;

        snapshot_unref(analyzer_step(analyzer, sample, &request));
        free(request.groups);
        if (second % 300 == 299)
            save(writer, folder, name);
    }
    analyzer_flush(analyzer);
    save(writer, folder, name);
    analyzer_free(analyzer);
    history_writer_stop(writer);
}

/* Nobody is stalled, though one pod often waits a moment behind the root cgroup. */
static void add_calm(struct scene *scene)
{
    size_t root;

    add(scene,
        (struct load){"kube-system", "coredns-5d78c9869d-7xk2p", "coredns", .running = 0.02});
    root = add(scene, (struct load){.cgroup = "/", .running = 0.1, .weight = 100});
    add(scene, (struct load){"shop", "search-5c8d7f6b9-m4n7r", "app", .running = 0.3, .until = 9999,
                             .culprit = root, .waiting = 0.2, .is_harmless = true});
    add(scene, (struct load){"observability", "opentelemetry-collector-agent-85b6c7d9f4-zq8wn",
                             "otel-collector", .running = 0.15, .limit = 1});
}

/* One pod is stalled for 9 minutes. Before that a pod that has ended was, and after it 110 briefly.
 */
static void add_mixed(struct scene *scene)
{
    size_t job =
        add(scene, (struct load){"data-platform", "nightly-report-29412345-h8z2m", "report",
                                 .running = 3, .weight = 200, .is_batch = true, .end = 50});

    add(scene, (struct load){"payments-prod", "checkout-7d9f8b6c5-x2k4q", "nginx", .running = 0.1,
                             .end = 50, .since = 20, .until = 40, .culprit = job, .waiting = 0.9});
    add(scene, (struct load){"shop", "cart-7d9c5b6f4d-x2k9p", "app", .running = 0.2});
    add(scene, (struct load){"shop", "cart-7d9c5b6f4d-x2k9p", "istio-proxy", .running = 0.1,
                             .limit = 0.1, .since = 200, .until = 740, .waiting = 0.85});
    add(scene, (struct load){"shop", "ledger-0", "db", .running = 0.05, .since = 100, .until = 110,
                             .culprit = 1, .waiting = 0.9});
    for (unsigned i = 0; i < 110; i++)
        add_replica(scene, "worker", i,
                    (struct load){"queue", NULL, "app", .running = 0.02, .limit = 0.05,
                                  .start = 835 + i / 2, .since = 837 + i / 2, .until = 838 + i / 2,
                                  .waiting = 0.5});
}

/* A batch job stalls a hundred pods for the last 20 s. */
static void add_crowd(struct scene *scene)
{
    size_t job = add(scene, (struct load){"ml", "train-resnet-29412345-k7w9d", "trainer",
                                          .running = 2.4, .weight = 300, .is_batch = true});

    for (unsigned i = 0; i < 100; i++)
        add_replica(scene, "storefront-api", i,
                    (struct load){"payments-prod", NULL, "app", .running = 0.01, .weight = 1,
                                  .since = 40, .until = 60, .culprit = job,
                                  .waiting = 0.3 + 0.002 * i});
}

/* A job stalls two pods, and half a minute later three more. */
static void add_late_victims(struct scene *scene)
{
    size_t job = add(scene, (struct load){"ml", "train-resnet-29412345-k7w9d", "trainer",
                                          .running = 2.4, .weight = 300, .is_batch = true});

    for (unsigned i = 0; i < 5; i++)
        add_replica(scene, "storefront-api", i,
                    (struct load){"payments-prod", NULL, "app", .running = 0.01, .weight = 1,
                                  .since = i < 2 ? 10 : 40, .until = 60, .culprit = job,
                                  .waiting = 0.3});
}

/* A pod is stalled by its limit, and from the next second on behind a Docker container. */
static void add_two_causes(struct scene *scene)
{
    size_t docker = add(scene, (struct load){.cgroup = "/system.slice/docker-" DOCKER_ID ".scope",
                                             .running = 2,
                                             .weight = 100,
                                             .is_batch = true});

    add(scene, (struct load){"shop", "cart-7d9c5b6f4d-x2k9p", "istio-proxy", .running = 0.1,
                             .limit = 0.1, .since = 10, .until = 30, .waiting = 0.85});
    add(scene, (struct load){"shop", "cart-7d9c5b6f4d-x2k9p", "app", .running = 0.1, .since = 30,
                             .until = 60, .culprit = docker, .waiting = 0.9, .behind_itself = 0.3});
}

int main(int argc, char **argv)
{
    static struct scene calm, mixed, crowd, late_victims, two_causes;
    AUTO(service_free) struct made_service service = {{.job = 0.01, .cores = 0.3}, .workers = 4};

    if (argc != 2)
        return 2;
    add_calm(&calm);
    play(&calm, 120, argv[1], "calm");
    add_calm(&mixed);
    add_mixed(&mixed);
    play(&mixed, 900, argv[1], "mixed");
    add_calm(&crowd);
    add_crowd(&crowd);
    play(&crowd, 60, argv[1], "crowd");
    add_calm(&late_victims);
    add_late_victims(&late_victims);
    play(&late_victims, 60, argv[1], "late_victims");
    add_calm(&two_causes);
    add_two_causes(&two_causes);
    play(&two_causes, 90, argv[1], "two_causes");

    /* A service with bursts of work gets a limit just above its mean. */
    service_run(&service, 60);
    service.limit = 0.32;
    service_run(&service, 30);
    analyzer_flush(service.analyzer);
    save(service.writer, argv[1], "limit");
    return 0;
}
