/* A thread of the host for each CPU, and one that reads, so that the protocols really race. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "tests/sim/agent.h"
#include "tests/sim/chaos.h"
#include "tests/sim/checks.h"
#include "tests/sim/host/hooks.h"
#include "tests/sim/host/syscalls.h"
#include "tests/sim/load.h"
#include "tests/sim/oracle.h"

#define CPUS 4
#define READER CPUS
#define THREADS 16
#define DURATION (60 * MILLISECOND)
#define MAX_STEP (20 * MICROSECOND)
/* The host may stop a thread for long. The model's clock then waits, as a kernel's step is short.
 */
#define MAX_LAG (100 * MICROSECOND)

static unsigned features;
static uint64_t end;
/* When each CPU, and the reader, began what it is doing. */
static _Atomic uint64_t began[CPUS + 1];

static uint64_t check_in(unsigned who)
{
    uint64_t now = model.now;

    began[who] = now;
    return now;
}

static bool may_advance(void)
{
    for (unsigned i = 0; i <= READER; i++)
        if (time_since(model.now, began[i]) > MAX_LAG)
            return false;
    return true;
}

/* Lets others overtake now and then, however few CPUs the host has. */
static void give_way(void)
{
    if (one_in(200))
        sched_yield();
}

static void *run_cpu(void *argument)
{
    struct sim_cpu *cpu = argument;

    random_state = model_seed << 8 | cpu->number;
    while (check_in(cpu->number) < end) {
        if (may_advance()) {
            model.now += 1 + random_below(MAX_STEP);
            chaos_step(cpu);
        } else {
            sched_yield();
        }
    }
    began[cpu->number] = NEVER;
    return NULL;
}

static void wait_for(uint64_t ns)
{
    uint64_t until = MIN(model.now + ns, end);

    while (check_in(READER) < until)
        sched_yield();
}

/* The reader sleeps until a hook ends, which is soon in a kernel. So the model's clock waits. */
static void sleep_in_reading(uint64_t ns)
{
    (void)ns;
    sched_yield();
}

/* The reading and the oracle look at different moments, up to a few lags apart. */
static void check_close(void)
{
    int64_t max = 4 * MAX_LAG * THREADS + 2 * oracle.doubtful;

    oracle_catch_up();
    EXPECT(state_error() <= max, "a reading is off by %ld ns, and may be by %ld", state_error(),
           max);
}

static void race(enum profile_name kernel, uint64_t seed)
{
    pthread_t threads[CPUS];
    int64_t shortfall;
    int64_t allowed;
    int64_t total;

    chaos_boot(kernel, seed, CPUS, (struct chaos_options){features, 3, THREADS, MAX_STEP});
    agent_start(NULL);
    syscalls.sleep = sleep_in_reading;
    hooks.pause = give_way;
    end = model.now + DURATION;
    for (unsigned i = 0; i <= READER; i++)
        began[i] = model.now;
    for (unsigned i = 0; i < CPUS; i++)
        CHECK_INT(pthread_create(&threads[i], NULL, run_cpu, model.cpus[i]), 0);
    while (model.now < end) {
        wait_for(random_span(2 * MILLISECOND));
        if (one_in(8))
            reader_audit(agent.reader);
        check_in(READER);
        agent_read_racing();
        check_close();
    }
    began[READER] = NEVER;
    for (unsigned i = 0; i < CPUS; i++)
        pthread_join(threads[i], NULL);
    hooks.pause = NULL;

    chaos_drain();
    agent_read();
    check_close();
    /*
     * A racing reading may take a counter too far, and with no later time it stays there. But none
     * may be short. Only moves, and throttling under lockdown, are dated without the lock.
     */
    allowed = oracle.doubtful;
    if (features & CHAOS_MOVES || profile->is_locked_down)
        allowed += 4 * MAX_LAG * THREADS;
    total = total_of(agent.reported, SIM_STATES);
    shortfall = (state_error() - (total - total_of(oracle.truth, SIM_STATES))) / 2;
    EXPECT(shortfall <= allowed, "%ld ns are missing, and %ld may be", shortfall, allowed);
    model.now += SECOND;
    agent_read();
    EXPECT(total_of(agent.reported, SIM_STATES) == total, "a thread that sleeps is still counted");
    if (!allowed)
        check_waits();
    check_losses(0);
}

