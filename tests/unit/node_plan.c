/* The plan for a node, on made samples of cgroup v1, where a weight of 100 is one core. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analyze/analyzer.h"
#include "base/clock.h"
#include "render/explanation/explanation.h"
#include "render/view_json.h"
#include "sample.h"
#include "unit.h"

#define SNAPSHOT AUTO(snapshot_release) struct snapshot
#define CALM_SECONDS 10
#define LONG_NAME "checkout-service-canary-europe-west1-primary-7d9f8b6c5d-"
#define LONGEST_LABEL LONG_NAME "abcdefg"

enum {
    KUBEPODS = 1,
    BURSTABLE,
    BEST_EFFORT,
    SYSTEM,
};

enum behavior {
    STALLED,  /* a service that used `calm` cores, and now has a backlog */
    SPINNING, /* threads that never sleep */
    SERVING,  /* a service that keeps up */
};

struct made_pod {
    const char *name; /* a path for a unit */
    enum behavior behavior;
    enum qos qos;
    double request;
    double running; /* in the stall */
    double calm;
    unsigned replicas;
    double limit;     /* of a Burstable pod */
    double throttled; /* in the stall; before it, for as long as it ran */
    bool has_longest_names;
};

struct made_stall {
    unsigned cpus;
    struct made_pod pods[4];
};

static void add_made_pod(struct snapshot *node, const struct made_pod *pod, unsigned replica,
                         double seconds)
{
    AUTO_FREE char *name = format_text(pod->replicas ? "%s%u" : "%s", pod->name, replica);
    struct workload *workload = pod->has_longest_names
                                    ? sample_container(node, LONGEST_LABEL, name, LONGEST_LABEL)
                                    : sample_container(node, "payments-production", name, "app");
    struct group *group = &node->groups[workload->group];
    double calm = fmin(seconds, CALM_SECONDS) * pod->calm;
    double stall = fmax(seconds - CALM_SECONDS, 0);
    double threads[] = {
        [STALLED] = 1, [SPINNING] = 2 * ceil(pod->running), [SERVING] = 1.5 * pod->running};
    size_t parents[] = {SYSTEM, KUBEPODS, BURSTABLE, BEST_EFFORT};

    workload->qos = pod->qos;
    workload->is_older_than_agent = true;
    workload->cpu_weight = fmax(100 * pod->request, 0.2);
    workload->times.running = sample_ns(calm + stall * pod->running);
    workload->times.contention[pod->behavior == STALLED ? SOURCE_NEIGHBOR : SOURCE_SELF] =
        sample_ns(stall * (threads[pod->behavior] - pod->running));
    workload->wakeup_stats.sleeps =
        (uint64_t)(1000 * (calm + (pod->behavior == SERVING) * stall * pod->running));
    if (pod->behavior == STALLED)
        workload->counters[COUNTER_DELAYED_WORK] = sample_ns(stall * pod->running);
    if (pod->behavior == SERVING)
        workload->curve.time = workload->curve.busy = sample_ns(pod->calm > 0 ? seconds : stall);
    if (pod->qos == QOS_GUARANTEED)
        workload->limit = (struct limit){LIMIT_OWN, pod->request, .period = 100 * MILLISECOND};
    if (pod->limit > 0) {
        workload->limit = (struct limit){LIMIT_OWN, pod->limit, .period = 100 * MILLISECOND};
        workload->times.throttled = sample_ns(calm + stall * pod->throttled);
        workload->curve.time = workload->curve.busy = node->uptime;
        workload->curve.work = workload->times.running;
    }
    group->level = (struct level){NULL, workload->cpu_weight, parents[pod->qos]};
    node->levels[BURSTABLE - 1].weight += pod->qos == QOS_BURSTABLE ? group->level.weight : 0;
    node->node.pools[POOL_SHARED].busy += workload->times.running;
    if (pod->qos != QOS_NONE)
        return;
    workload->kind = KIND_UNIT;
    name_free(&workload->name);
    name_free(&group->name);
    workload->name = name_new("", "", "", name);
    group->name = name_copy(&workload->name);
}

