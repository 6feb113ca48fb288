#include "collect/collector.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/thread.h"
#include "collect/cgroup/stalls.h"
#include "collect/cgroup/tree.h"
#include "collect/kernel/kernel.h"
#include "collect/kernel/reader.h"
#include "collect/kernel/requirements.h"
#include "collect/links.h"
#include "collect/machine.h"
#include "collect/process.h"
#include "collect/recorder.h"
#include "collect/registry/registry.h"
#include "collect/warnings.h"

/* The C library keeps freed memory that lies below any that is still in use, until it is trimmed.
 */
#define TRIM_INTERVAL (5 * SECOND)
/* Half of the promised 100 ms. The rest is for rendering. */
#define SAMPLE_LIFE (50 * MILLISECOND)
#define MAX_HEALTHY_PAUSE (15 * SECOND)
/* A storm of cgroup events is taken in batches, far enough apart to keep the thread mostly idle. */
#define MIN_PAUSE (5 * MILLISECOND)
#define MAX_PAUSE (100 * MILLISECOND)
#define PAUSE_PER_WORK 10
/* Besides its containers, a pod has a sandbox, and they may have cgroups of their own. */
#define CGROUPS_PER_WORKLOAD 2
/* So that time past a small cap on workloads still arrives under its own cgroup. */
#define MIN_CGROUPS 1024

struct collector {
    struct hierarchy hierarchy;
    char *node_name;
    char *kernel_release;
    uint64_t start_time; /* on the wall clock */
    uint64_t started;
    int root; /* the folder */
    struct cpu_list reserved;

    struct collector_subscriber subscriber;
    uint64_t next_sample;      /* by monotonic_ns() */
    uint64_t next_trim;        /* an uptime */
    struct recorder *recorder; /* or NULL */
    pthread_t thread;
    bool has_thread;
    int stop_fd;
    _Atomic uint64_t last_round; /* of that thread */

    pthread_mutex_t lock; /* over all that follows */
    struct kernel *kernel;
    struct registry *registry;
    struct tree *tree;
    struct stall_reader *stalls;
    struct links *links;
    struct cpu_list online;
    struct machine_counters counters;
    uint64_t read_until;
    bool lacks_names;
    bool lacks_split;
    struct snapshot *sample; /* of the last reading, or NULL */
};

struct charges {
    struct charge *items;
    size_t count;
};

static void handle_membership(void *reader, uint64_t id, const struct membership *membership)
{
    if (membership)
        reader_set_group(reader, id, membership->group, membership->is_neighbor);
    else
        reader_forget_group(reader, id);
}

static void handle_event(void *context, const struct cgroup_event *event)
{
    tree_handle_event(context, event, monotonic_ns());
}

static void collect_charge(void *context, const struct charge *charge)
{
    struct charges *charges = context;

    *APPEND(charges->items, charges->count) = *charge;
}

static void follow_changes(struct collector *collector)
{
    kernel_read_events(collector->kernel, handle_event, collector->tree);
    collector->lacks_names = !tree_find_names(collector->tree, monotonic_ns());
    links_refresh(collector->links, monotonic_ns());
}

static void follow_cpus(struct collector *collector)
{
    struct cpu_list online = collector->online;

    machine_read_online(collector->root, &online);
    /* The kernel changes cpusets to match, and sends no notice. */
    if (memcmp(&online, &collector->online, sizeof(online)) != 0)
        tree_read_again(collector->tree);
    collector->online = online;
    registry_set_cpus(collector->registry, &online,
                      cpu_list_end(&collector->reserved) > 0 ? &collector->reserved : NULL);
}

