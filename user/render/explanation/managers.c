/* How to set a limit or a weight outside pods. As in resize.c, an odd name gets no command. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "model/layout.h"
#include "model/tenants.h"
#include "render/explanation/prose.h"

#define WORD_CHARACTERS LOWER_ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZ:_.@-"
#define USUAL_PERIOD 100000

struct setting {
    bool is_weight;
    double value;   /* cores, or a weight on cgroup v2's scale */
    double present; /* the same, or NAN */
    double period;  /* in microseconds */
    unsigned cgroup_version;
};

/* In fish, two backslashes or a final one are not literal between single quotes. */
static bool is_safe(const char *name, bool is_quoted)
{
    return is_made_of(name, is_quoted ? WORD_CHARACTERS "\\" : WORD_CHARACTERS) &&
           !strstr(name, "\\\\") && !text_ends_with(name, "\\");
}

/* Newer runtimes turn the same shares into a higher weight on v2, which does no harm. */
static double figure_named(const char *name, const struct setting *setting)
{
    double value = setting->value;
    double shares = round(value * 1024 / 100);
    bool is_v1 = setting->cgroup_version == 1;
    const struct {
        const char *name;
        double value;
    } figures[] = {
        {"{cores}", value},
        {"{percent}", round(100 * value)},
        {"{quota}", round(value * setting->period)},
        {"{period}", setting->period},
        {"{weight}", round(value)},
        {"{own_weight}", is_v1 ? shares : round(value)},
        {"{shares}", is_v1 ? shares : shares_for_weight(value)},
        {"{factor}", ceil(10 * value / setting->present - 1e-6) / 10},
    };

    for (size_t i = 0; i < COUNT_OF(figures); i++)
        if (text_starts_with(name, figures[i].name))
            return figures[i].value;
    return NAN;
}

/* NULL if a name or a figure will not do. */
static char *fill_in(const char *text, const struct tenant *tenant, const struct setting *setting)
{
    AUTO_BUFFER struct buffer out = {0};

    for (const char *open; (open = strchr(text, '{')); text = strchr(open, '}') + 1) {
        const char *name = text_starts_with(open, "{name}") ? tenant->name
                           : text_starts_with(open, "{id}") ? tenant->id
                                                            : NULL;

        buffer_append(&out, text, (size_t)(open - text));
        if (name ? !is_safe(name, open[-1] == '\'') : !isfinite(figure_named(open, setting)))
            return NULL;
        if (name)
            buffer_add(&out, name);
        else
            buffer_format(&out, "%.10g", figure_named(open, setting));
    }
    buffer_add(&out, text);
    return buffer_take(&out);
}

/* Within a slice "a.slice", systemd's own are called "a-NAME.slice". */
static bool is_systemd_slice(const char *path)
{
    const char *name = strrchr(path, '/');
    const char *parent = name ? memrchr(path, '/', (size_t)(name - path)) : NULL;
    const char *suffix = parent ? strstr(parent, ".slice/") : NULL;

    return text_ends_with(path, ".slice") &&
           (!suffix || (strncmp(name, parent, (size_t)(suffix - parent)) == 0 &&
                        name[suffix - parent] == '-'));
}

static struct tenant manager_of(const char *path, const struct setting *setting)
{
    struct layout layout = layout_of(path, NULL);
    struct tenant tenant =
        tenant_for_setting(path, layout.length, !setting->is_weight && !isnan(setting->present));

    /* The kubelet and Nomad would undo a change to their slices. */
    if (strstr(path, "kubepods") || (layout.kind != KIND_CONTAINER && strstr(path, "/nomad.slice")))
        return (struct tenant){0};
    if (tenant.manager || path[layout.length])
        return tenant;
    if (layout.kind == KIND_UNIT || is_systemd_slice(path)) {
        tenant.manager = &systemd_manager;
        snprintf(tenant.id, sizeof(tenant.id), "%s", strrchr(path, '/') + 1);
    }
    return tenant;
}

/* Empty if whatever manages the cgroup has no way. */
static struct instructions managers_way(const char *path, const struct setting *setting)
{
    struct tenant tenant = manager_of(path[0] == '/' ? path : "/", setting);
    struct instructions how = {0};
    const struct remedy_text *way;

    if (!tenant.manager)
        return how;
    way = setting->is_weight ? &tenant.manager->weight : &tenant.manager->limit;
    if (way->command)
        how.command = fill_in(way->command, &tenant, setting);
    if (way->sentence && (how.command || !way->command))
        how.note = fill_in(way->sentence, &tenant, setting);
    return how;
}

static char *by_hand(const struct setting *setting)
{
    static const char *const files[2][2] = {{"cpu.max", "cpu.cfs_quota_us"},
                                            {"cpu.weight", "cpu.shares"}};
    bool is_v1 = setting->cgroup_version == 1;
    double figure = figure_named(setting->is_weight ? "{own_weight}" : "{quota}", setting);
    AUTO_FREE char *value = NULL;

    if (isinf(figure))
        value = copy_text(is_v1 ? "-1" : "max");
    else if (is_v1 || setting->is_weight)
        value = format_text("%.0f", figure);
    else
        value = format_text("\"%.0f %.0f\"", figure, setting->period);
    return format_text("Change it in whatever made that cgroup, or for now write %s to its %s.",
                       value, files[setting->is_weight][is_v1]);
}

struct instructions instructions_for(const struct advice *advice, const struct fix *fix)
{
    uint64_t period = fix->row->after->limit.period;
    struct setting setting = {fix->setting == CHANGE_WEIGHT, fix->to,
                              isinf(fix->from) ? NAN : fix->from,
                              period > 0 ? (double)period / MICROSECOND : USUAL_PERIOD,
                              advice->view->later->cgroup_version};
    struct instructions how = {0};

    if (is_fix_outdated(advice, fix))
        return how;
    if (fix->setting == CHANGE_NICE)
        return nice_instructions(fix);
    if (fix->target.pod[0])
        return pod_instructions(advice, fix);
    how = managers_way(fix->target.cgroup, &setting);
    if (!how.command && !how.note)
        how.note = by_hand(&setting);
    return how;
}

void instructions_free(struct instructions *instructions)
{
    free(TAKE(instructions->command));
    free(TAKE(instructions->fragment));
    free(TAKE(instructions->note));
}