/* A stalled pod waits behind the last eight others, in proportion to their CPU time. */
static void add_blame(struct snapshot *node, const struct made_stall *stall, double seconds)
{
    AUTO_FREE double *running = allocate(node->group_count, sizeof(*running));
    size_t first = node->group_count > 8 ? node->group_count - 8 : 0;
    size_t count = 0;
    double all = 0;

    for (const struct made_pod *pod = stall->pods; pod->name; pod++)
        for (unsigned i = 0; i == 0 || i < pod->replicas; i++)
            all += running[count++] = pod->running;
    for (size_t victim = 0; victim < count; victim++)
        for (size_t i = first; i < count; i++)
            if (i != victim && node->workloads[victim].times.contention[SOURCE_NEIGHBOR] > 0)
                sample_blame(node, victim, &node->groups[i].name, 1 + i,
                             (seconds - CALM_SECONDS) * (1 - running[victim]) * running[i] /
                                 (all - running[victim]));
}

static struct snapshot *made_sample(const struct made_stall *stall, double seconds)
{
    struct snapshot *node = sample_node(seconds);
    const struct level levels[] = {{"/kubepods", 100 * stall->cpus, 0},
                                   {"/kubepods/burstable", 0, KUBEPODS},
                                   {"/kubepods/besteffort", 0.2, KUBEPODS},
                                   {"/system.slice", 1000, 0}};

    node->cgroup_version = 1;
    node->node.pools[POOL_SHARED].cpus = stall->cpus;
    node->node.pools[POOL_SHARED].capacity = stall->cpus * node->uptime;
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        *APPEND(node->levels, node->level_count) =
            (struct level){copy_text(levels[i].cgroup), levels[i].weight, levels[i].parent};
    for (const struct made_pod *pod = stall->pods; pod->name; pod++)
        for (unsigned i = 0; i == 0 || i < pod->replicas; i++)
            add_made_pod(node, pod, i, seconds);
    add_blame(node, stall, seconds);
    return node;
}

/* Of the workload with that number, over the five seconds of the stall. */
static struct diagnosis explain(const struct made_stall *stall, size_t subject)
{
    AUTO(basis_free)
    struct basis basis = {.before = {made_sample(stall, 0), made_sample(stall, CALM_SECONDS)}};
    SNAPSHOT *last = made_sample(stall, CALM_SECONDS + 5);
    struct view *view = view_new(basis.before.last, last, &default_verdict_rule);
    struct diagnosis diagnosis =
        diagnosis_based_on(&basis, view, &view->groups[subject].sum, &default_verdict_rule, last);

    diagnosis.own_view = view;
    return diagnosis;
}

#define DIAGNOSIS AUTO(diagnosis_free) struct diagnosis

/* The answer on a terminal of 80 by 24, which it must fit, as one line. Valid until the next. */
static const char *words_of(const struct diagnosis *diagnosis)
{
    static struct buffer text;
    size_t rows = 0;

    buffer_free(&text);
    render_diagnosis(diagnosis, (struct answer_layout){80, 22, .hint = "More: --details"}, &text);
    for (char *line = text.data, *end; (end = strchr(line, '\n')); line = end + 1) {
        rows += end == line ? 1 : (size_t)(end - line + 79) / 80;
        *end = ' ';
    }
    CHECK(rows <= 22);
    return text.data;
}

static double planned_requests(const struct advice *advice)
{
    double sum = 0;

    for (size_t i = 0; i < advice->fix_count; i++)
        sum += advice->fixes[i].setting == CHANGE_REQUEST ? advice->fixes[i].to : 0;
    return sum;
}

static const struct made_stall behind_batch = {
    2,
    {{LONG_NAME, STALLED, QOS_BURSTABLE, 0.02, .running = 0.026, 0.06, 12},
     {LONG_NAME "train", SPINNING, QOS_BURSTABLE, 1.3, .running = 1.688}}};

