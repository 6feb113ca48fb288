/* /api/page/: the page's figures. They change with the page, and are no interface for others. */
#include <errno.h>
#include <math.h>
#include <sys/param.h>

#include "analyze/findings.h"
#include "base/duration.h"
#include "base/parse.h"
#include "base/timestamp.h"
#include "cmd/routes/routes.h"
#include "model/matching.h"
#include "model/threads/timeline_merge.h"
#include "render/page/page.h"
#include "render/trace_json.h"
#include "source/diagnose.h"
#include "source/name_search.h"

#define MAX_POINTS 300
/* Of workloads times samples that one graph may decode, which is about half a second's work. */
#define MAX_DECODED 150000
/* Of the newest records of incidents, a list ranks about this many. */
#define MAX_RANKED_RECORDS 1024

struct page_request {
    uint64_t at; /* or 0 for the latest */
    uint64_t since;
    uint64_t until;
    uint64_t span; /* before `until`, where there is no `since` */
    uint64_t step;
    uint64_t reader;
    const char *name;
    const char *filter;

    struct guard guard;
    struct sample_source source;
    struct json_writer json;
    struct error error;
};

#define FIELD(name) offsetof(struct page_request, name)

static const struct parameter_spec specs[] = {
    {"at", FIELD(at), "seconds since 1970", .parse_number = duration_parse},
    {"since", FIELD(since), "seconds since 1970", .parse_number = duration_parse},
    {"until", FIELD(until), "seconds since 1970", .parse_number = duration_parse},
    {"span", FIELD(span), "seconds", .parse_number = duration_parse},
    {"step", FIELD(step), "seconds", .parse_number = duration_parse},
    {"reader", FIELD(reader), WHOLE_NUMBER, .parse_number = parse_uint64},
    {"name", FIELD(name), .is_text = true},
    {"filter", FIELD(filter), .is_text = true},
    {0},
};

void use_page_zone(void)
{
    zone_use("UTC0", &(struct error){0});
}

/* Only an agent has a present, and what it gives of its history depends on the client's rights. */
static int open_source(const struct service *service, struct page_request *asked)
{
    if (service->file)
        return source_open(&asked->source, &(struct source_options){.from = service->file},
                           &asked->error);
    asked->source = source_of_agent(service->agent, history_reader_new((struct history_source){
                                                        guard_select, NULL, &asked->guard}));
    return 0;
}

/* The page shows the reason of STATUS_GONE in place of a view, and retries after other errors. */
static unsigned refuse_for(int result, const struct error *error, struct buffer *body)
{
    if (result == -ENOENT)
        return refuse(body, STATUS_GONE, "no such workload ran at that time");
    if (result == -ENOTUNIQ)
        return refuse(body, STATUS_GONE, "that name fits several workloads");
    return refuse(body,
                  result == -ENODATA  ? STATUS_GONE
                  : result == -EACCES ? STATUS_FORBIDDEN
                                      : STATUS_UNAVAILABLE,
                  error->text);
}

static unsigned answer(void *context, const struct request *request, struct buffer *body,
                       int (*put)(struct page_request *asked))
{
    struct page_request asked = {.guard = guard_for(context, request), .json = {.out = body}};
    int result = query_read(request, specs, &asked, &asked.error);
    bool is_open;

    if (result < 0)
        return refuse(body, STATUS_BAD_REQUEST, asked.error.text);
    asked.at = MIN(asked.at, END_OF_TIME);
    is_open = open_source(context, &asked) == 0;
    asked.source.is_quiet = true;
    result = is_open ? put(&asked) : -EIO;
    source_close(&asked.source);
    return result == 0 ? STATUS_OK : refuse_for(result, &asked.error, body);
}

static void begin_view(struct page_request *asked, const struct view *view)
{
    put_object(&asked->json, NULL);
    put_seconds(&asked->json, "since", view->earlier->time);
    put_seconds(&asked->json, "until", view->later->time);
}

static void end_reply(struct page_request *asked)
{
    const char *damage = history_loss(asked->source.history);

    if (damage)
        put_text(&asked->json, "damage", damage);
    end_object(&asked->json);
}

static int put_workload_view(struct page_request *asked)
{
    const struct question question = {.text = asked->name,
                                      .at = asked->at,
                                      .looks_back = true,
                                      .reader = asked->guard.no_names ? 0 : asked->reader,
                                      .rule = &default_verdict_rule};
    AUTO(diagnosis_free) struct diagnosis diagnosis = {0};
    int result = diagnose(&asked->source, &question, &diagnosis, &asked->error);

    if (result < 0)
        return result;
    begin_view(asked, diagnosis.advice.view);
    put_workload_page(&asked->json, &diagnosis);
    end_reply(asked);
    return 0;
}

