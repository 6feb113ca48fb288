/* stallsplit incidents: the stalls that an agent has kept. */
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/timestamp.h"
#include "cmd/console.h"
#include "cmd/view_options.h"
#include "model/matching.h"
#include "render/incident_line.h"
#include "render/incident_text.h"
#include "source/name_search.h"

struct incidents_settings {
    const char *since;
    const char *until;
    const char *namespace;
    bool json;
    struct source_options source;
};

static const struct option_spec incidents_options[] = {
    {.name = "since",
     .type = OPTION_TEXT,
     .offset = offsetof(struct incidents_settings, since),
     .placeholder = "TIME",
     .help = "leave out those that were over by then, such as 03:00 or '1h ago'",
     .check = timestamp_check},
    {.name = "until",
     .type = OPTION_TEXT,
     .offset = offsetof(struct incidents_settings, until),
     .placeholder = "TIME",
     .help = "leave out those that began later, and the victims that joined later",
     .check = timestamp_check},
    {.name = "json",
     .offset = offsetof(struct incidents_settings, json),
     .help = "print a line of JSON for each stalled workload"},
    {0},
};

/* "None" means little without the time that it is said of. */
static void print_none(struct history_reader *history, uint64_t asked, uint64_t end)
{
    char texts[2][LOCAL_TIME_SIZE];
    struct error error;
    uint64_t since;
    uint64_t until;

    if (history_loss(history))
        puts("What is left of the history has no such incident, but there may have been one.");
    else if (history_extent(history, &since, &until, &error) < 0)
        printf("No incidents: %s.\n", error.text);
    else if (asked > until)
        printf("No incidents: history ends at %s.\n", format_local_time(until, texts[0]));
    else if (end < since)
        printf("No incidents: history begins at %s.\n", format_local_time(since, texts[0]));
    else
        printf("No incidents from %s to %s.\n",
               format_local_time(asked > since ? asked : since, texts[0]),
               format_local_time(end < until ? end : until, texts[1]));
}

struct listing {
    const struct incidents_settings *settings;
    struct name_search *search;
    const struct lookup *found; /* NULL without a name */
    struct incident_query query;
    unsigned cgroup_version;
    int count;
};

static bool is_asked_for(const struct listing *listing, const struct name *name, char *uid)
{
    const struct name_search *search = listing->search;
    AUTO(lookup_text_free) struct lookup_text text = {0};

    if (lookup_has_group(listing->found, name))
        return true;
    /* An owner's name can fit more pods than a search of history keeps. */
    if (!search->index.is_partial || search->in_history.is_whole)
        return false;
    text = lookup_text_new(search->text, search->process);
    return lookup_rank(&text,
                       &(struct workload){.name = *name, .kind = kind_of_name(name), .uid = uid},
                       RANK_NEAR - 1) < RANK_NEAR;
}

static bool is_victim(const struct incident_group *group, const struct name *name)
{
    for (size_t i = 0; i < group->victim_count; i++)
        if (names_share_group(&group->victims[i]->name, name))
            return true;
    return false;
}

/* Whether the record is listed. `subject` gets the name for which it is: a culprit's, or its own.
 */
static bool is_listed(const struct listing *listing, const struct incident_group *group,
                      const struct incident *record, const struct name **subject)
{
    const char *namespace = listing->settings->namespace;

    if (record->until < listing->query.since)
        return false;
    for (size_t i = 0; listing->found && i < group->blamed_count; i++) {
        *subject = &group->sum.culprits[i].name;
        if (is_asked_for(listing, *subject, ""))
            return true;
    }
    /* A smaller culprit counts for those that it delayed, unless it is a fellow victim. */
    for (size_t i = 0; listing->found && i < record->culprit_count; i++) {
        *subject = &record->culprits[i].name;
        if (incident_has_role(record, *subject, ROLE_CULPRIT) &&
            is_asked_for(listing, *subject, "") && !is_victim(group, *subject))
            return true;
    }
    *subject = &record->name;
    return (!listing->found || is_asked_for(listing, *subject, record->uid)) &&
           (!namespace || strcmp(record->name.namespace, namespace) == 0);
}

