#include "analyze/plan/requests.h"

#include <math.h>
#include <string.h>

#include "analyze/severity.h"
#include "base/memory.h"

#define MIN_SHARES 2
#define MAX_SHARES 262144
#define SHARES_PER_CORE 1024
#define DEFAULT_WEIGHT 100
#define MAX_WEIGHT 10000

double shares_for_weight(double weight)
{
    return ceil(MIN_SHARES + (weight - 1) * (MAX_SHARES - MIN_SHARES) / (MAX_WEIGHT - 1));
}

double weight_for_request(double cores, unsigned version)
{
    double shares = fmin(fmax(floor(cores * SHARES_PER_CORE), MIN_SHARES), MAX_SHARES);

    if (version == 1)
        return shares * DEFAULT_WEIGHT / SHARES_PER_CORE;
    return floor(1 + (shares - MIN_SHARES) * (MAX_WEIGHT - 1) / (MAX_SHARES - MIN_SHARES));
}

double request_for_weight(double weight, unsigned version)
{
    if (version == 1)
        return weight / DEFAULT_WEIGHT;
    return shares_for_weight(weight > 1 ? weight + 0.5 : 1) / SHARES_PER_CORE;
}

/* runc from 1.3.2 and crun from 1.23 map 2, 1024 and 262144 shares to 1, 100 and 10000. */
static double request_on_curve(double weight)
{
    return exp2((sqrt(125 * 125 + 4 * 612 * (log10(weight) + 7.0 / 34)) - 125) / 2) /
           SHARES_PER_CORE;
}

double pod_request(const struct snapshot *snapshot, const struct workload *workload)
{
    return request_for_weight(snapshot->groups[workload->group].level.weight,
                              snapshot->cgroup_version);
}

/* A container's request if the runtime maps shares to weights by a line, and if by a curve. */
static void add_request(const struct snapshot *snapshot, const struct workload *workload,
                        double sums[static 2])
{
    if (!workload->alive || !(workload->cpu_weight > 1) ||
        strcmp(workload->name.container, SANDBOX_NAME) == 0)
        return;
    sums[0] += request_for_weight(workload->cpu_weight, snapshot->cgroup_version);
    sums[1] += request_on_curve(workload->cpu_weight);
}

/* `all` has the sums of the pod's containers. The one closer to the pod's request is believed. */
static double others_part(const struct snapshot *snapshot, const struct workload *workload,
                          const double all[static 2])
{
    double pod = pod_request(snapshot, workload);
    bool is_curved = snapshot->cgroup_version == 2 && fabs(all[1] - pod) < fabs(all[0] - pod);
    double own[2] = {0};

    if (workload->qos == QOS_BEST_EFFORT || all[is_curved] == 0)
        return 0;
    add_request(snapshot, workload, own);
    return fmax(all[is_curved] - own[is_curved], 0) * fmin(pod / all[is_curved], 1);
}

double others_request(const struct snapshot *snapshot, const struct workload *workload)
{
    double all[2] = {0};

    for (size_t i = 0; i < snapshot->workload_count; i++)
        if (snapshot->workloads[i].group == workload->group)
            add_request(snapshot, &snapshot->workloads[i], all);
    return others_part(snapshot, workload, all);
}

double container_request(const struct snapshot *snapshot, const struct workload *workload)
{
    return pod_request(snapshot, workload) - others_request(snapshot, workload);
}

double *container_requests(const struct snapshot *snapshot)
{
    const struct workload *workloads = snapshot->workloads;
    AUTO_FREE double *sums = allocate(2 * snapshot->group_count, sizeof(*sums));
    double *requests = allocate(snapshot->workload_count, sizeof(*requests));

    for (size_t i = 0; i < snapshot->workload_count; i++)
        add_request(snapshot, &workloads[i], sums + 2 * (size_t)workloads[i].group);
    for (size_t i = 0; i < snapshot->workload_count; i++)
        requests[i] = pod_request(snapshot, &workloads[i]) -
                      others_part(snapshot, &workloads[i], sums + 2 * (size_t)workloads[i].group);
    return requests;
}

double unrequested_cores(const struct snapshot *snapshot, enum pool pool)
{
    AUTO_FREE bool *is_counted = allocate(snapshot->group_count, sizeof(*is_counted));
    double cores = snapshot->node.pools[pool].cpus;

    for (size_t i = 0; i < snapshot->workload_count; i++) {
        const struct workload *each = &snapshot->workloads[i];

        if (each->alive && each->kind == KIND_POD && each->qos != QOS_BEST_EFFORT &&
            each->pool == pool && !is_counted[each->group]) {
            is_counted[each->group] = true;
            cores -= pod_request(snapshot, each);
        }
    }
    return cores;
}

struct unhindered_use unhindered_use_of(const struct measured_demand *demand, bool is_batch)
{
    const struct usage *before = &demand->before.usage;
    const struct usage *stall = &demand->stall.usage;
    struct unhindered_use use = {.mean = stall->running + stall->stolen};
    /* Threads that wait for each other share a CPU, so they count as one. */
    double cpus = use.mean * stall->runnable / (use.mean + stall->self);

    /* The time before does not explain the stall if even its peaks fit in what the stall got. */
    if (!is_batch && 2 * before->running > use.mean && !is_cpu_bound(before)) {
        use.mean = fmax(use.mean, before->running);
        use.usual_contention = before->self + before->others;
        use.needed_limit = fmax(demand_curve_needed(&demand->before.curve, demand->max_wait), 0);
    } else {
        use.is_hidden = is_cpu_bound(stall);
    }
    use.threads = fmax(use.is_hidden ? round(cpus) : ceil(2 * use.mean), 1);
    return use;
}

double usual_peak(const struct unhindered_use *use)
{
    return fmin(2 * use->mean, use->threads);
}

/* The container waits with its present request, so less than twice that would change little. */
static double raised_request(const struct unhindered_use *use, double present, double wanted)
{
    return fmax(round_cores(fmin(fmax(wanted, 2 * present), use->threads)), present);
}

double modest_request(const struct unhindered_use *use, double present)
{
    return raised_request(use, present, usual_peak(use));
}

/* A limit can be spent in one burst, but a weight gives its share only little by little. */
double ample_request(const struct unhindered_use *use, double present)
{
    return raised_request(use, present,
                          use->is_hidden ? INFINITY : fmax(2 * usual_peak(use), use->needed_limit));
}

double granted_request(double present, double wanted, double share)
{
    double cores = present + share * (wanted - present);
    double steps_per_core = cores < 0.1 ? 1000 : 100;

    return share < 1 ? floor(cores * steps_per_core) / steps_per_core : wanted;
}