static void take_reading(struct collector *collector)
{
    struct kernel_reader *reader = kernel_reader(collector->kernel);
    struct charges charges = {0};

    /* Events are read after the charges, so that every cgroup that those name is known. */
    collector->read_until = reader_read(reader, collect_charge, &charges);
    follow_changes(collector);
    follow_cpus(collector);
    tree_refresh(collector->tree, monotonic_ns());
    for (size_t i = 0; i < charges.count; i++)
        registry_charge(collector->registry, &charges.items[i]);
    free(charges.items);
    tree_count_quotas(collector->tree, collector->read_until);
    registry_advance(collector->registry, collector->read_until);
    for (unsigned cpu = 0; cpu < kernel_maps(collector->kernel)->sizes.cpus; cpu++)
        reader_set_reserved(reader, cpu, registry_is_reserved(collector->registry, cpu));
    snapshot_release(&collector->sample);
}

/* A sched_ext scheduler can take over at any time, and metrics must not vanish unexplained. */
static void warn_of_scheduler(struct collector *collector)
{
    struct error warning;
    bool lacked_split = collector->lacks_split;

    collector->lacks_split = require_own_scheduler(&warning) < 0;
    if (collector->lacks_split && !lacked_split)
        log_warning("%s", warning.text);
}

static struct snapshot *describe(struct collector *collector)
{
    struct snapshot *sample = snapshot_new();

    sample->node_name = copy_text(collector->node_name);
    sample->version = copy_text(STALLSPLIT_VERSION);
    sample->kernel = copy_text(collector->kernel_release);
    sample->cgroup_version = collector->hierarchy.version;
    sample->start_time = collector->start_time;
    sample->uptime = collector->read_until - collector->started;
    sample->time = clock_ns(CLOCK_REALTIME) - (monotonic_ns() - collector->read_until);
    registry_describe(collector->registry, sample);
    stall_reader_describe(collector->stalls, collector->registry, sample);
    kernel_describe(collector->kernel, sample);
    machine_read_counters(collector->root, &collector->counters, &sample->node);
    sample->process = process_usage_read();
    if (sample->has_split == collector->lacks_split)
        warn_of_scheduler(collector);
    return sample;
}

/* Returns the time of the last reading. The caller holds the lock, as for fresh_sample(). */
static uint64_t read_unless_recent(void *context, uint64_t age)
{
    struct collector *collector = context;

    if (monotonic_ns() >= collector->read_until + age)
        take_reading(collector);
    return collector->read_until;
}

static struct snapshot *fresh_sample(struct collector *collector, uint64_t max_age)
{
    read_unless_recent(collector, max_age);
    if (!collector->sample)
        collector->sample = describe(collector);
    return snapshot_ref(collector->sample);
}

struct snapshot *collector_sample(struct collector *collector)
{
    struct snapshot *sample;

    pthread_mutex_lock(&collector->lock);
    sample = fresh_sample(collector, SAMPLE_LIFE);
    pthread_mutex_unlock(&collector->lock);
    return sample;
}

void collector_retain(struct collector *collector, struct retention retention)
{
    pthread_mutex_lock(&collector->lock);
    registry_retain(collector->registry, retention);
    pthread_mutex_unlock(&collector->lock);
}

/* Samples keep to whole seconds, so that a time that someone types has one. */
static void publish(struct collector *collector, struct snapshot *sample)
{
    uint64_t ahead = SECOND - sample->time % SECOND;
    struct capture_request request =
        collector->subscriber.take_sample(collector->subscriber.context, sample);

    collector->next_sample =
        collector->started + sample->uptime + ahead + (ahead < SECOND / 2 ? SECOND : 0);
    if (collector->recorder)
        recorder_capture(collector->recorder, request);
    else
        free(request.groups);
}

/* Does what is due, and returns when more will be. */
static uint64_t work(struct collector *collector)
{
    AUTO(snapshot_release) struct snapshot *sample = NULL;
    bool lacks_names;

    pthread_mutex_lock(&collector->lock);
    if (monotonic_ns() >= collector->next_sample)
        sample = fresh_sample(collector, 0);
    else
        follow_changes(collector);
    lacks_names = collector->lacks_names;
    pthread_mutex_unlock(&collector->lock);
    if (sample)
        publish(collector, sample);
    if (sample && sample->uptime >= collector->next_trim) {
        collector->next_trim = sample->uptime + TRIM_INTERVAL;
        malloc_trim(0);
    }
    atomic_store(&collector->last_round, monotonic_ns());
    return lacks_names ? 0 : collector->next_sample;
}

