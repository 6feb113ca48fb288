/* The metrics of workloads and pods. */
#include "render/prometheus.h"

#include <math.h>
#include <string.h>

#include "analyze/incidents/incident.h"
#include "analyze/plan/requests.h"
#include "analyze/startup.h"
#include "model/fields.h"
#include "render/prometheus_node.h"
#include "render/prometheus_text.h"

struct scrape {
    struct exposition page;
    const struct snapshot *snapshot;
    struct buffer *labels; /* of each workload, escaped once for all its series */
    uint64_t known;
    const double *requests; /* of each workload */
};

static bool is_new_to_scraper(const struct scrape *scrape, uint64_t born)
{
    return scrape->known && born > scrape->known;
}

static const struct group *group_counters_of(const struct scrape *scrape, size_t index)
{
    static const struct group zeros;
    const struct group *group = &scrape->snapshot->groups[index];

    return is_new_to_scraper(scrape, group->born) ? &zeros : group;
}

static struct buffer name_labels(const struct name *name)
{
    struct buffer labels = {0};

    labels_add(&labels, "namespace", name->namespace);
    labels_add(&labels, "pod", name->pod);
    labels_add(&labels, "container", name->container);
    labels_add(&labels, "cgroup", name->cgroup);
    return labels;
}

static void begin_for(struct exposition *page, const char *suffix, const struct buffer *labels)
{
    sample_begin(page, suffix);
    sample_labels(page, labels);
}

static void put_value(struct scrape *scrape, const struct workload *workload, enum field_type type,
                      uint64_t value)
{
    if (is_new_to_scraper(scrape, workload->born))
        value = 0;
    if (type == TYPE_DURATION)
        sample_end_seconds(&scrape->page, value);
    else
        sample_end_count(&scrape->page, value);
}

static bool has_series(const struct snapshot *snapshot, const struct workload *workload,
                       enum counter counter)
{
    const struct pool_usage *reserved = &snapshot->node.pools[POOL_RESERVED];

    if (workload->counters[counter] == COUNTER_ABSENT)
        return false;
    return counter != COUNTER_RESERVED_RUNNING ||
           (workload->kind == KIND_POD && (reserved->cpus > 0 || reserved->capacity > 0));
}

/* The three counters of contention are one family, with the label `source`. */
static void put_counter(struct scrape *scrape, enum counter counter)
{
    const struct snapshot *snapshot = scrape->snapshot;
    const struct field *field = counter_field(counter);
    int series = counter == COUNTER_SELF ? SOURCE_COUNT : 1;

    if (!field->metric || !field_is_measured(field, snapshot))
        return;
    family_begin(&scrape->page, (struct family){field->metric, "counter", field->metric_help});
    for (size_t i = 0; i < snapshot->workload_count; i++) {
        const struct workload *workload = &snapshot->workloads[i];

        for (int j = 0; j < series && has_series(snapshot, workload, counter); j++) {
            begin_for(&scrape->page, NULL, &scrape->labels[i]);
            if (counter == COUNTER_SELF)
                sample_label(&scrape->page, "source", source_names[j]);
            put_value(scrape, workload, field->type, workload->counters[counter + j]);
        }
    }
}

static void put_counters(struct scrape *scrape)
{
    const struct workload *workloads = scrape->snapshot->workloads;
    enum counter counter = 0;

    while (counter <= COUNTER_WAKEUP)
        put_counter(scrape, counter++);
    family_begin(&scrape->page,
                 COUNTER("runnable_seconds_total", "Thread time in all states together."));
    for (size_t i = 0; i < scrape->snapshot->workload_count; i++) {
        begin_for(&scrape->page, NULL, &scrape->labels[i]);
        put_value(scrape, &workloads[i], TYPE_DURATION, times_runnable(&workloads[i].times));
    }
    while (counter < COUNTER_COUNT)
        put_counter(scrape, counter++);
}

static void put_namespaces(struct scrape *scrape)
{
    const struct snapshot *snapshot = scrape->snapshot;
    struct exposition *page = &scrape->page;

    family_begin(page, COUNTER("namespace_inflicted_seconds_total",
                               "Contention that a namespace's pods caused outside themselves."));
    for (size_t i = 0; i < snapshot->namespace_count; i++) {
        const struct named_count *count = &snapshot->namespace_inflicted[i];

        sample_begin(page, NULL);
        sample_label(page, "namespace", count->name);
        sample_end_seconds(page, is_new_to_scraper(scrape, count->born) ? 0 : count->value);
    }
}

