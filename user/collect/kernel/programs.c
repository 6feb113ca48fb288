#include "collect/kernel/programs.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/log.h"
#include "base/memory.h"
#include "collect/kernel/btf_fields.h"
#include "collect/kernel/requirements.h"

#ifdef __clang_analyzer__
/* Or it takes libbpf to free nothing, and sees a leak in the skeleton. */
/* NOLINTNEXTLINE(readability-redundant-declaration) */
void bpf_object__destroy_skeleton(struct bpf_object_skeleton *s)
    __attribute__((ownership_takes(malloc, 1)));
#endif

/* These use the types of bpf/shared.h. */
#include <any_clock.skel.h>
#include <self_clock.skel.h>

enum hook_kind {
    HOOKS_NONE,
    HOOKS_FENTRY,
    HOOKS_KPROBE,
};

struct source_option {
    const char *name;
    enum throttle_source source;
    enum hook_kind hooks;
    const char *field;     /* of struct cfs_rq, that it needs */
    bool needs_probe_read; /* it cannot work under lockdown=confidentiality */
};

/* Best first. A kprobe is sometimes skipped, but fentry can hang: see fentry.h. */
static const struct source_option sources[] = {
    {"self", THROTTLE_SELF, HOOKS_NONE, "throttled_clock_self_time", false},
    {"kprobe", THROTTLE_HOOKS, HOOKS_KPROBE, "throttle_count", true},
    {"fentry", THROTTLE_HOOKS, HOOKS_FENTRY, "throttle_count", false},
    {"pelt", THROTTLE_PELT, HOOKS_NONE, "throttle_count", true},
};

/* What is the same for every attempt. */
struct attempt {
    const struct kernel_options *options;
    const struct sizes *sizes;
    const struct btf *btf;
    bool can_probe_read;
};

__attribute__((format(printf, 2, 0))) static int print_libbpf(enum libbpf_print_level level,
                                                              const char *format, va_list values)
{
    return log_is_verbose() && level != LIBBPF_DEBUG ? vfprintf(stderr, format, values) : 0;
}

static int open_skeleton(struct programs *programs, const struct source_option *option,
                         const char *btf_path)
{
    LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = btf_path);
    struct any_clock *bpf = programs->bpf = allocate(1, sizeof(*bpf));
    int result = any_clock__create_skeleton(bpf);

    if (result)
        return result;
    if (option->source == THROTTLE_SELF)
        bpf->skeleton->data = self_clock__elf_bytes(&bpf->skeleton->data_sz);
    return bpf_object__open_skeleton(bpf->skeleton, &options);
}

static int size_maps(const struct any_clock *bpf, const struct sizes *sizes, bool has_hooks)
{
    const struct cpu_sizes *each = &sizes->each;
    const struct {
        struct bpf_map *map;
        unsigned entries;
    } maps[] = {
        {bpf->maps.cpus, sizes->cpus},
        {bpf->maps.cgroup_rqs, sizes->cpus * each->cgroups},
        {bpf->maps.cgroup_index, sizes->cpus * (each->index / 4)},
        {bpf->maps.waiting_list, sizes->cpus * (each->index / 4)},
        {bpf->maps.waiters, sizes->cpus * each->waiters},
        {bpf->maps.switch_log, sizes->cpus * each->switches},
        {bpf->maps.events, each->events ? sizes->cpus * each->events : 1},
        {bpf->maps.turn_log, sizes->cpus * each->turns},
        {bpf->maps.sample_log, sizes->cpus * each->samples},
        {bpf->maps.counts, sizes->cpus * each->counts},
        {bpf->maps.checkpoint_log, sizes->cpus * each->checkpoints},
        {bpf->maps.throttle_clocks, has_hooks ? sizes->cpus * each->throttle_clocks : 1},
        {bpf->maps.spill, sizes->spill},
        {bpf->maps.corrections, sizes->corrections},
        {bpf->maps.run_queues, sizes->cpus},
        {bpf->maps.groups, sizes->groups},
    };
    int result = 0;

    for (size_t i = 0; i < COUNT_OF(maps) && !result; i++)
        result = bpf_map__set_max_entries(maps[i].map, maps[i].entries);
    return result;
}