static int milliseconds_until(uint64_t timestamp)
{
    uint64_t now = monotonic_ns();

    return timestamp > now ? (int)((timestamp - now) / MILLISECOND) + 1 : 0;
}

static void *run(void *context)
{
    struct collector *collector = context;
    struct pollfd sources[] = {
        {.fd = collector->stop_fd, .events = POLLIN},
        {.fd = links_fd(collector->links), .events = POLLIN},
        {.fd = kernel_event_fd(collector->kernel), .events = POLLIN},
    };

    while (!sources[0].revents) {
        uint64_t used = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        uint64_t next = work(collector);
        uint64_t pause = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - used) * PAUSE_PER_WORK;

        pause = MIN(MAX(pause, MIN_PAUSE), MAX_PAUSE);
        if (sources[1].revents || sources[2].revents || next == 0)
            poll(sources, 1, (int)(pause / MILLISECOND));
        poll(sources, COUNT_OF(sources), milliseconds_until(next));
    }
    return NULL;
}

static int start_thread(struct collector *collector, struct error *error)
{
    int code;

    collector->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (collector->stop_fd < 0)
        return fail(error, -errno, "cannot open a descriptor (%s): raise the limit on open files",
                    strerror(errno));
    atomic_store(&collector->last_round, monotonic_ns());
    code = thread_start(&collector->thread, run, collector);
    if (code != 0)
        return fail(error, -code, NO_THREAD_FORMAT, strerror(code));
    collector->has_thread = true;
    return 0;
}

static int start_recorder(struct collector *collector, struct error *error)
{
    const struct recorder_host host = {
        .maps = kernel_maps(collector->kernel),
        .started = collector->started,
        .lock = &collector->lock,
        .registry = collector->registry,
        .read = read_unless_recent,
        .context = collector,
        .keep = collector->subscriber.take_capture,
        .keep_context = collector->subscriber.context,
    };

    return recorder_start(&host, &collector->recorder, error);
}

static int open_kernel(struct collector *collector, const struct agent_options *options,
                       struct error *error)
{
    unsigned cgroups = options->max_workloads * CGROUPS_PER_WORKLOAD;
    struct kernel_options wanted = {
        .cgroup_version = collector->hierarchy.version,
        .hierarchy_id = collector->hierarchy.id,
        .root_id = ROOT_CGROUP_ID,
        .max_cgroups = cgroups > MIN_CGROUPS ? cgroups : MIN_CGROUPS,
        .max_threads = options->max_threads,
        .no_threads = options->no_threads,
        .throttle_source = options->throttle_source,
        .btf_path = options->btf_path,
    };
    int result = kernel_open(&wanted, &collector->kernel, error);

    collector->started = monotonic_ns();
    /* It identifies the run, so it is rounded to what a double in JSON holds exactly. */
    collector->start_time = clock_ns(CLOCK_REALTIME) / (SECOND / 512) * (SECOND / 512);
    return result;
}

static void warn_of_offline_cpus(const struct collector *collector)
{
    struct cpu_list offline;
    AUTO_FREE char *text = NULL;

    for (size_t i = 0; i < COUNT_OF(offline.words); i++)
        offline.words[i] = collector->reserved.words[i] & ~collector->online.words[i];
    if (cpu_list_end(&offline) == 0)
        return;
    text = cpu_list_format(&offline);
    log_warning("--reserved-cpus lists CPUs that are offline or absent on this node (%s): they "
                "count once they are online",
                text);
}

