/* Taking over the terminal and giving it back, and how things look on it. */
#pragma once

#include <curses.h>
#include <stdbool.h>

#include "base/error.h"

/* A style is ncurses attributes, with at most one ink among them. */
enum ink {
    INK_RUNNING = 1,
    INK_STOLEN,
    INK_THROTTLED,
    INK_CONTENTION,
    INK_WAKEUP,
    INK_QUIET,
    INK_COUNT,
};

enum glyph {
    GLYPH_RUNNING,
    GLYPH_STOLEN,
    GLYPH_THROTTLED,
    GLYPH_CONTENTION,
    GLYPH_WAKEUP,
    GLYPH_SHARE,
    GLYPH_RULE,
    GLYPH_CUT,
    GLYPH_BRANCH,
    GLYPH_LAST_BRANCH,
    GLYPH_TRUNK,
    GLYPH_TIMES,
    GLYPH_DOWN,
    GLYPH_UP,
    GLYPH_COUNT,
};

#define SPARK_LEVELS 7

/* Until it is closed, what would be logged to this terminal is held back. */
int terminal_open(struct error *error);
void terminal_close(void);
/* Call it before each drawing. */
void terminal_follow_size(void);

/* No attribute at all where colour is unwanted or missing. */
attr_t ink(enum ink which);
/* Each is one cell wide, and ASCII outside a UTF-8 locale. */
const char *glyph(enum glyph which);
const char *spark_glyph(int level);