TEST(plan_lowers_batch_work_whoever_is_asked)
{
    for (size_t subject = 0; subject <= 12; subject++) {
        DIAGNOSIS diagnosis = explain(&behind_batch, subject);
        const struct advice *advice = &diagnosis.advice;

        CHECK_INT(advice->fix_count, 1);
        CHECK_TEXT(advice->fixes[0].target.pod, LONG_NAME "train");
        CHECK_CONTAINS(words_of(&diagnosis), "from 1300m to 10m. Batch work is inferred");
        CHECK_CONTAINS(words_of(&diagnosis),
                       subject < 12 ? "train, along with 11 other pods" : " is stalling 12 pods");
        CHECK_INT(advice->alternative_count, subject < 12);
    }
}

/* Without a curve a peak is twice the mean, and beside busy neighbors a request is twice that. */
TEST(plan_gives_a_victim_its_own_change_and_predicts_only_what_it_can)
{
    static const struct made_stall stall = {
        2,
        {{"web", STALLED, QOS_BURSTABLE, 0.05, .running = 0.065, 0.1},
         {"train", SPINNING, QOS_BURSTABLE, 1.5, .running = 1.935}}};
    struct made_stall unexplained = stall;
    struct made_stall busier = stall;
    DIAGNOSIS diagnosis = explain(&stall, 0);
    DIAGNOSIS other = {0};
    DIAGNOSIS uncertain = {0};
    const struct choices *choices = &diagnosis.advice.plan.choices;

    CHECK_CONTAINS(words_of(&diagnosis), "not yours, raise the request of app from 50m to 400m.");
    /* On each CPU the job then weighs 5m against the victim's 50m. */
    CHECK_INT(choices->count, 1);
    CHECK_INT(choices->items[0].change, CHANGE_CULPRIT_REQUEST);
    CHECK_NEAR(choices->items[0].prediction.contention, 0.1 * 5 / 50, 0.001);

    /* With more use, it may wait 0.025 s/s longer than the weights imply. */
    busier.pods[0].calm = 0.25;
    uncertain = explain(&busier, 0);
    CHECK_INT(uncertain.advice.plan.choices.count, 0);

    /* By these weights it would have half of a CPU. */
    unexplained.pods[1].request = 0.1;
    other = explain(&unexplained, 0);
    CHECK_INT(other.advice.plan.choices.count, 0);
    CHECK_INT(other.advice.fix_count, 1);
}

TEST(plan_lowers_two_batch_jobs_and_gives_a_best_effort_pod_a_request)
{
    static const struct made_stall stall = {
        2,
        {{LONG_NAME "web", STALLED, QOS_BEST_EFFORT, 0, .running = 0.003, 0.1},
         {LONG_NAME "train", SPINNING, QOS_BURSTABLE, 0.8, .running = 0.998, .replicas = 2}}};
    DIAGNOSIS diagnosis = explain(&stall, 0);
    DIAGNOSIS culprit = explain(&stall, 2);

    CHECK_INT(diagnosis.advice.fix_count, 3);
    CHECK_NEAR(planned_requests(&diagnosis.advice), 0.01 + 0.01 + 0.2, 1e-9);
    CHECK_NEAR(planned_requests(&culprit.advice), 0.01 + 0.01 + 0.2, 1e-9);
    CHECK_CONTAINS(words_of(&diagnosis), " more change");
    CHECK_CONTAINS(words_of(&culprit), " is helping to stall ");
}

TEST(plan_lowers_a_build_that_sleeps_often_but_not_a_service_that_once_used_less)
{
    for (int was_calm = 0; was_calm <= 1; was_calm++) {
        struct made_stall stall = {
            2,
            {{LONG_NAME, STALLED, QOS_BURSTABLE, 0.01, .running = 0.04, 0.1, 3},
             {"build", SERVING, QOS_BURSTABLE, 1.2, .running = 1.88, was_calm * 0.5}}};
        DIAGNOSIS diagnosis = explain(&stall, 1);
        const struct advice *advice = &diagnosis.advice;
        int lowered = 0;

        for (size_t i = 0; i < advice->fix_count; i++)
            lowered += strcmp(advice->fixes[i].target.pod, "build") == 0;
        CHECK_INT(lowered, !was_calm);
    }
}