static int configure(const struct any_clock *bpf, const struct source_option *option,
                     const struct attempt *attempt, bool can_peek)
{
    bpf->rodata->settings = (struct settings){
        .root_id = attempt->options->root_id,
        .hierarchy_id = attempt->options->hierarchy_id,
        .source = option->source,
        .can_probe_read = attempt->can_probe_read,
        .queues_are_per_cpu = queues_are_per_cpu(attempt->btf),
#ifdef __x86_64__
        .keeps_store_order = true,
#endif
        .sizes = attempt->sizes->each,
    };
    bpf_program__set_autoload(bpf->progs.fentry_throttle, option->hooks == HOOKS_FENTRY);
    bpf_program__set_autoload(bpf->progs.fentry_unthrottle, option->hooks == HOOKS_FENTRY);
    bpf_program__set_autoattach(bpf->progs.fentry_throttle, false);
    bpf_program__set_autoattach(bpf->progs.fentry_unthrottle, false);
    bpf_program__set_autoload(bpf->progs.kprobe_throttle, option->hooks == HOOKS_KPROBE);
    bpf_program__set_autoload(bpf->progs.kprobe_unthrottle, option->hooks == HOOKS_KPROBE);
    bpf_program__set_autoload(bpf->progs.on_attach, can_peek);
    bpf_program__set_autoload(bpf->progs.audit_batch, can_peek);
    bpf_program__set_autoload(bpf->progs.audit_all, can_peek);
    bpf_program__set_autoload(bpf->progs.on_runtime, !can_peek);
    bpf_program__set_autoload(bpf->progs.audit_visible, !can_peek);
    return size_maps(bpf, attempt->sizes, option->hooks != HOOKS_NONE);
}

static int attach(struct programs *programs, const struct source_option *option)
{
    struct any_clock *bpf = programs->bpf;
    /* A throttling must not be seen without its end. */
    struct bpf_program *const pair[] = {bpf->progs.fentry_unthrottle, bpf->progs.fentry_throttle};
    int result = any_clock__attach(bpf);

    if (result || option->hooks != HOOKS_FENTRY)
        return result;
    return fentry_attach(pair, bpf_map__fd(bpf->maps.groups), &programs->fentry);
}

/* On failure, `why` is a few words with no remedy. */
static int try_source(const struct source_option *option, const struct attempt *attempt,
                      struct programs *programs, struct error *why)
{
    int result;

    if (!field_type(attempt->btf, "cfs_rq", option->field))
        return fail(why, -ENOTSUP, "the kernel has no cfs_rq.%s", option->field);
    if (option->needs_probe_read && !attempt->can_probe_read)
        return fail(why, -ENOTSUP, "lockdown forbids it");
    if (option->hooks != HOOKS_NONE && ftrace_is_switched_off())
        return fail(why, -ENOTSUP, "it never fires while kernel.ftrace_enabled is 0");
    result = open_skeleton(programs, option, attempt->options->btf_path);
    if (result)
        return fail(why, result, "libbpf cannot read the programs: %s", strerror(-result));
    result = configure(programs->bpf, option, attempt,
                       option->source == THROTTLE_SELF || attempt->can_probe_read);
    if (!result)
        result = any_clock__load(programs->bpf);
    if (result)
        return fail(why, result, "the kernel refuses to load it: %s", strerror(-result));
    result = attach(programs, option);
    if (result)
        return fail(why, result, "the kernel refuses to attach it: %s", strerror(-result));
    programs->throttle_source = option->name;
    return 0;
}

/* Before 5.11 maps count against RLIMIT_MEMLOCK. Only CAP_SYS_RESOURCE lifts the hard limit. */
static void raise_memlock_limit(void)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

    if (setrlimit(RLIMIT_MEMLOCK, &limit) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_MEMLOCK, &limit);
    }
}

static int explain_failure(const struct attempt *attempt, int result, const char *name,
                           const struct error *why, bool was_forced, struct error *error)
{
    struct rlimit limit;

    if (result == -EPERM && field_type(attempt->btf, "bpf_map_memory", "pages") &&
        getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        return fail(error, result,
                    "the BPF maps do not fit in RLIMIT_MEMLOCK (%llu KiB): raise it (ulimit -l), "
                    "or add CAP_SYS_RESOURCE",
                    (unsigned long long)limit.rlim_cur / 1024);
    if (result == -ENOMEM || result == -E2BIG)
        return fail(error, result,
                    "the BPF maps do not fit in memory: raise the memory limit, or lower "
                    "--max-workloads and --max-threads");
    if (was_forced)
        return fail(error, result,
                    "the throttle source %s does not work here (%s): leave --throttle-source out, "
                    "or add --verbose for the kernel's reasons",
                    name, why->text);
    if (result == -EPERM)
        return fail(error, result,
                    "the kernel does not permit BPF programs: run outside user namespaces, and let "
                    "seccomp and the security module allow bpf(2)");
    return fail(error, result,
                "no throttle source works here (%s: %s): add --verbose for the kernel's reasons%s",
                name, why->text,
                attempt->can_probe_read ? "" : ", or boot with lockdown=integrity or Linux 6.6+");
}

static int try_sources(const struct attempt *attempt, struct programs *programs,
                       struct error *error)
{
    const char *forced = attempt->options->throttle_source;
    struct error why = {"there is no such source"};
    struct error fallback = {""};
    const char *name = forced;
    int result = -EINVAL;

    if (forced && strcmp(forced, "auto") == 0)
        forced = NULL;
    if (!field_type(attempt->btf, "cfs_rq", "throttle_count"))
        return fail(error, -ENOTSUP,
                    "the kernel has no CPU quotas: boot one built with CONFIG_CFS_BANDWIDTH=y");
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        if (forced && strcmp(forced, sources[i].name) != 0)
            continue;
        name = sources[i].name;
        result = try_source(&sources[i], attempt, programs, &why);
        if (!result) {
            programs->fallback = fallback;
            return 0;
        }
        log_debug("not using the throttle source %s: %s", name, why.text);
        /* A source that this kernel is too old for was never the best. */
        if (!fallback.text[0] && field_type(attempt->btf, "cfs_rq", sources[i].field))
            fail(&fallback, result,
                 "the better source %s does not work here (%s): add --verbose for the kernel's "
                 "reasons",
                 name, why.text);
        programs_unload(programs);
    }
    return explain_failure(attempt, result, name, &why, forced, error);
}

