#include "tui/screen.h"

#include <sys/param.h>

#include "base/clock.h"
#include "tui/detail.h"
#include "tui/header.h"
#include "tui/help.h"
#include "tui/pen.h"
#include "tui/rows.h"

/* How late a reading may be before the figures count as stale. */
#define GRACE (2 * SECOND)
/* The detail pane gives way unless the table keeps this many lines, its heading included. */
#define LEAST_TABLE_LINES 5

void screen_init(struct screen *screen, uint64_t interval, const struct verdict_rule *rule,
                 const struct column *sort, const char *namespace)
{
    *screen = (struct screen){.interval = interval, .rule = rule, .heard_at = monotonic_ns()};
    screen->listings[SUBJECT_PODS] = (struct listing){
        .subject = SUBJECT_PODS, .rule = rule, .namespace = namespace, .sort = sort};
    screen->listings[SUBJECT_CULPRITS] = (struct listing){
        .subject = SUBJECT_CULPRITS, .namespace = namespace, .sort = column_named("inflicted")};
}

void screen_free(struct screen *screen)
{
    for (int subject = 0; subject < SUBJECT_COUNT; subject++)
        listing_free(&screen->listings[subject]);
    advice_page_close(&screen->advice);
    history_free(&screen->history);
    view_free(screen->shown);
    view_free(screen->held);
}

void screen_turn_to(struct screen *screen, enum subject subject)
{
    screen->subject = subject;
    screen_listing(screen)->view = screen->shown;
    screen_listing(screen)->is_paused = screen->is_paused;
    listing_update(screen_listing(screen));
}

void screen_pause(struct screen *screen, bool pause)
{
    screen->is_paused = pause && screen->shown;
    if (!screen->is_paused && screen->held) {
        view_free(screen->shown);
        screen->shown = TAKE(screen->held);
        screen->shown_at = screen->heard_at;
    }
    screen_turn_to(screen, screen->subject);
}

void screen_add_view(struct screen *screen, struct view *view)
{
    screen->heard_at = monotonic_ns();
    history_add(&screen->history, view, to_seconds(screen->heard_at));
    view_free(screen->held);
    screen->held = view;
    screen_pause(screen, screen->is_paused);
}

void screen_add_window(struct screen *screen, struct view *window)
{
    /* The next one covers this one's time too. */
    if (screen->is_paused)
        view_free(window);
    else
        advice_page_add_window(&screen->advice, window);
}

bool screen_is_stale(const struct screen *screen)
{
    return screen->trouble.text[0] || monotonic_ns() - screen->heard_at > screen->interval + GRACE;
}

static void draw_readings(struct screen *screen)
{
    struct listing *listing = screen_listing(screen);
    int top = draw_header(screen);
    int bottom = LINES - 1;
    int pane = detail_height(LINES);

    if (!screen->hides_detail && bottom - top - pane >= LEAST_TABLE_LINES) {
        bottom -= pane;
        if (listing->count > 0)
            draw_detail(screen, listing_selected(listing), bottom, pane);
    }
    listing_fit(listing, (size_t)MAX(0, bottom - top - 1));
    draw_rows(listing, top, screen_is_stale(screen));
}

void screen_draw(struct screen *screen)
{
    terminal_follow_size();
    erase();
    if (screen->shows_help)
        draw_help(screen);
    else if (advice_page_is_open(&screen->advice))
        draw_advice_page(&screen->advice, screen->shown, screen->rule, draw_header(screen));
    else
        draw_readings(screen);
    draw_key_line(screen);
    refresh();
}