TEST(plan_leaves_a_guaranteed_pod_and_a_service_alone_and_stays_within_the_pool)
{
    static const struct made_pod culprits[] = {
        {"train", SPINNING, QOS_GUARANTEED, 1.2, .running = 1.2},
        {"search", SERVING, QOS_BURSTABLE, 1.2, .running = 1.2}};

    for (size_t i = 0; i < COUNT_OF(culprits); i++) {
        struct made_stall stall = {
            2, {{LONG_NAME, STALLED, QOS_BURSTABLE, 0.01, .running = 0.04, 0.1, 3}, culprits[i]}};
        DIAGNOSIS diagnosis = explain(&stall, 1);
        const struct advice *advice = &diagnosis.advice;

        CHECK_INT(advice->fix_count, 3);
        for (size_t k = 0; k < advice->fix_count; k++)
            CHECK(advice->fixes[k].to >= 0.2 && strstr(advice->fixes[k].target.pod, LONG_NAME));
        CHECK(planned_requests(advice) <= 2 - 1.2);
        CHECK(!strstr(words_of(&diagnosis), "too small"));
        CHECK_INT(advice->alternative_count, 0);
    }
}

/* Its limit held it back before the stall. In the stall it seldom gets enough CPU to reach it. */
TEST(plan_comes_with_the_limit_that_contention_masks)
{
    struct made_stall stall = {
        2,
        {{"web", STALLED, QOS_BURSTABLE, 0.05, .running = 0.065, 0.1, .limit = 0.15, 0.01},
         {"train", SPINNING, QOS_BURSTABLE, 1.5, .running = 1.935}}};
    DIAGNOSIS masked = explain(&stall, 0);
    DIAGNOSIS plain = {0};

    CHECK_INT(masked.advice.fix_count, 2);
    CHECK_CONTAINS(words_of(&masked), "to 10m, and raise the limit of app in this pod from 150m");

    stall.pods[0].throttled = 0.5;
    stall.pods[0].replicas = 2;
    plain = explain(&stall, 0);
    CHECK_INT(plain.advice.fix_count, 2);
    CHECK_CONTAINS(words_of(&plain), "train, along with 1 other pod, and by its CPU limit");
}

TEST(plan_with_every_caveat_fits_a_screen)
{
    static const struct made_stall stall = {
        2,
        {{LONG_NAME, STALLED, QOS_BURSTABLE, 0.01, .running = 0.026, 0.06, 12, 0.1, 0.01},
         {LONG_NAME "build", SERVING, QOS_BURSTABLE, 1.3, .running = 1.688, 0.1}}};

    for (size_t subject = 5; subject <= 12; subject += 7) {
        DIAGNOSIS diagnosis = explain(&stall, subject);

        CHECK_CONTAINS(words_of(&diagnosis), "node is too small");
        CHECK_CONTAINS(words_of(&diagnosis), "If it can wait, lower its request");
    }
}

TEST(plan_with_the_longest_names_fits_a_screen)
{
    for (enum behavior behavior = SPINNING; behavior <= SERVING; behavior++) {
        struct made_stall stall = {
            2,
            {{LONG_NAME "abcde", STALLED, QOS_BURSTABLE, 0.01, 0.026, 0.06, 12, 0.1, 0.01, true},
             {LONGEST_LABEL, behavior, QOS_BURSTABLE, 1.3, 1.688, 0.1 * (behavior == SERVING),
              .has_longest_names = true}}};

        for (size_t subject = 5; subject <= 12; subject += 7) {
            DIAGNOSIS diagnosis = explain(&stall, subject);

            CHECK_CONTAINS(words_of(&diagnosis), behavior == SERVING ? "too small"
                                                                     : LONGEST_LABEL
                                                     " patch pod " LONGEST_LABEL);
        }
    }
}