static int put_view(struct page_request *asked)
{
    AUTO(view_release) struct view *view = NULL;
    AUTO(name_search_free) struct name_search search = {&asked->source, .text = asked->filter};
    int result;

    if (asked->name)
        return put_workload_view(asked);
    result =
        read_node_window(&asked->source, asked->at, &default_verdict_rule, &view, &asked->error);
    if (result == 0 && asked->filter)
        result = name_search_history(&search, &asked->error);
    if (result < 0)
        return result;
    begin_view(asked, view);
    put_node_page(&asked->json, view, asked->filter, &search.index);
    end_reply(asked);
    return 0;
}

struct plotting {
    struct page_request *asked;
    bool needs_whole_name; /* some workload has had the name, so it abbreviates no other */
    struct snapshot *last;
};

/* Where the wall clock stepped, the rates are right but their place on the axis is not. */
static void plot(void *context, struct snapshot *sample)
{
    struct plotting *plotting = context;
    const char *name = plotting->asked->name;
    AUTO(view_release)
    struct view *view =
        plotting->last ? view_new(plotting->last, sample, &default_verdict_rule) : NULL;
    AUTO(lookup_free)
    struct lookup found = view && name ? lookup_name(sample, name) : (struct lookup){0};
    const struct row *row =
        found.is_exact && found.count == 1 && found.is_whole >= plotting->needs_whole_name
            ? view_row_named(view, found.names[0])
            : NULL;

    if (view && (row || !name) &&
        fabs(to_seconds(sample->time) - to_seconds(view->earlier->time) - view->seconds) < 2)
        put_point(&plotting->asked->json, view, row);
    snapshot_unref(plotting->last);
    plotting->last = snapshot_ref(sample);
}

static uint64_t step_for(uint64_t length, size_t workloads)
{
    uint64_t seconds = length / SECOND;
    uint64_t samples = MAX(MAX_DECODED / MAX(workloads, 1), 2);

    if (seconds <= samples && seconds < 30 * MAX_POINTS)
        return (seconds / MAX_POINTS + 1) * SECOND;
    return (length / CHUNK_LENGTH / MIN(samples, MAX_POINTS) + 1) * CHUNK_LENGTH;
}

/*
 * A page that has the older points gives their step, and asks only for the rest. Without a range,
 * the reply says only what history there is.
 */
static int put_graph(struct page_request *asked)
{
    struct history_reader *history = asked->source.history;
    AUTO(name_search_free) struct name_search search = {&asked->source, .text = asked->name};
    AUTO(snapshot_release) struct snapshot *keyframe = NULL;
    struct plotting plotting = {.asked = asked};
    struct json_writer *json = &asked->json;
    uint64_t first;
    uint64_t last;
    uint64_t since;
    uint64_t until;
    uint64_t step;
    int result = history_extent(history, &first, &last, &asked->error);

    if (result < 0)
        return result;
    until = MAX(MIN(asked->until ? asked->until : last, last), first);
    since = MAX(asked->since ? MIN(asked->since, until) : counter_gain(asked->span, until), first);
    result = history_last_keyframe(history, until, &keyframe, &asked->error);
    if (result < 0)
        return result;
    plotting.needs_whole_name = asked->name && name_search_at(&search, keyframe)->is_whole;
    step =
        MAX(MIN(asked->step, MAX_SAMPLE_QUERY), step_for(until - since, keyframe->workload_count));
    put_object(json, NULL);
    put_text(json, "node", keyframe->node_name);
    put_bool(json, "has_present", source_has_present(&asked->source));
    put_seconds(json, "first", first);
    put_seconds(json, "last", last);
    put_text(json, "note", history_why_short(history) ? history_why_short(history) : "");
    put_seconds(json, "step", step);
    put_number(json, "high_pressure", HIGH_PRESSURE);
    put_array(json, "points");
    if (since < until)
        result = history_walk(history, since, until, step, plot, &plotting, &asked->error);
    snapshot_unref(plotting.last);
    end_array(json);
    end_reply(asked);
    return result;
}

struct listing {
    const struct name *subject; /* NULL for the node */
    struct ranking ranking;
    size_t records_left;
    bool has_more;
};

static bool list_incident(void *context, const struct incident_group *group)
{
    struct listing *listing = context;
    const struct name *subject = listing->subject;

    listing->has_more = listing->records_left == 0;
    if (listing->has_more)
        return false;
    listing->records_left = counter_gain(group->record_count, listing->records_left);
    if (!subject || victim_record(group, subject) || incident_group_blames(group, subject))
        ranking_add(&listing->ranking, group, subject);
    return true;
}

static bool put_earlier_incident(void *json, const struct incident_group *group)
{
    put_object(json, "earlier");
    put_incident_summary(json, group, NULL);
    end_object(json);
    return false;
}

/* A workload that runs is found without a search of all the names in history. */
static int find_subject(struct page_request *asked, struct name *subject)
{
    AUTO(name_search_free) struct name_search search = {&asked->source, .text = asked->name};
    AUTO(snapshot_release) struct snapshot *latest = NULL;
    const struct lookup *found = NULL;
    int result = 0;

    if (source_latest(&asked->source, &latest, &asked->error) == 0)
        found = name_search_at(&search, latest);
    if (!found || !found->is_exact)
        result = name_search_ever(&search, &found, &asked->error);
    if (result < 0 || found->count > 1)
        return result < 0 ? result : -ENOTUNIQ;
    *subject = name_copy(found->names[0]);
    return 0;
}

