/* `top` on a terminal: it joins the readings, the keys and the signals to the screen. */
#pragma once

#include "render/columns.h"
#include "source/view_stream.h"

/* Ends the process when the user quits. It returns only if it cannot start, with the reason. */
void show_screen(struct view_stream *stream, const struct column *sort, const char *namespace,
                 struct error *error);