static void put_culprit(struct exposition *page, const struct buffer *victim,
                        const struct name *culprit, uint64_t ns)
{
    begin_for(page, NULL, victim);
    sample_label(page, "culprit_namespace", culprit->namespace);
    sample_label(page, "culprit_pod", culprit->pod);
    sample_label(page, "culprit_cgroup", culprit->cgroup);
    sample_end_seconds(page, ns);
}

static void put_blame(struct scrape *scrape)
{
    static const struct name other = {"", "", "", OTHER_NAME};
    const struct snapshot *snapshot = scrape->snapshot;
    struct exposition *page = &scrape->page;

    family_begin(page, COUNTER("blame_seconds_total",
                               "A pod's neighbor and system contention, by who caused it."));
    for (size_t i = 0; i < snapshot->group_count; i++) {
        const struct group *group = &snapshot->groups[i];
        AUTO_BUFFER struct buffer victim = name_labels(&group->name);

        for (size_t j = 0; j < group->blame_count; j++) {
            const struct blame *blame = &group->blames[j];

            if (blame->listed || (blame->is_retained && scrape->known))
                put_culprit(page, &victim, &snapshot->culprits[blame->culprit],
                            is_new_to_scraper(scrape, blame->birth.reading) ? blame->birth.value
                                                                            : blame->series);
        }
        put_culprit(page, &victim, &other, group_counters_of(scrape, i)->unlisted_blame);
    }
}

static void put_recommendations(struct scrape *scrape)
{
    const struct snapshot *snapshot = scrape->snapshot;
    struct exposition *page = &scrape->page;

    family_begin(page, COUNTER("severe_seconds_total",
                               "Wall time that a pod spent at severity high, by its chief cause."));
    for (size_t i = 0; i < snapshot->group_count; i++) {
        const struct group *group = &snapshot->groups[i];
        AUTO_BUFFER struct buffer labels = name_labels(&group->name);

        for (int cause = 0; cause < CAUSE_COUNT; cause++) {
            begin_for(page, NULL, &labels);
            sample_label(page, "cause", cause_names[cause]);
            sample_end_seconds(page, is_new_to_scraper(scrape, group->born)
                                         ? 0
                                         : group_analysis(snapshot, group)->severe[cause]);
        }
    }
    family_begin(page,
                 GAUGE("stalled_info", "The cause of the ongoing incident that a pod is in."));
    for (size_t i = 0; i < snapshot->group_count; i++) {
        uint64_t cause_id = group_analysis(snapshot, &snapshot->groups[i])->cause_id;

        if (cause_id) {
            AUTO_BUFFER struct buffer labels = name_labels(&snapshot->groups[i].name);
            char id[INCIDENT_ID_SIZE];

            begin_for(page, NULL, &labels);
            sample_label(page, "cause_id", format_incident_id(cause_id, id));
            sample_end_count(page, 1);
        }
    }
    family_begin(page,
                 GAUGE("suggested_request_cores",
                       "A CPU request that would end most of a pod's waiting behind others."));
    for (size_t i = 0; i < snapshot->group_count; i++) {
        double request = group_analysis(snapshot, &snapshot->groups[i])->suggested_request;

        if (request > 0) {
            AUTO_BUFFER struct buffer labels = name_labels(&snapshot->groups[i].name);

            begin_for(page, NULL, &labels);
            sample_end_number(page, request);
        }
    }
}

/* `field` is the offset of a histogram in struct group. */
static void put_histograms(struct scrape *scrape, size_t field, struct family family)
{
    const struct snapshot *snapshot = scrape->snapshot;
    struct exposition *page = &scrape->page;

    family_begin(page, family);
    for (size_t i = 0; i < snapshot->group_count; i++) {
        const char *group = (const char *)group_counters_of(scrape, i);
        const struct histogram *histogram = (const void *)(group + field);
        AUTO_BUFFER struct buffer labels = name_labels(&snapshot->groups[i].name);
        uint64_t count = 0;

        for (int bucket = 0; bucket < WAIT_BUCKETS; bucket++) {
            char bound[SECONDS_TEXT_SIZE];

            count += histogram->counts[bucket];
            begin_for(page, "_bucket", &labels);
            sample_label(page, "le",
                         bucket < WAIT_BUCKETS - 1 ? seconds_text(WAIT_FIRST_BOUND << bucket, bound)
                                                   : "+Inf");
            sample_end_count(page, count);
        }
        begin_for(page, "_sum", &labels);
        sample_end_seconds(page, histogram->sum);
        begin_for(page, "_count", &labels);
        sample_end_count(page, count);
    }
}

