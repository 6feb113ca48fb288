#include "scripted_pods.h"

#include <stdlib.h>

#include "analyze/view.h"
#include "render/incident_text.h"
#include "sample.h"
#include "unit.h"

/* The sink's functions for incidents have no context of their own. */
struct buffer announced;
static struct analysis_sink history_sink;

static bool add_line(void *lines, const struct incident_group *group)
{
    describe_incident(group, lines);
    buffer_add(lines, "\n");
    return true;
}

static void announce(const struct incident_group *groups, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add_line(&announced, &groups[i]);
}

static void store_as_before_ids(void *context, const struct incident *incident, bool has_threads)
{
    struct incident old = *incident;

    old.id = 0;
    old.quota = NULL;
    history_sink.add_incident(context, &old, has_threads);
}

struct rig rig_new(unsigned pods, struct wait_cause (*script)(unsigned, unsigned), bool is_old)
{
    struct rig rig = {pods, script,
                      .writer = history_writer_new(&(struct history_writer_options){MEMORY_BYTES})};
    struct analysis_sink sink = history_sink = history_writer_sink(rig.writer);

    sink.announce = announce;
    if (is_old)
        sink.add_incident = store_as_before_ids;
    rig.analyzer = analyzer_new(&sink);
    rig.history =
        history_reader_new((struct history_source){history_writer_select, .context = rig.writer});
    return rig;
}

void rig_free(struct rig *rig)
{
    history_reader_close(rig->history);
    analyzer_free(rig->analyzer);
    history_writer_stop(rig->writer);
    snapshot_unref(rig->last);
    buffer_free(&announced);
}

static void advance_pod(const struct rig *rig, struct snapshot *sample, unsigned pod)
{
    struct wait_cause cause = rig->script(pod, rig->second);
    struct workload *workload = &sample->workloads[pod];
    struct group *group = &sample->groups[pod];

    if (cause.unit) {
        workload->kind = KIND_UNIT;
        name_free(&workload->name);
        name_free(&group->name);
        workload->name = name_new("", "", "", cause.unit);
        group->name = name_copy(&workload->name);
    }
    if (rig->last)
        memcpy(workload->counters, rig->last->workloads[pod].counters, sizeof(workload->counters));
    workload->times.running += 50 * MILLISECOND;
    workload->wakeup_stats.sleeps += cause.spins ? 0 : 20;
    workload->times.throttled += cause.is_throttled ? SECOND : 0;
    if (!cause.spins && (cause.waits || cause.is_throttled))
        workload->counters[COUNTER_DELAYED_WORK] += 50 * MILLISECOND;
    workload->limit =
        (struct limit){cause.quota ? LIMIT_ANCESTOR : LIMIT_OWN, 0.5, .period = 100 * MILLISECOND};
    workload->quota_cgroup = cause.quota ? copy_text(cause.quota) : NULL;
    group->blame_count = sample->culprit_count;
    group->blames = allocate(group->blame_count, sizeof(*group->blames));
    for (int other = 0; other < (int)group->blame_count; other++) {
        uint64_t wait = !cause.waits                 ? 0
                        : cause.behind == BEHIND_ALL ? SECOND / group->blame_count
                                                     : SECOND * (cause.behind == other);

        group->blames[other] =
            (struct blame){other, (uint64_t)pod * MAX_BLAMES + other + 1,
                           .total = rig->last ? rig->last->groups[pod].blames[other].total : 0};
        group->blames[other].total += other == (int)pod ? 0 : wait;
        workload->times.contention[other == (int)pod ? SOURCE_SELF : SOURCE_NEIGHBOR] += wait;
    }
}

void rig_run(struct rig *rig, unsigned seconds)
{
    for (; seconds > 0; seconds--, rig->second++) {
        AUTO(snapshot_release) struct snapshot *sample = sample_node(rig->second);
        struct capture_request request;
        struct snapshot *analyzed;

        for (unsigned pod = 0; pod < rig->pods; pod++) {
            AUTO_FREE char *name = format_text("p%u", pod);

            sample_container(sample, "shop", name, "app");
            if (pod < MAX_BLAMES)
                *APPEND(sample->culprits, sample->culprit_count) = name_new("shop", name, "", "");
        }
        for (unsigned pod = 0; pod < rig->pods; pod++)
            advance_pod(rig, sample, pod);
        analyzed = analyzer_step(rig->analyzer, sample, &request);
        free(request.groups);
        snapshot_unref(rig->last);
        rig->last = analyzed;
    }
}

void check_listed(struct rig *rig, struct incident_query query, const char *expected)
{
    AUTO_BUFFER struct buffer lines = {0};
    struct error error;

    CHECK_INT(history_visit_incidents(rig->history, query, add_line, &lines, &error), 0);
    CHECK_TEXT(buffer_text(&lines), expected);
}

void check_script(unsigned pods, struct wait_cause (*script)(unsigned, unsigned), unsigned seconds,
                  const char *expected)
{
    for (int is_old = 0; is_old <= 1; is_old++) {
        AUTO(rig_free) struct rig rig = rig_new(pods, script, is_old);

        rig_run(&rig, seconds);
        CHECK_TEXT(buffer_text(&announced), expected);
        check_listed(&rig, (struct incident_query){.limit = 2}, expected);
    }
}
