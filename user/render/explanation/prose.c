#include "render/explanation/prose.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "render/short_name.h"
#include "render/terminal_text.h"

#define INDENT "  "
#define SHORT_NAME_CELLS 32

void say(struct prose *prose, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    buffer_vformat(&prose->paragraph, format, arguments);
    va_end(arguments);
}

void say_name(struct prose *prose, const struct name *name)
{
    if (prose->brevity >= BREVITY_SHORT_NAMES && strcmp(name->cgroup, "/") != 0)
        format_short_name(name, NULL, SHORT_NAME_CELLS, "...", &prose->paragraph);
    else
        describe_name(name, &prose->paragraph);
}

void say_container(struct prose *prose, const char *container)
{
    say_name(prose, &(struct name){"", "", "", (char *)container});
}

void say_cores(struct prose *prose, double cores)
{
    say(prose, "%.4g %s", cores, cores == 1 ? "core" : "cores");
}

void say_cpu(struct prose *prose, const struct name *whose, double cores)
{
    if (whose->pod[0])
        say(prose, "%.0fm", cores * 1000);
    else
        say_cores(prose, round(cores * 1000) / 1000);
}

void format_wait(double seconds, struct buffer *out)
{
    if (seconds >= 1)
        buffer_format(out, "%.1f s", seconds);
    else
        buffer_format(out, "%.*f ms", seconds < 0.01, seconds * 1000);
}

void say_part(struct prose *prose, double share)
{
    if (share < 0.01)
        say(prose, "under 1%%");
    else
        say(prose, "%.0f%%", fmin(floor(100 * share), 99));
}

void say_clock(struct prose *prose, uint64_t time, bool has_milliseconds)
{
    struct tm parts = {.tm_zone = ""};

    localtime_r(&(time_t){(time_t)(time / SECOND)}, &parts);
    say(prose, "%02d:%02d:%02d", parts.tm_hour, parts.tm_min, parts.tm_sec);
    if (has_milliseconds)
        say(prose, ".%03u", (unsigned)(time % SECOND / MILLISECOND));
    say(prose, " %s", parts.tm_zone);
}

static void start_part(struct prose *prose)
{
    if (prose->out->length > 0 && !prose->is_dense)
        buffer_add(prose->out, "\n");
}

/* An indented paragraph hangs under the one before it, with no blank line between. */
static void end_text(struct prose *prose, const char *indent)
{
    AUTO_FREE char *text = buffer_take(&prose->paragraph);
    size_t column = 0;
    char *rest;

    if (!text || !text[0])
        return;
    if (!indent[0])
        start_part(prose);
    for (char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        AUTO_BUFFER struct buffer safe = {0};
        size_t cells = terminal_text(word, &safe);

        if (column > 0 && prose->width > 0 && column + 1 + cells > prose->width) {
            buffer_add(prose->out, "\n");
            column = 0;
        }
        buffer_format(prose->out, "%s%s", column > 0 ? " " : indent, buffer_text(&safe));
        column += (column > 0 ? 1 : strlen(indent)) + cells;
        /* The terminal wraps a name that is longer than a line, and the text goes on after it. */
        if (prose->width > 0 && column > prose->width)
            column = (column - 1) % prose->width + 1;
    }
    buffer_add(prose->out, "\n");
}

void end_paragraph(struct prose *prose)
{
    if (prose->is_for_page)
        say(prose, "\n");
    else
        end_text(prose, "");
}

void end_caption(struct prose *prose)
{
    end_text(prose, INDENT);
}

void put_block(struct prose *prose, const char *lines)
{
    AUTO_FREE char *text = copy_text(lines);
    char *rest;

    end_paragraph(prose);
    start_part(prose);
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        buffer_add(prose->out, INDENT);
        terminal_text(line, prose->out);
        buffer_add(prose->out, "\n");
    }
}
