#include "source/prometheus/cluster_query.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "source/prometheus/cluster_rows.h"

struct session {
    const struct cluster_query *query;
    struct promql promql;
    struct cluster_reading reading;
    promql_visitor *visit;
    size_t row_count;
};

/* What the agents' targets look like. */
struct survey {
    bool has_agents;
    bool has_node_label;
    struct table clusters;
};

struct cluster_node *row_node(const struct cluster_reading *reading, const struct promql_row *row,
                              const char *label)
{
    const char *name = promql_label(row, label);

    return name[0] ? cluster_node(reading->cluster, name) : NULL;
}

static char *expand(const struct session *session, const char *text)
{
    const struct cluster_query *query = session->query;
    struct buffer out = {0};

    for (; *text; text++) {
        if (*text != '$')
            buffer_append(&out, text, 1);
        else if (*++text == 'N')
            buffer_add(&out, session->reading.node_label);
        else if (*text == 'W')
            buffer_format(&out, "%" PRIu64 "ms", query->window / MILLISECOND);
        else if (query->selector)
            buffer_add(&out, query->selector);
    }
    return buffer_take(&out);
}

static void visit_target(void *context, const struct promql_row *row)
{
    struct survey *survey = context;
    const char *cluster = promql_label(row, "cluster");

    survey->has_agents = true;
    survey->has_node_label |= !row_has(row, "node", "");
    table_ensure(&survey->clusters, cluster, strlen(cluster), 1);
}

static int survey_targets(struct session *session, struct error *error)
{
    AUTO_FREE char *query = expand(session, "count by (cluster, node) (stallsplit_node_cpus{$S})");
    struct survey survey = {0};
    int result =
        promql_query(&session->promql, query, "stallsplit_node_cpus", visit_target, &survey, error);

    if (result == 0 && !survey.has_agents)
        result = fail(error, -ENOENT, "%s has no current stallsplit series%s",
                      client_address(session->promql.client),
                      session->query->selector ? " that --selector matches: check its labels"
                                               : ": have it scrape the agents");
    if (result == 0 && survey.clusters.count > 1)
        result = fail(error, -ENOTUNIQ,
                      "%s holds %zu clusters, and pods cannot move between them: choose one, as "
                      "in --selector 'cluster=\"%s\"'",
                      client_address(session->promql.client), survey.clusters.count,
                      (const char *)table_key(table_first(&survey.clusters)));
    session->reading.node_label = survey.has_node_label ? "node" : "instance";
    table_free(&survey.clusters);
    return result;
}

static void count_row(void *context, const struct promql_row *row)
{
    struct session *session = context;

    session->row_count++;
    session->visit(&session->reading, row);
}

/* A list may be absent as a whole, but not in part. Returns whether it had rows, or an errno. */
static int read_rows(struct session *session, const struct cluster_rows *list, struct error *error)
{
    const char *missing = NULL;
    const char *found = NULL;

    for (const struct cluster_rows *rows = list; rows->query; rows++) {
        AUTO_FREE char *query = expand(session, rows->query);
        int result;

        session->visit = rows->visit;
        session->row_count = 0;
        result = promql_query(&session->promql, query, rows->subject, count_row, session, error);
        if (result < 0)
            return result;
        if (session->row_count > 0 && !found)
            found = rows->subject;
        if (session->row_count == 0 && rows->is_required && !missing)
            missing = rows->subject;
    }
    if (found && missing)
        return fail(error, -ENODATA,
                    "Prometheus has %s but too little of %s: keep that metric when scraping, and "
                    "let --window span several scrapes",
                    found, missing);
    return found != NULL;
}

static int check_coverage(const struct cluster *cluster, struct error *error)
{
    double best = 0;

    TABLE_FOR_EACH(struct cluster_node, node, &cluster->nodes)
        best = fmax(best, node_coverage(node));
    if (best >= LEAST_COVERAGE)
        return 0;
    return fail(error, -ENODATA,
                "no node has data for more than %.0f%% of the window, and %.0f%% is needed: give a "
                "shorter --window",
                floor(best * 100), LEAST_COVERAGE * 100);
}

static int read_all(struct session *session, struct error *error)
{
    struct cluster *cluster = session->reading.cluster;
    int result = survey_targets(session, error);

    if (result < 0)
        return result;
    result = read_rows(session, state_rows, error);
    if (result < 0)
        return result;
    cluster->has_state = result > 0;
    result = read_rows(session, agent_rows, error);
    if (result < 0)
        return result;
    return check_coverage(cluster, error);
}

int cluster_read(const struct cluster_query *query, struct cluster *cluster, uint64_t *time,
                 struct error *error)
{
    struct session session = {.query = query, .reading.cluster = cluster};
    int result = client_open(&query->prometheus, &session.promql.client, error);

    if (result < 0)
        return result;
    result = read_all(&session, error);
    if (result == 0)
        *time = (uint64_t)fmin(fmax(session.promql.time, 0), UINT32_MAX) * SECOND;
    table_free(&session.reading.uids);
    client_close(session.promql.client);
    return result;
}