TEST(plan_keeps_its_other_commands_when_one_workload_has_ended)
{
    static const struct made_stall stall = {
        2,
        {{"web", STALLED, QOS_BURSTABLE, 0.01, .running = 0.04, 0.1, 3},
         {"train", SPINNING, QOS_GUARANTEED, 1.2, .running = 1.2}}};

    for (size_t ended = 0; ended < 3; ended++) {
        DIAGNOSIS diagnosis = explain(&stall, 3);
        struct advice *advice = &diagnosis.advice;
        SNAPSHOT *newest = made_sample(&stall, CALM_SECONDS + 60);

        newest->workloads[ended].alive = false;
        advice_find_changes(advice, newest);
        CHECK_INT(advice->fix_count, 3);
        for (const struct fix *fix = advice->fixes; fix < advice->fixes + 3; fix++) {
            AUTO(instructions_free) struct instructions how = instructions_for(advice, fix);

            CHECK_INT(!how.command, fix->row->after->serial == newest->workloads[ended].serial);
        }
        CHECK_CONTAINS(words_of(&diagnosis), "may have ended.");
        CHECK_CONTAINS(words_of(&diagnosis), "kubectl");
    }
}

/* Twelve peaks of 0.12 need 1.44 cores of requests, and the job leaves 0.7. */
TEST(plan_says_when_the_requests_do_not_fit)
{
    struct made_stall stall = behind_batch;
    DIAGNOSIS diagnosis = {0};

    stall.pods[1].qos = QOS_GUARANTEED;
    diagnosis = explain(&stall, 5);
    CHECK_NEAR(diagnosis.advice.plan.shortfall, 1.44 - 0.7, 0.011);
    CHECK_TEXT(diagnosis.advice.plan.move->row->name->pod, LONG_NAME "train");
    CHECK(planned_requests(&diagnosis.advice) <= 0.7);
    CHECK_CONTAINS(words_of(&diagnosis), "not be enough: the node is too small by at least 0.7");
    CHECK_CONTAINS(words_of(&diagnosis), "cores of requests. Move");
    CHECK_CONTAINS(words_of(&diagnosis), "train, which uses 1.7, to another node");
    CHECK(!strstr(words_of(&diagnosis), "lower its request"));
}

/* The means add up to 2.5 cores, and the largest service's peak is 0.7 above its mean. */
TEST(plan_changes_nothing_on_an_overloaded_node)
{
    static const struct made_stall stall = {
        2,
        {{"api", STALLED, QOS_BURSTABLE, 0.3, .running = 0.4, 0.45, 4},
         {"db", STALLED, QOS_BURSTABLE, 0.3, .running = 0.4, 0.7}}};
    DIAGNOSIS diagnosis = explain(&stall, 0);
    AUTO_BUFFER struct buffer json = {0};

    CHECK_INT(diagnosis.advice.fix_count, 0);
    CHECK_CONTAINS(words_of(&diagnosis), "by other work on its CPUs, along with 4 other pods");
    CHECK_CONTAINS(words_of(&diagnosis),
                   "by at least 1.2 cores. Fix: move payments-production/db,");
    render_diagnosis_json(&diagnosis, &json);
    CHECK_CONTAINS(json.data, "\"node_too_small\":{\"cores\":1.2,\"bound\":\"lower\",\"move\":{");
}

TEST(plan_lowers_the_slice_of_a_daemon)
{
    static const struct made_stall behind_daemon = {
        2,
        {{"web", STALLED, QOS_BURSTABLE, 0.2, .running = 0.11, 0.2, 3},
         {"/system.slice/backup.service", SPINNING, QOS_NONE, 1, .running = 1.67}}};
    DIAGNOSIS diagnosis = explain(&behind_daemon, 0);
    const struct fix *fix = diagnosis.advice.fixes;

    /*
     * The other two pods take 0.2 of each CPU, which is a wait ratio of 0.25. At 0.3 the pod gets
     * 0.77, and the daemon may have 0.06 while the pods, which weigh 200, have 1.17.
     */
    CHECK_INT(diagnosis.advice.fix_count, 1);
    CHECK_TEXT(fix->target.cgroup, "/system.slice");
    CHECK_NEAR(fix->to, 200 * 0.06 / 1.17, 1.5);
}