static bool print_incident(void *context, const struct incident_group *group)
{
    struct listing *listing = context;

    for (size_t i = 0; i < group->record_count; i++) {
        const struct name *subject = NULL;
        AUTO_BUFFER struct buffer text = {0};

        if (!is_listed(listing, group, group->records[i], &subject))
            continue;
        listing->count++;
        if (listing->settings->json)
            render_incident_line(group, group->records[i], &text);
        else
            render_incident_group(group, subject, listing->cgroup_version, console_text_width(),
                                  &text);
        puts(text.data);
        if (!listing->settings->json)
            break;
    }
    return true;
}

/* Prints those of the workloads that the search fits, if it has a text. Returns how many. */
static int print_incidents(struct name_search *search, struct incident_query query,
                           const struct incidents_settings *settings, struct error *error)
{
    struct listing listing = {settings, search, .query = query};
    AUTO(snapshot_release) struct snapshot *latest = NULL;
    AUTO_FREE char *name = NULL;
    int result = search->text ? name_search_ever(search, &listing.found, error) : 0;
    const struct lookup *found = listing.found;

    if (result < 0)
        return result;
    if (found && found->count == 1 && (found->is_whole || !search->index.is_partial))
        query.victim = query.culprit = name = group_text(found->names[0]);
    if (!settings->json && source_latest(search->source, &latest, &(struct error){0}) == 0)
        listing.cgroup_version = latest->cgroup_version;
    result =
        history_visit_incidents(search->source->history, query, print_incident, &listing, error);
    return result < 0 ? result : listing.count;
}

static int run_incidents(const struct invocation *invocation)
{
    struct incidents_settings *settings = invocation->settings;
    AUTO_FREE char *wanted = invocation->operand_count > 0
                                 ? name_in_namespace(invocation->operands[0], settings->namespace)
                                 : NULL;
    AUTO(source_close) struct sample_source source = {0};
    AUTO(name_search_free) struct name_search search = {&source, .text = wanted};
    struct error error;
    uint64_t since = 0;
    uint64_t until = END_OF_TIME;
    int status;
    int count;

    settings->source.needs_history = true;
    status = choose_source(invocation, &settings->source);
    if (status != 0)
        return status;
    if (wanted && !wanted[0])
        return usage_error(invocation->command, "the name is empty: give NAMESPACE/POD, or none");
    setlocale(LC_CTYPE, "");
    if (source_open(&source, &settings->source, &error) < 0 ||
        source_parse_range(&source, settings->since, settings->until, &since, &until, &error) < 0) {
        log_error("%s", error.text);
        return EXIT_FAILURE;
    }
    count = print_incidents(
        &search,
        (struct incident_query){since, MAX(until, 1), .has_threads = true, .ends_at_until = true},
        settings, &error);
    if (count < 0) {
        log_error("%s", error.text);
        return EXIT_FAILURE;
    }
    if (count > 0 && history_note(source.history, NOTE_NO_NAMES))
        log_info("processes are not named: %s", history_note(source.history, NOTE_NO_NAMES));
    if (count == 0)
        warn_of_namespace(&source, settings->namespace);
    if (!settings->json && count == 0)
        print_none(source.history, since, until);
    else if (!settings->json)
        puts("For advice on one, give its start to 'stallsplit explain NAME --at'.");
    return EXIT_SUCCESS;
}

const struct command incidents_command = {
    .name = "incidents",
    .summary = "list past stalls, with their causes and culprits",
    .description =
        "Lists incidents, the newest last. Each is one cause that took workloads to severity high: "
        "its victims, the time that they lost, whom they waited behind, and the settings and "
        "processes then. With a name, as for 'stallsplit explain', it lists the incidents that "
        "anything of that name suffered or caused.",
    .operands = "[NAMESPACE/POD]",
    .max_operands = 1,
    .groups =
        (const struct option_group[]){
            {NULL, incidents_options, 0},
            {NULL, namespace_option_specs, offsetof(struct incidents_settings, namespace)},
            HISTORY_OPTION_GROUPS(struct incidents_settings, source),
            {0},
        },
    .settings_size = sizeof(struct incidents_settings),
    .run = run_incidents,
};