TEST(races_between_cpus_and_the_reader)
{
    features = CHAOS_QUOTAS | CHAOS_NESTED_QUOTAS | CHAOS_EXITS | CHAOS_REAL_TIME |
               CHAOS_PREEMPTS_BEFORE_SLEEP;
    for_each_kernel(1, race);
}

TEST(races_with_migrations)
{
    features = CHAOS_EXACT & ~(CHAOS_MOVES | CHAOS_CHURN);
    for_each_kernel(1, race);
}

TEST(races_with_moves)
{
    features = CHAOS_EXACT & ~CHAOS_CHURN;
    for_each_kernel(1, race);
}

static struct cgroup_rq *torn;

/* A hook has stopped between two stores, as when a hypervisor takes its CPU. */
static void stop_within_hook(void)
{
    torn = &agent.maps.cgroup_rqs[agent.maps.cpus->turn.slot];
    torn->sums.running += 1000 * SECOND;
    agent.maps.cpus->sequence += agent.maps.cpus->sequence != 0;
}

static void finish_hook(uint64_t ns)
{
    (void)ns;
    EXPECT(torn, "the reader waits for a hook that has ended");
    torn->sums.running -= 1000 * SECOND;
    agent.maps.cpus->sequence += agent.maps.cpus->sequence != 0;
    torn = NULL;
}

static void let_time_pass(uint64_t ns)
{
    model.now += ns;
}

static void tear_sums(enum profile_name kernel, uint64_t seed)
{
    chaos_boot(kernel, seed, 1, (struct chaos_options){.threads = 8, .longest_step = MILLISECOND});
    agent_start(NULL);
    while (!agent.maps.cpus->turn.slot)
        chaos_run(100);
    stop_within_hook();
    syscalls.sleep = finish_hook;
    agent_read();
    EXPECT(!torn, "the reader did not wait for the hook");
    check_states();

    /* This hook outlasts the reader's timeout. */
    stop_within_hook();
    syscalls.sleep = let_time_pass;
    end = model.now + HOOK_TIMEOUT + 200 * MICROSECOND;
    agent_read();
    EXPECT(model.now <= end, "the reader waited %lu ns too long", model.now - end);
    finish_hook(0);
    chaos_run(100);
    agent_read();
    check_states();
}

TEST(a_reading_within_a_hook_waits_and_loses_nothing)
{
    for_each_kernel(1, tear_sums);
}

static struct {
    uint64_t sequence;
    uint32_t checksums;
} last_seen;

/* What the reader would accept must be the same whenever the sequence is. */
static void check_sequence(void)
{
    const struct cpu_state *state = agent.maps.cpus;
    uint32_t checksums = 0;

    if (state->sequence == 0 || state->sequence % 2)
        return;
    for (unsigned slot = SLOT_OTHER; slot < SLOT_FIRST + state->slots; slot++)
        checksums += cgroup_rq_checksum(&agent.maps.cgroup_rqs[slot]);
    EXPECT(state->sequence != last_seen.sequence || checksums == last_seen.checksums,
           "a cgroup_rq changed outside an event");
    last_seen.sequence = state->sequence;
    last_seen.checksums = checksums;
}

static void watch_sequence(enum profile_name kernel, uint64_t seed)
{
    chaos_boot(kernel, seed, 2, (struct chaos_options){CHAOS_EXACT, 3, THREADS, MILLISECOND});
    agent_start(NULL);
    last_seen.sequence = 0;
    hooks.pause = check_sequence;
    for (unsigned step = 0; step < 2000; step++) {
        chaos_run(1);
        EXPECT(agent.maps.cpus->sequence % 2 == 0, "an event did not end");
    }
    hooks.pause = NULL;
}

TEST(hooks_change_sums_only_while_the_sequence_is_odd)
{
    for_each_kernel(1, watch_sequence);
}