TEST(plan_limits_batch_work_rather_than_starve_a_service_beside_it)
{
    static const char *const units[] = {"/system.slice/kubelet.service",
                                        "/system.slice/sshd.service"};

    for (size_t i = 0; i < COUNT_OF(units); i++) {
        struct made_stall stall = {
            2,
            {{"web", STALLED, QOS_BURSTABLE, 0.2, .running = 0.11, 0.2, 3},
             {"/system.slice/backup.service", SPINNING, QOS_NONE, 1, .running = 1.67},
             {units[i], SERVING, QOS_NONE, 1, .running = 0.001, 0.001}}};
        DIAGNOSIS diagnosis = explain(&stall, 0);
        const struct fix *fix = diagnosis.advice.fixes;

        CHECK_INT(diagnosis.advice.fix_count, 1);
        CHECK_TEXT(fix->target.cgroup, "/system.slice/backup.service");
        CHECK_INT(fix->setting, CHANGE_LIMIT);
        CHECK_NEAR(fix->to, 0.8 * (2 - 3 * 0.2), 0.1);
    }
}

TEST(plan_names_the_unit_whose_weight_is_the_alternative)
{
    static const struct made_stall stall = {
        2,
        {{"/system.slice/web.service", STALLED, QOS_NONE, 0.05, .running = 0.065, 0.1},
         {"/system.slice/backup.service", SPINNING, QOS_NONE, 1.5, .running = 1.935}}};
    DIAGNOSIS diagnosis = explain(&stall, 0);

    CHECK_CONTAINS(words_of(&diagnosis),
                   "not yours, raise the weight of /system.slice/web.service");
}

TEST(plan_for_a_thousand_victims_fits_a_screen_and_the_pool)
{
    struct made_stall stall = {
        64,
        {{LONG_NAME, STALLED, QOS_BURSTABLE, 0.002, .running = 0.004, 0.01, 1000},
         {LONG_NAME "train", SPINNING, QOS_GUARANTEED, 40, .running = 40}}};

    for (size_t subject = 500; subject <= 1000; subject += 500) {
        DIAGNOSIS diagnosis = explain(&stall, subject);

        CHECK_INT(diagnosis.advice.fix_count, 1000);
        CHECK(planned_requests(&diagnosis.advice) <= 64 - 40);
        CHECK_CONTAINS(words_of(&diagnosis), subject < 1000 ? "999 other pods" : "1000 pods");
    }
}

TEST(plan_for_a_thousand_best_effort_victims_is_the_same_whoever_is_asked)
{
    static const struct made_stall stall = {
        64,
        {{"web", STALLED, QOS_BEST_EFFORT, 0, .running = 0.0003, 0.02, 1000},
         {"train", SPINNING, QOS_BURSTABLE, 40, .running = 63.7}}};
    DIAGNOSIS victim = explain(&stall, 500);
    DIAGNOSIS culprit = explain(&stall, 1000);

    CHECK_INT(victim.advice.fix_count, 1001);
    CHECK_INT(culprit.advice.fix_count, 1001);
    for (size_t i = 0; i < 1001; i++) {
        CHECK_TEXT(victim.advice.fixes[i].target.pod, culprit.advice.fixes[i].target.pod);
        CHECK_NEAR(victim.advice.fixes[i].to, culprit.advice.fixes[i].to, 0);
    }
}

TEST(gauges_of_requests_fit_in_the_pool_together)
{
    struct analyzer *analyzer = analyzer_new(NULL);
    SNAPSHOT *analyzed = NULL;
    double sum = 0;

    for (int second = 0; second <= CALM_SECONDS + 5; second++) {
        SNAPSHOT *sample = made_sample(&behind_batch, second);
        struct capture_request request;

        snapshot_unref(analyzed);
        analyzed = analyzer_step(analyzer, sample, &request);
        free(request.groups);
    }
    analyzer_free(analyzer);
    for (size_t i = 0; i < analyzed->group_count; i++) {
        sum += group_analysis(analyzed, &analyzed->groups[i])->suggested_request;
        CHECK_INT(workload_analysis(analyzed, &analyzed->workloads[i])->is_batch, i == 12);
    }
    CHECK(sum <= 2 - 1.3 && sum > 0.95 * (2 - 1.3));
}
