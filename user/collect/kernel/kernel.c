#include "collect/kernel/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "collect/kernel/privileges.h"
#include "collect/kernel/programs.h"
#include "collect/kernel/requirements.h"
#include "collect/kernel/usage.h"

/* A millisecond apart. Whatever they leave undecided, the readings take up. */
#define AUDITS_AT_START 10

struct kernel {
    struct programs programs;
    struct maps maps;
    struct kernel_reader *reader;

    struct ring_buffer *events;
    cgroup_event_handler *handle_event;
    void *event_context;
    uint64_t known_lost_events;
    bool needs_audit;

    uint64_t map_bytes[FILLING_MAPS];
    bool has_stolen;
};

static int pass_event(void *context, void *data, size_t size)
{
    struct kernel *kernel = context;
    const struct cgroup_record *record = data;

    (void)size;
    if (record->id == 0) {
        kernel->needs_audit = true;
        return 0;
    }
    kernel->handle_event(kernel->event_context,
                         &(struct cgroup_event){
                             .type = record->removed ? CGROUP_REMOVED : CGROUP_CREATED,
                             .id = record->id,
                             .parent_id = record->parent_id,
                             .name = record->name,
                         });
    return 0;
}

/* The kernel's count for the whole node, whatever our PID namespace. UINT_MAX if it is unknown. */
static unsigned count_threads(void)
{
    AUTO_FREE char *load = NULL;

    if (file_read(AT_FDCWD, "/proc/loadavg", 256, &load) < 0 || !strchr(load, '/'))
        return UINT_MAX;
    return strtoul(strchr(load, '/') + 1, NULL, 10);
}

static int start(struct kernel *kernel, const struct kernel_options *options, struct error *error)
{
    struct programs *programs = &kernel->programs;
    struct cpu_list possible;
    struct cpu_list present;
    struct sizes sizes;
    int result = cpu_list_read(AT_FDCWD, "/sys/devices/system/cpu/possible", &possible);

    if (!result)
        result = cpu_list_read(AT_FDCWD, "/sys/devices/system/cpu/present", &present);
    if (result)
        return fail(error, result, "cannot count the CPUs (%s): mount /sys", strerror(-result));
    sizes = sizes_plan(sizes_cover(&possible, &present), options->max_cgroups, options->max_threads,
                       count_threads());
    if (options->no_threads)
        sizes.each.events = 0;
    result = programs_load(options, &sizes, programs, error);
    if (!result)
        result = programs_share(programs, &sizes, &kernel->maps, error);
    if (result)
        return result;
    kernel->events = ring_buffer__new(programs_event_fd(programs), pass_event, kernel, NULL);
    if (!kernel->events)
        return fail(error, -errno, "cannot listen for cgroups (%s): allow more memory and files",
                    strerror(errno));
    if (kernel_fallback(kernel))
        log_warning("using the throttle source %s, since %s", programs->throttle_source,
                    kernel_fallback(kernel));
    usage_start(kernel->map_bytes, programs);
    kernel->reader = reader_new(&kernel->maps);
    for (int i = 0; i < AUDITS_AT_START && !reader_audit(kernel->reader); i++)
        poll(NULL, 0, 1);
    return privileges_drop(kernel->maps.groups, error);
}

int kernel_open(const struct kernel_options *options, struct kernel **kernel, struct error *error)
{
    struct kernel *opening;
    int result = require_kernel_release(error);

    if (!result)
        result = require_btf(options->btf_path, error);
    if (!result)
        result = require_privileges(error);
    if (!result)
        result = require_bpf_call(error);
    if (result)
        return result;
    opening = allocate(1, sizeof(*opening));
    result = start(opening, options, error);
    if (result)
        kernel_close(opening);
    else
        *kernel = opening;
    return result;
}

void kernel_close(struct kernel *kernel)
{
    if (!kernel)
        return;
    ring_buffer__free(kernel->events);
    reader_free(kernel->reader);
    programs_unload(&kernel->programs);
    free(kernel);
}

const char *kernel_fallback(const struct kernel *kernel)
{
    return kernel->programs.fallback.text[0] ? kernel->programs.fallback.text : NULL;
}

int kernel_event_fd(const struct kernel *kernel)
{
    return ring_buffer__epoll_fd(kernel->events);
}

void kernel_read_events(struct kernel *kernel, cgroup_event_handler *handle, void *context)
{
    uint64_t lost;

    kernel->handle_event = handle;
    kernel->event_context = context;
    ring_buffer__consume(kernel->events);
    if (kernel->needs_audit)
        reader_audit(kernel->reader);
    kernel->needs_audit = false;
    lost = __atomic_load_n(&kernel->maps.cpus[0].lost[LOSS_CGROUP_EVENT], __ATOMIC_ACQUIRE);
    if (lost != kernel->known_lost_events) {
        kernel->known_lost_events = lost;
        handle(context, &(struct cgroup_event){.type = CGROUP_EVENTS_LOST});
    }
}

struct kernel_reader *kernel_reader(const struct kernel *kernel)
{
    return kernel->reader;
}

const struct maps *kernel_maps(const struct kernel *kernel)
{
    return &kernel->maps;
}

void kernel_describe(struct kernel *kernel, struct snapshot *snapshot)
{
    snapshot->throttle_source = copy_text(kernel->programs.throttle_source);
    snapshot->is_incomplete =
        reader_is_incomplete(kernel->reader) || fentry_is_missing(kernel->programs.fentry);
    snapshot->has_split = !sched_ext_is_enabled();
    for (unsigned cpu = 0; cpu < kernel->maps.sizes.cpus; cpu++)
        kernel->has_stolen |= kernel->maps.cpus[cpu].clocks.stolen != 0;
    snapshot->has_stolen = kernel->has_stolen;
    usage_describe(kernel->map_bytes, &kernel->programs, kernel->reader, snapshot);
}
