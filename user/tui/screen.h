/* The full-screen `top`. It is handed views and keys, and never waits for either. */
#pragma once

#include "base/error.h"
#include "tui/advice_page.h"
#include "tui/history.h"
#include "tui/listing.h"

#define MAX_FILTER_BYTES 256

struct screen {
    uint64_t interval;
    const struct verdict_rule *rule;
    struct view *shown;
    uint64_t shown_at;    /* by monotonic_ns() */
    struct view *held;    /* the newest, while paused */
    uint64_t heard_at;    /* when the newest came, or the screen opened */
    struct error trouble; /* why none has come since, or empty */
    struct history history;

    struct listing listings[SUBJECT_COUNT]; /* only the subject's is kept up to date */
    enum subject subject;
    struct advice_page advice;
    bool is_paused;
    bool is_typing; /* keys go to the filter */
    bool hides_detail;
    bool shows_help;
    int help_scroll;
    bool has_quit;
};

/* `namespace` may be NULL. It and the rule must outlive the screen. */
void screen_init(struct screen *screen, uint64_t interval, const struct verdict_rule *rule,
                 const struct column *sort, const char *namespace);
void screen_free(struct screen *screen);

/* The screen takes the view over. */
void screen_add_view(struct screen *screen, struct view *view);
/* The same, for one that covers the time since the advice page was opened. */
void screen_add_window(struct screen *screen, struct view *window);
void screen_turn_to(struct screen *screen, enum subject subject);
void screen_pause(struct screen *screen, bool pause);
/* Whether a reading has failed, or is overdue. */
bool screen_is_stale(const struct screen *screen);

/* The terminal must be open. */
void screen_draw(struct screen *screen);

static inline struct listing *screen_listing(struct screen *screen)
{
    return &screen->listings[screen->subject];
}