int programs_load(const struct kernel_options *options, const struct sizes *sizes,
                  struct programs *programs, struct error *error)
{
    struct attempt attempt = {.options = options, .sizes = sizes};
    struct btf *btf;
    int result;

    libbpf_set_print(print_libbpf);
    raise_memlock_limit();
    btf = options->btf_path ? btf__parse(options->btf_path, NULL) : btf__load_vmlinux_btf();
    if (!btf)
        return fail(error, -EINVAL, "%s is not BTF that libbpf can read: %s",
                    options->btf_path ? options->btf_path : "the kernel's type information",
                    options->btf_path ? "leave --btf out" : "build with a newer libbpf");
    attempt.btf = btf;
    attempt.can_probe_read = can_probe_read();
    result = try_sources(&attempt, programs, error);
    btf__free(btf);
    return result;
}

void programs_unload(struct programs *programs)
{
    for (size_t i = 0; i < programs->mapping_count; i++)
        munmap(programs->mappings[i].address, programs->mappings[i].size);
    fentry_close(programs->fentry);
    any_clock__destroy(programs->bpf);
    *programs = (struct programs){0};
}

static void *map_array(struct programs *programs, const struct bpf_map *map, int *result)
{
    size_t size = (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
    void *address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

    if (address == MAP_FAILED)
        *result = -errno;
    else
        programs->mappings[programs->mapping_count++] = (struct mapping){address, size};
    return address;
}

int programs_share(struct programs *programs, const struct sizes *sizes, struct maps *maps,
                   struct error *error)
{
    const struct any_clock *bpf = programs->bpf;
    bool can_peek = bpf_program__autoload(bpf->progs.audit_all);
    int result = 0;

    *maps = (struct maps){
        .sizes = *sizes,
        .spill = bpf_map__fd(bpf->maps.spill),
        .corrections = bpf_map__fd(bpf->maps.corrections),
        .groups = bpf_map__fd(bpf->maps.groups),
        .split_batch = bpf_program__fd(bpf->progs.split_batch),
        .describe_batch = bpf_program__fd(bpf->progs.describe_batch),
        .audit_batch = can_peek ? bpf_program__fd(bpf->progs.audit_batch) : -1,
        .audit_all = can_peek ? bpf_program__fd(bpf->progs.audit_all) : -1,
        .audit_visible = can_peek ? -1 : bpf_link__fd(bpf->links.audit_visible),
        .sees_all_threads = can_peek || is_in_first_pid_namespace(),
    };
    maps->node = map_array(programs, bpf->maps.node, &result);
    maps->cpus = map_array(programs, bpf->maps.cpus, &result);
    maps->cgroup_rqs = map_array(programs, bpf->maps.cgroup_rqs, &result);
    maps->waiters = map_array(programs, bpf->maps.waiters, &result);
    maps->turn_log = map_array(programs, bpf->maps.turn_log, &result);
    maps->sample_log = map_array(programs, bpf->maps.sample_log, &result);
    maps->checkpoint_log = map_array(programs, bpf->maps.checkpoint_log, &result);
    maps->events = map_array(programs, bpf->maps.events, &result);
    maps->counts = map_array(programs, bpf->maps.counts, &result);
    if (result)
        return fail(error, result, "cannot map a BPF array (%s): allow more memory",
                    strerror(-result));
    return 0;
}

int programs_event_fd(const struct programs *programs)
{
    return bpf_map__fd(programs->bpf->maps.cgroup_events);
}

const struct bpf_map *programs_map(const struct programs *programs, enum filling_map map)
{
    const struct any_clock *bpf = programs->bpf;
    const struct bpf_map *const maps[FILLING_MAPS] = {
        [MAP_CGROUP_RQS] = bpf->maps.cgroup_rqs,   [MAP_COUNTS] = bpf->maps.counts,
        [MAP_WAITERS] = bpf->maps.waiters,         [MAP_SPILL] = bpf->maps.spill,
        [MAP_CORRECTIONS] = bpf->maps.corrections, [MAP_GROUPS] = bpf->maps.groups,
    };

    return maps[map];
}

uint64_t programs_recursion_misses(const struct programs *programs)
{
    struct bpf_program *program;
    uint64_t misses = 0;

    bpf_object__for_each_program(program, programs->bpf->obj)
    {
        struct bpf_prog_info info = {0};
        __u32 size = sizeof(info);

        if (bpf_program__autoload(program) &&
            bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
            misses += info.recursion_misses;
    }
    return misses;
}
