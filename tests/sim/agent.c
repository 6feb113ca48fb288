#include "tests/sim/agent.h"

#include <stdlib.h>

#include "base/memory.h"
#include "tests/sim/checks.h"
#include "tests/sim/host/hooks.h"
#include "tests/sim/host/programs.h"
#include "tests/sim/host/syscalls.h"
#include "tests/sim/oracle.h"
#include "tests/sim/trace.h"

#define DEFAULT_MAX_CGROUPS 4096
#define DEFAULT_MAX_THREADS 32768

struct sim_agent agent;

void sim_halt(void)
{
    reader_free(agent.reader);
    programs_unload();
    free(agent.reported);
    free(oracle.truth);
    model_halt();
    model.options.cpus = 0;
    agent = (struct sim_agent){0};
    oracle = (struct oracle){0};
    hooks = (struct hooks){0};
}

static void pass_time(uint64_t ns)
{
    model.now += ns;
}

void sim_boot(const struct model_options *options, uint64_t seed)
{
    sim_halt();
    random_state = model_seed = seed;
    syscalls = (struct syscalls){.sleep = pass_time};
    oracle.truth = allocate(1, sizeof(*oracle.truth));
    agent.reported = allocate(1, sizeof(*agent.reported));
    model_boot(options);
}

struct sizes agent_sizes(void)
{
    return sizes_plan(model.options.cpus, DEFAULT_MAX_CGROUPS, DEFAULT_MAX_THREADS, 0);
}

void agent_name_cgroup(const struct sim_cgroup *cgroup)
{
    if (agent.reader)
        reader_set_group(agent.reader, cgroup->id, cgroup->group, cgroup->is_neighbor);
}

void agent_attach(const struct sizes *sizes)
{
    const struct settings chosen = {
        .root_id = ROOT_ID,
        .hierarchy_id = model.options.is_cgroup_v1 ? CPU_HIERARCHY : 0,
        .source = profile->source,
        .can_probe_read = !profile->is_locked_down,
        .queues_are_per_cpu = kernel_since(7, 2),
#ifdef __x86_64__
        .keeps_store_order = !profile->is_arm64,
#endif
        .sizes = sizes->each,
    };

    agent.maps = programs_load(&chosen, sizes);
    hooks.are_attached = true;
}

void agent_open(const struct sizes *sizes)
{
    oracle_catch_up();
    if (!hooks.are_attached)
        agent_attach(sizes);
    oracle.is_counting = true;
    agent.reader = reader_new(&agent.maps);
    for (unsigned i = 0; i < model.cgroup_count; i++)
        agent_name_cgroup(model.cgroups[i]);
}

/* A real-time thread comes and goes at once, as the agent's own sleep would make events. */
static void provoke_events(void)
{
    struct sim_cpu *cpu = model.cpus[0];
    struct sim_task *task = task_create(model.root, NULL, cpu);

    cpu_lock(cpu);
    task->task.prio = 0;
    sched_wake(task, cpu);
    cpu_lock(cpu);
    sched_schedule(cpu, LEAVE_PREEMPTED);
    task_begin_exit(task);
    sched_schedule(cpu, LEAVE_DEAD);
    cpu_unlock(cpu);
    task_free(task);
}

void agent_start(const struct sizes *sizes)
{
    const struct sizes defaults = agent_sizes();

    agent_open(sizes ? sizes : &defaults);
    provoke_events();
    agent_audit();
}

static void add_waits(struct wait_histogram *waits, const struct charge *charge)
{
    EXPECT(charge->detail < HISTOGRAM_BUCKETS, "a wait is in no bucket");
    waits->counts[charge->detail] += charge->count;
    waits->ns += charge->ns;
}

static void add_contention(const struct charge *charge, enum sim_source source)
{
    struct cgroup_figures *figures = &agent.reported->cgroups[charge->subject];

    figures->states[SIM_CONTENTION] += charge->ns;
    figures->sources[source] += charge->ns;
}

static void add_blame(const struct charge *charge)
{
    enum sim_source source;

    EXPECT(charge->detail <= model.last_id, "the culprit %lu never existed", charge->detail);
    source = oracle_source(charge->subject, charge->detail);
    add_contention(charge, source);
    if (source != SIM_SELF && charge->subject < BLAMED_IDS && charge->detail < BLAMED_IDS)
        agent.reported->blame[charge->subject][charge->detail] += charge->ns;
}