static int find_cpus(struct collector *collector, const char *reserved, struct error *error)
{
    int result;

    if (reserved && cpu_list_parse(reserved, &collector->reserved) < 0)
        return fail(error, -EINVAL, "the reserved CPUs are not a list: write them as 0-3,8");
    collector->root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    result = machine_read_online(collector->root, &collector->online);
    if (result < 0)
        return fail(error, result, "cannot read which CPUs are online (%s): mount /sys",
                    strerror(-result));
    warn_of_offline_cpus(collector);
    return 0;
}

static int set_up(struct collector *collector, const struct agent_options *options,
                  struct error *error)
{
    int result = hierarchy_find(options->cgroup_root, &collector->hierarchy, error);

    if (result == 0)
        result = open_kernel(collector, options, error);
    if (result == 0)
        result = find_cpus(collector, options->reserved_cpus, error);
    if (result < 0)
        return result;
    if (collector->hierarchy.is_subtree && !options->cgroup_root)
        log_warning(SUBTREE_WARNING, collector->hierarchy.path);
    warn_of_scheduler(collector);
    collector->registry = registry_new(&(struct registry_options){
        .linger = options->linger,
        .max_workloads = options->max_workloads,
        .tenants = options->tenants,
        .is_subtree = collector->hierarchy.is_subtree,
    });
    collector->stalls = stall_reader_new(&collector->hierarchy);
    collector->links = links_open(options->container_logs_dir, collector->registry);
    result = tree_open(&collector->hierarchy, collector->registry, handle_membership,
                       kernel_reader(collector->kernel), &collector->tree, error);
    if (result < 0)
        return result;
    take_reading(collector);
    result = options->no_threads ? 0 : start_recorder(collector, error);
    return result < 0 ? result : start_thread(collector, error);
}

int collector_start(const struct agent_options *options,
                    const struct collector_subscriber *subscriber, struct collector **collector,
                    struct error *error)
{
    struct collector *made = allocate(1, sizeof(*made));
    struct utsname system = {0};
    int result;

    /* malloc_trim() does not reach the top of another thread's arena. */
    mallopt(M_ARENA_MAX, 1);
    /* By default this rises to the largest block ever freed, which keeps a scrape's buffer. */
    mallopt(M_MMAP_THRESHOLD, 1 << 18);
    uname(&system);
    made->node_name = text_printable(options->node_name ? options->node_name : system.nodename);
    made->kernel_release = text_printable(system.release);
    made->subscriber = *subscriber;
    made->stop_fd = made->root = -1;
    pthread_mutex_init(&made->lock, NULL);
    result = set_up(made, options, error);
    if (result < 0)
        collector_stop(made);
    else
        *collector = made;
    return result;
}

void collector_stop(struct collector *collector)
{
    if (!collector)
        return;
    if (collector->has_thread) {
        eventfd_write(collector->stop_fd, 1);
        pthread_join(collector->thread, NULL);
    }
    recorder_stop(collector->recorder);
    close_pointee(&collector->stop_fd);
    close_pointee(&collector->root);
    snapshot_unref(collector->sample);
    links_close(collector->links);
    stall_reader_free(collector->stalls);
    tree_close(collector->tree);
    registry_free(collector->registry);
    kernel_close(collector->kernel);
    hierarchy_free(&collector->hierarchy);
    pthread_mutex_destroy(&collector->lock);
    free(collector->node_name);
    free(collector->kernel_release);
    free(collector);
}

int collector_watch(struct collector *collector, const struct watch *watch,
                    struct thread_report **report, struct error *error)
{
    if (!collector->recorder)
        return fail(error, -ENOTSUP, NO_THREADS_TEXT);
    return recorder_watch(collector->recorder, watch, report, error);
}

const char *collector_fallback(const struct collector *collector)
{
    return kernel_fallback(collector->kernel);
}

bool collector_is_healthy(const struct collector *collector)
{
    return monotonic_ns() < atomic_load(&collector->last_round) + MAX_HEALTHY_PAUSE;
}
