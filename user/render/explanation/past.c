/* Which window of history is explained, what has changed since, and the incidents around it. */
#include <math.h>

#include "base/timestamp.h"
#include "render/explanation/prose.h"
#include "render/incident_text.h"

void say_window_facts(struct prose *prose, const struct diagnosis *diagnosis)
{
    const struct window_facts *window = &diagnosis->window;

    if ((window->has_ended || !diagnosis->advice.subject->alive) &&
        diagnosis->startup.kind != STARTUP_FAILING)
        say(prose, " It has ended.");
    if (window->is_coarse)
        say(prose, " History is no finer there, so a short stall is averaged out.");
    if (window->cut_by.text[0])
        say(prose, " The window is cut short: %s.", window->cut_by.text);
}

void say_changes(struct prose *prose, const struct advice *advice)
{
    const struct setting_change *change = advice->changes;

    if (advice->change_count == 0 || advice->fix_count == 0)
        return;
    while (isnan(change->now) && change + 1 < advice->changes + advice->change_count)
        change++;
    end_paragraph(prose);
    if (isnan(change->now)) {
        say(prose, "There is no command where the present setting is not known: the workload may "
                   "have ended.");
    } else {
        say(prose, "There is no command, because the %s of ", change_names[change->setting]);
        if (change->name.container[0] && names_share_group(&change->name, advice->subject->name))
            say(prose, "%s", change->name.container);
        else
            say_name(prose, &change->name);
        say(prose, " has changed since, to %s", change->setting == CHANGE_REQUEST ? "about " : "");
        say_value(prose, change->setting, &change->name, change->now);
        say(prose, ".");
    }
    end_paragraph(prose);
}

void say_other_stall(struct prose *prose, const struct diagnosis *diagnosis)
{
    const struct view *view = diagnosis->advice.view;
    const struct related *own = &diagnosis->incidents[ROLE_VICTIM].nearest;
    const struct incident *last = own->count > 0 ? own->items[own->count - 1] : NULL;
    char time[TIMESTAMP_SIZE];

    if (last && (last->until <= view->earlier->time || last->since >= view->later->time))
        say(prose, " %s: --at %s", diagnosis->window.is_past ? "Stall" : "Last stall",
            format_timestamp(incident_window_start(last, USUAL_WINDOW), time));
    else if (diagnosis->incidents[ROLE_CULPRIT].nearest.count > 0 &&
             diagnosis->advice.fix_count == 0)
        say(prose, " It has held others back.");
}

static void put_incidents(struct prose *prose, const struct diagnosis *diagnosis, enum role role)
{
    const struct nearby_incidents *nearby = &diagnosis->incidents[role];
    const struct related *related = &nearby->nearest;
    unsigned width = prose->width ? prose->width - 2 : 0;
    AUTO_BUFFER struct buffer text = {0};

    for (size_t i = 0; i < related->count; i++)
        render_incident(related->items[i], diagnosis->advice.view->later->cgroup_version, width,
                        &text);
    if (nearby->has_more)
        buffer_add(&text, "and more, which 'stallsplit incidents' lists\n");
    else if (related->total > related->count)
        buffer_format(&text, "and %zu more, which 'stallsplit incidents' lists\n",
                      related->total - related->count);
    put_block(prose, text.data);
}

bool say_incidents(struct prose *prose, const struct diagnosis *diagnosis)
{
    const char *when = diagnosis->window.is_past ? "Around that time" : "In the last hour";
    const struct related *own = &diagnosis->incidents[ROLE_VICTIM].nearest;

    if (own->count > 0) {
        say(prose, "%s it had %s:", when, own->total > 1 ? "these incidents" : "this incident");
        put_incidents(prose, diagnosis, ROLE_VICTIM);
    }
    if (diagnosis->incidents[ROLE_CULPRIT].nearest.count > 0) {
        say(prose, "%s it held others back:", when);
        put_incidents(prose, diagnosis, ROLE_CULPRIT);
    }
    return own->count > 0;
}
