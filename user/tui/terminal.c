#include "tui/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "render/terminal_text.h"

/* Long enough for the rest of an arrow key to follow, and too short to feel after Esc. */
#define ESCAPE_DELAY_MS 25

/* The 256 colours are mid-tones, which read on black and on white. Yellow does not. */
static const struct {
    short of_256;
    short of_8;
} colours[INK_COUNT] = {
    [INK_RUNNING] = {29, COLOR_GREEN},      [INK_STOLEN] = {134, COLOR_CYAN},
    [INK_THROTTLED] = {172, COLOR_MAGENTA}, [INK_CONTENTION] = {167, COLOR_RED},
    [INK_WAKEUP] = {32, COLOR_CYAN},        [INK_QUIET] = {244, -1},
};

static const char *const glyphs[GLYPH_COUNT][2] = {
    [GLYPH_RUNNING] = {"=", "━"},     [GLYPH_STOLEN] = {"S", "▚"},
    [GLYPH_THROTTLED] = {"T", "▒"},   [GLYPH_CONTENTION] = {"C", "▇"},
    [GLYPH_WAKEUP] = {"W", "○"},      [GLYPH_SHARE] = {"#", "▇"},
    [GLYPH_RULE] = {"-", "─"},        [GLYPH_CUT] = {"~", "…"},
    [GLYPH_BRANCH] = {"|", "├"},      [GLYPH_DOWN] = {"v", "▼"},
    [GLYPH_LAST_BRANCH] = {"`", "└"}, [GLYPH_UP] = {"^", "▲"},
    [GLYPH_TRUNK] = {"|", "│"},       [GLYPH_TIMES] = {"x", "×"},
};

static bool is_coloured;
static int real_stderr = -1;

attr_t ink(enum ink which)
{
    return is_coloured ? COLOR_PAIR(which) : A_NORMAL;
}

const char *glyph(enum glyph which)
{
    return glyphs[which][terminal_is_utf8()];
}

const char *spark_glyph(int level)
{
    /* No full block, which would merge with the line above. */
    static const char *const sparks[2][SPARK_LEVELS] = {
        {"_", ".", ":", "-", "=", "+", "#"},
        {"▁", "▂", "▃", "▄", "▅", "▆", "▇"},
    };

    return sparks[terminal_is_utf8()][level];
}

static void choose_colours(void)
{
    const char *refusal = getenv("NO_COLOR");

    is_coloured = !(refusal && refusal[0]) && has_colors() && start_color() == OK &&
                  use_default_colors() == OK;
    for (int i = INK_RUNNING; is_coloured && i < INK_COUNT; i++)
        init_pair((short)i, COLORS == 256 ? colours[i].of_256 : colours[i].of_8, -1);
}

static void hold_log(void)
{
    int held = isatty(STDERR_FILENO) ? memfd_create("log", MFD_CLOEXEC) : -1;

    if (held < 0)
        return;
    real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (real_stderr >= 0)
        dup2(held, STDERR_FILENO);
    close(held);
}

static void release_log(void)
{
    char text[4096];
    ssize_t length;
    int held;

    if (real_stderr < 0)
        return;
    held = dup(STDERR_FILENO);
    dup2(real_stderr, STDERR_FILENO);
    for (off_t done = 0; (length = pread(held, text, sizeof(text), done)) > 0; done += length)
        fwrite(text, 1, (size_t)length, stderr);
    close(held);
    close(real_stderr);
    real_stderr = -1;
}

int terminal_open(struct error *error)
{
    const char *type = getenv("TERM");

    if (!type || !type[0])
        return fail(error, -ENOTTY, "TERM is not set");
    /* The size is the terminal's own, whatever LINES and COLUMNS once said. */
    use_env(FALSE);
    use_tioctl(TRUE);
    /* A node seldom knows a new emulator by name, and all of those can pass for an xterm. */
    if (!newterm(type, stdout, stdin) && !newterm("xterm-256color", stdout, stdin))
        return fail(error, -ENOTTY, "there is no terminfo entry for TERM=%s", type);
    if (!tigetstr("cup")) {
        endwin();
        return fail(error, -ENOTTY, "TERM=%s cannot move the cursor", type);
    }
    cbreak();
    noecho();
    nonl();
    curs_set(0);
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    typeahead(-1);
    set_escdelay(ESCAPE_DELAY_MS);
    choose_colours();
    hold_log();
    return 0;
}

void terminal_close(void)
{
    endwin();
    fflush(stdout);
    release_log();
}

void terminal_follow_size(void)
{
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0 &&
        is_term_resized(size.ws_row, size.ws_col)) {
        resize_term(size.ws_row, size.ws_col);
        clearok(curscr, TRUE);
    }
}