static void put_finite(struct scrape *scrape, const struct buffer *labels, double value)
{
    if (!isfinite(value))
        return;
    begin_for(&scrape->page, NULL, labels);
    sample_end_number(&scrape->page, value);
}

static void put_limit(struct scrape *scrape, const struct workload *workload,
                      const struct buffer *labels)
{
    if (workload->limit.owner != LIMIT_NONE && strcmp(workload->name.container, SANDBOX_NAME) != 0)
        put_finite(scrape, labels, limit_tightest(&workload->limit));
}

static void put_bounded(struct scrape *scrape, const struct buffer *labels, struct suggestion limit)
{
    if (limit.bound == BOUND_NONE || !isfinite(limit.cores))
        return;
    begin_for(&scrape->page, NULL, labels);
    sample_label(&scrape->page, "bound", bound_names[limit.bound]);
    sample_end_number(&scrape->page, limit.cores);
}

static void put_needed(struct scrape *scrape, const struct workload *workload,
                       const struct buffer *labels)
{
    put_bounded(scrape, labels, workload_analysis(scrape->snapshot, workload)->needed);
}

static void put_suggestion(struct scrape *scrape, const struct workload *workload,
                           const struct buffer *labels)
{
    put_bounded(scrape, labels, workload_analysis(scrape->snapshot, workload)->suggestion);
}

static void put_batch(struct scrape *scrape, const struct workload *workload,
                      const struct buffer *labels)
{
    put_finite(scrape, labels, workload_analysis(scrape->snapshot, workload)->is_batch ? 1 : NAN);
}

static void put_starting(struct scrape *scrape, const struct workload *workload,
                         const struct buffer *labels)
{
    const struct workload_analysis *analysis = workload_analysis(scrape->snapshot, workload);

    put_finite(scrape, labels,
               is_starting(&analysis->startup) && analysis->needed.bound != BOUND_NONE ? 1 : NAN);
}

static void put_startup_seconds(struct scrape *scrape, const struct workload *workload,
                                const struct buffer *labels)
{
    put_finite(scrape, labels, startup_seconds(workload_analysis(scrape->snapshot, workload)));
}

static void put_startup_limit(struct scrape *scrape, const struct workload *workload,
                              const struct buffer *labels)
{
    put_finite(scrape, labels, startup_limit(workload_analysis(scrape->snapshot, workload)));
}

static void put_weight(struct scrape *scrape, const struct workload *workload,
                       const struct buffer *labels)
{
    put_finite(scrape, labels, workload->cpu_weight);
}

static void put_request(struct scrape *scrape, const struct workload *workload,
                        const struct buffer *labels)
{
    const struct snapshot *snapshot = scrape->snapshot;
    double cores = scrape->requests[workload - snapshot->workloads];

    if (workload->qos == QOS_NONE || workload->qos == QOS_BEST_EFFORT ||
        !(snapshot->groups[workload->group].level.weight > 0) ||
        strcmp(workload->name.container, SANDBOX_NAME) == 0)
        return;
    put_finite(scrape, labels, round(cores * 1000) / 1000);
}

static void put_info(struct scrape *scrape, const struct workload *workload,
                     const struct buffer *labels)
{
    struct exposition *page = &scrape->page;

    begin_for(page, NULL, labels);
    sample_label(page, "kind", kind_names[workload->kind]);
    sample_label(page, "uid", workload->uid);
    sample_label(page, "qos_class", qos_names[workload->qos]);
    sample_label(page, "cpu_pool", pool_names[workload->pool]);
    sample_end_count(page, 1);
}

static void put_finding_set(struct exposition *page, uint32_t findings, const struct buffer *labels)
{
    for (int finding = 0; finding < FINDING_COUNT; finding++) {
        if (!(findings & 1U << finding))
            continue;
        begin_for(page, NULL, labels);
        sample_label(page, "finding", finding_names[finding]);
        sample_end_count(page, 1);
    }
}

