/* What the history writer does with an incident that changes between two flushes. */
#include "history/reader.h"
#include "made_node.h"
#include "unit.h"

#define START (1700000000 * SECOND)

static void report(struct history_writer *writer, const char *pod, uint64_t began, unsigned seconds)
{
    const struct incident incident = {.run = START,
                                      .group = 1,
                                      .began = began,
                                      .name = {"shop", (char *)pod, "", ""},
                                      .uid = "",
                                      .since = START + began,
                                      .until = START + began + seconds * SECOND};

    history_writer_sink(writer).add_incident(writer, &incident, false);
}

/* The length of the one incident that this victim has had. */
static uint64_t length_of(struct history_reader *history, const char *victim)
{
    struct incident_query query = {.until = END_OF_TIME, .victim = victim};
    AUTO(incidents_free) struct incidents page = {0};
    struct error error;

    CHECK_INT(history_incident_page(history, &query, &page, &error), 0);
    CHECK_INT(page.count, 1);
    return page.items[0].until - page.items[0].since;
}

TEST(writer_answers_with_the_latest_version_of_each_incident)
{
    struct history_writer *writer =
        history_writer_new(&(struct history_writer_options){.memory_bytes = MEMORY_BYTES});
    AUTO(history_reader_release)
    struct history_reader *history =
        history_reader_new((struct history_source){history_writer_select, NULL, writer});

    report(writer, "cart", 0, 1);
    report(writer, "cart", 0, 2);
    report(writer, "search", 30 * SECOND, 7);
    CHECK_INT(length_of(history, "shop/cart"), 2 * SECOND);
    CHECK_INT(length_of(history, "shop/search"), 7 * SECOND);
    report(writer, "cart", 0, 3);
    CHECK_INT(length_of(history, "shop/cart"), 3 * SECOND);
    history_writer_stop(writer);
}
