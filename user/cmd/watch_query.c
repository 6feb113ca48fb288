#include "cmd/watch_query.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>

#include "base/duration.h"
#include "base/memory.h"
#include "base/parse.h"
#include "base/text.h"

#define FIELD(name) offsetof(struct watch, name)
#define DEFAULT_HOLD (10 * SECOND)
#define WHOLE_NUMBER "a whole number below 2^64"

struct parameter_spec {
    const char *name;
    size_t offset;
    const char *expected;
    int (*parse_number)(const char *text, uint64_t *value); /* NULL for a flag */
    bool is_required;
};

static const struct parameter_spec specs[] = {
    {"reader", FIELD(reader), WHOLE_NUMBER, parse_uint64, true},
    {"group", FIELD(group), WHOLE_NUMBER, parse_uint64, true},
    {"hold", FIELD(hold), "a duration such as 10s", duration_parse, false},
    {"restart", FIELD(restarts), "true or false", NULL, false},
    {"timeline", FIELD(has_timeline), "true or false", NULL, false},
    {"last", FIELD(is_last), "true or false", NULL, false},
};

static int store(const struct parameter *parameter, struct watch *watch, bool *is_given,
                 struct error *error)
{
    AUTO_FREE char *start = format_text("%.40s", parameter->name);
    AUTO_FREE char *name = text_printable(start);

    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        const struct parameter_spec *spec = &specs[i];
        void *field = (char *)watch + spec->offset;

        if (strcmp(spec->name, name) != 0)
            continue;
        if (is_given[i])
            return fail(error, -EINVAL, "%s is given twice: give it once", name);
        is_given[i] = true;
        if ((spec->parse_number ? spec->parse_number(parameter->value, field)
                                : parse_boolean(parameter->value, field)) < 0)
            return fail(error, -EINVAL, "bad %s: expected %s", name, spec->expected);
        return 0;
    }
    return fail(error, -EINVAL,
                "unknown parameter '%s': expected reader, group, hold, restart, timeline or last",
                name);
}

int watch_from_query(const struct request *request, struct watch *watch, struct error *error)
{
    struct watch read = {.hold = DEFAULT_HOLD};
    bool is_given[COUNT_OF(specs)] = {0};

    for (size_t i = 0; i < request->query_count; i++)
        if (store(&request->query[i], &read, is_given, error) < 0)
            return -EINVAL;
    for (size_t i = 0; i < COUNT_OF(specs); i++)
        if (specs[i].is_required && !is_given[i])
            return fail(error, -EINVAL, "%s is missing: expected %s", specs[i].name,
                        specs[i].expected);
    if (read.has_timeline && !read.restarts)
        return fail(error, -EINVAL, "a timeline is sent only once: add restart=true");
    *watch = read;
    return 0;
}