static void put_findings(struct scrape *scrape, const struct workload *workload,
                         const struct buffer *labels)
{
    put_finding_set(&scrape->page, workload_analysis(scrape->snapshot, workload)->findings, labels);
}

/* Writes a workload's samples of one family: none, one or several. */
typedef void gauge_writer(struct scrape *scrape, const struct workload *workload,
                          const struct buffer *labels);

/* A deleted workload has no gauges, or a join would find its pod on two nodes. */
static void put_gauge(struct scrape *scrape, gauge_writer *put, struct family family)
{
    family_begin(&scrape->page, family);
    for (size_t i = 0; i < scrape->snapshot->workload_count; i++)
        if (scrape->snapshot->workloads[i].alive)
            put(scrape, &scrape->snapshot->workloads[i], &scrape->labels[i]);
}

static void put_gauges(struct scrape *scrape)
{
    AUTO_BUFFER struct buffer node = name_labels(&(struct name){"", "", "", ""});

    put_gauge(scrape, put_limit, GAUGE("limit_cores", "The tightest CPU quota over a workload."));
    put_gauge(scrape, put_needed,
              GAUGE("needed_limit_cores",
                    "The smallest limit that keeps within --max-wait, over the last few minutes."));
    put_gauge(scrape, put_suggestion,
              GAUGE("suggested_limit_cores", "A limit that would end a workload's throttling."));
    put_gauge(scrape, put_batch,
              GAUGE("batch", "1 for a workload that is inferred to be batch work."));
    put_gauge(scrape, put_starting,
              GAUGE("starting", "1 while needed_limit_cores may still include a start-up."));
    put_gauge(scrape, put_startup_seconds,
              GAUGE("startup_seconds", "The length of a start-up that needed a higher limit."));
    put_gauge(scrape, put_startup_limit,
              GAUGE("startup_limit_cores", "The limit that would not have slowed that start-up."));
    if (scrape->snapshot->analysis.max_wait) {
        family_begin(&scrape->page, GAUGE("max_wait_seconds", "The agent's --max-wait."));
        sample_begin(&scrape->page, NULL);
        sample_end_number(&scrape->page, to_seconds(scrape->snapshot->analysis.max_wait));
    }
    put_gauge(scrape, put_weight,
              GAUGE("cpu_weight", "The weight of a workload's cgroup, on cgroup v2's scale."));
    put_gauge(scrape, put_request,
              GAUGE("request_cores", "A container's CPU request, judged by its weight."));
    put_gauge(scrape, put_info, GAUGE("workload_info", "What a workload is, and where it runs."));
    put_gauge(scrape, put_findings,
              GAUGE("finding", "A diagnosis that holds over the last minute."));
    put_finding_set(&scrape->page, scrape->snapshot->analysis.findings, &node);
}

void render_prometheus(const struct snapshot *snapshot, const struct prometheus_options *options,
                       struct buffer *out)
{
    AUTO_FREE struct buffer *labels = allocate(snapshot->workload_count, sizeof(*labels));
    AUTO_FREE double *requests = container_requests(snapshot);
    struct scrape scrape = {{.out = out}, snapshot, labels, options->known, requests};

    for (size_t i = 0; i < snapshot->workload_count; i++)
        labels[i] = name_labels(&snapshot->workloads[i].name);
    put_counters(&scrape);
    if (snapshot->has_split)
        put_namespaces(&scrape);
    if (snapshot->has_split && !options->no_blame)
        put_blame(&scrape);
    if (snapshot->has_split && options->histograms) {
        put_histograms(&scrape, offsetof(struct group, contention_latency),
                       HISTOGRAM("contention_latency_seconds",
                                 "The contention in each finished wait that had any."));
        put_histograms(&scrape, offsetof(struct group, throttled_latency),
                       HISTOGRAM("throttled_latency_seconds",
                                 "The throttling in each finished wait that had any."));
    }
    if (snapshot->has_split)
        put_recommendations(&scrape);
    put_gauges(&scrape);
    put_node_metrics(&scrape.page, snapshot);
    put_agent_metrics(&scrape.page, snapshot);
    if (options->history) {
        put_history_metrics(&scrape.page, options->history);
        put_incident_metrics(&scrape.page, &snapshot->analysis, options->no_blame);
    }
    for (size_t i = 0; i < snapshot->workload_count; i++)
        buffer_free(&labels[i]);
}