static int put_incidents(struct page_request *asked)
{
    struct history_reader *history = asked->source.history;
    struct incident_query query = {asked->since, asked->until, .is_newest_first = true,
                                   .ends_at_until = true};
    AUTO(name_free) struct name subject = {0};
    struct listing listing = {asked->name ? &subject : NULL, .records_left = MAX_RANKED_RECORDS};
    AUTO_FREE char *group = NULL;
    int result = asked->name ? find_subject(asked, &subject) : 0;

    if (result < 0)
        return result;
    if (asked->name)
        query.victim = query.culprit = group = group_text(&subject);
    result = history_visit_incidents(history, query, list_incident, &listing, &asked->error);
    put_object(&asked->json, NULL);
    put_bool(&asked->json, "has_more", listing.has_more);
    put_integer(&asked->json, "total", listing.ranking.count);
    put_ranking(&asked->json, "items", &listing.ranking);
    if (result == 0 && listing.ranking.count == 0 && asked->since) {
        query = (struct incident_query){.until = asked->since, .is_newest_first = true, .limit = 1};
        result = history_visit_incidents(history, query, put_earlier_incident, &asked->json,
                                         &asked->error);
    }
    end_reply(asked);
    ranking_free(&listing.ranking);
    return result;
}

/*
 * An address names a victim's record by the second in which it began. The record before it can end
 * in that second, so the newest is meant.
 */
static struct incident_query record_query(const struct page_request *asked, bool has_threads)
{
    uint64_t second = asked->at - asked->at % SECOND;

    return (struct incident_query){.since = counter_gain(SECOND, second),
                                   .until = second + SECOND - 1,
                                   .victim = asked->name ? asked->name : "",
                                   .is_newest_first = true,
                                   .has_threads = has_threads,
                                   .limit = 1};
}

/* The record is the only item of the list, which the caller frees. */
static int find_record(struct page_request *asked, struct incidents *records)
{
    struct incident_query query = record_query(asked, true);
    int result = history_incident_page(asked->source.history, &query, records, &asked->error);

    if (result == 0 && records->count == 0)
        return fail(&asked->error, -ENODATA, "history has no such incident");
    return result;
}

struct opened_incident {
    struct json_writer *json;
    const struct incident *record;
    unsigned cgroup_version;
};

static bool put_opened_incident(void *context, const struct incident_group *group)
{
    const struct opened_incident *opened = context;

    put_incident_page(opened->json, group, opened->record, opened->cgroup_version);
    return false;
}

static int put_one_incident(struct page_request *asked)
{
    struct history_reader *history = asked->source.history;
    AUTO(incidents_free) struct incidents records = {0};
    AUTO(timeline_merge_free) struct timeline_merge merge = {0};
    AUTO(snapshot_release) struct snapshot *latest = NULL;
    struct json_writer *json = &asked->json;
    int result = find_record(asked, &records);
    const char *no_names = history_note(history, NOTE_NO_NAMES);
    struct error why;

    if (result < 0)
        return result;
    put_object(json, NULL);
    put_text(json, "no_names", no_names ? no_names : "");
    source_latest(&asked->source, &latest, &why);
    result = history_visit_incidents(
        history, record_query(asked, false), put_opened_incident,
        &(struct opened_incident){json, records.items, latest ? latest->cgroup_version : 0},
        &asked->error);
    if (history_timeline(history, records.items, &merge, &why) < 0) {
        put_text(json, "no_timeline", why.text);
    } else {
        put_object(json, "timeline");
        put_timeline_page(json, timeline_merge_finish(&merge));
        end_object(json);
    }
    end_object(json);
    return result;
}

static void add_piece(void *body, const struct buffer *piece)
{
    buffer_append(body, piece->data, piece->length);
}

static int put_trace(struct page_request *asked)
{
    AUTO(incidents_free) struct incidents incidents = {0};
    AUTO(snapshot_release) struct snapshot *key = NULL;
    AUTO(timeline_merge_free) struct timeline_merge merge = {0};
    int result = find_record(asked, &incidents);
    const struct incident *incident = incidents.items;

    if (result == 0)
        result = history_timeline(asked->source.history, incident, &merge, &asked->error);
    if (result == 0)
        result = history_last_keyframe(asked->source.history, END_OF_TIME, &key, &asked->error);
    if (result == 0)
        render_trace_json(timeline_merge_finish(&merge), &incident->name, key->node_name, add_piece,
                          asked->json.out);
    return result;
}

#define ANSWER(name, put)                                                                          \
    unsigned name(void *context, const struct request *request, struct buffer *body)               \
    {                                                                                              \
        return answer(context, request, body, put);                                                \
    }

ANSWER(answer_view, put_view)
ANSWER(answer_graph, put_graph)
ANSWER(answer_incidents, put_incidents)
ANSWER(answer_incident, put_one_incident)
ANSWER(answer_trace, put_trace)