static void add_bins(struct cgroup_figures *figures, const struct charge *charge)
{
    EXPECT(charge->count == agent.end_bin - agent.first_bin, "the bins are not the reading's");
    figures->readings_without_bins += !charge->bins;
    for (size_t i = 0; charge->bins && charge->subject < BLAMED_IDS && i < charge->count; i++)
        agent.reported->bins[charge->subject][(agent.first_bin + i) % KEPT_BINS] = charge->bins[i];
}

static void add_cgroup_charge(struct cgroup_figures *figures, const struct charge *charge)
{
    static const enum sim_state states[] = {
        [CHARGE_RUNNING] = SIM_RUNNING,
        [CHARGE_STOLEN] = SIM_STOLEN,
        [CHARGE_THROTTLED] = SIM_THROTTLED,
        [CHARGE_WAKEUP] = SIM_WAKEUP,
    };

    switch (charge->type) {
    case CHARGE_RESERVED_RUNNING:
        figures->reserved_running += charge->ns;
        break;
    case CHARGE_SELF:
        add_contention(charge, SIM_SELF);
        break;
    case CHARGE_CONTENTION:
        add_blame(charge);
        break;
    case CHARGE_UNBLAMED:
        EXPECT(charge->detail < SIM_SOURCES, "contention has no source");
        add_contention(charge, charge->detail);
        agent.unblamed += charge->ns;
        break;
    case CHARGE_CONTENTION_WAIT:
        add_waits(&figures->contention_waits, charge);
        break;
    case CHARGE_THROTTLED_WAIT:
        add_waits(&figures->throttled_waits, charge);
        break;
    case CHARGE_BINS:
        add_bins(figures, charge);
        break;
    case CHARGE_BIN_COUNT:
        agent.end_bin = (model.now + model.clock_offset) >> BIN_SHIFT;
        agent.first_bin = agent.end_bin - charge->count;
        break;
    case CHARGE_COUNTER:
        break;
    default:
        figures->states[states[charge->type]] += charge->ns;
    }
}

static void add_charge(void *context, const struct charge *charge)
{
    bool is_of_cpu = charge->type >= CHARGE_CPU_BUSY;

    (void)context;
    EXPECT(charge->ns < 1000000 * SECOND && charge->count < INT32_MAX,
           "a counter fell: a charge of type %d to %lu is %ld ns and %ld", charge->type,
           charge->subject, charge->ns, charge->count);
    EXPECT(is_of_cpu ? charge->subject < model.options.cpus : charge->subject <= model.last_id,
           "%lu, which never existed, has a charge of type %d", charge->subject, charge->type);
    if (charge->type == CHARGE_CPU_BUSY)
        agent.reported->busy[charge->subject] += charge->ns;
    else if (is_of_cpu)
        agent.reported->contended[charge->subject] += charge->ns;
    else
        add_cgroup_charge(&agent.reported->cgroups[charge->subject], charge);
}

void agent_read_racing(void)
{
    agent.readings++;
    reader_read(agent.reader, add_charge, NULL);
}

void agent_read(void)
{
    unsigned long audits = syscalls.audits;

    model.now++;
    oracle_catch_up();
    trace("reading", NULL);
    agent_read_racing();
    if (syscalls.audits != audits)
        task_for_each(oracle_trust);
}

void agent_audit(void)
{
    oracle_catch_up();
    trace("audit", NULL);
    EXPECT(reader_audit(agent.reader), "an audit with nothing in its way could not decide");
    task_for_each(oracle_trust);
}

void agent_reset_errors(void)
{
    struct figures *truth = oracle.truth;
    const struct figures *reported = agent.reported;

    memcpy(truth->cgroups, reported->cgroups, (model.last_id + 1) * sizeof(*truth->cgroups));
    memcpy(truth->busy, reported->busy, sizeof(truth->busy));
    oracle.doubtful = oracle.throttled_while_queued = agent.unblamed = 0;
}

uint64_t agent_lost(enum loss loss)
{
    return reader_usage(agent.reader).lost[loss];
}
