/* The pane below the table, about the selected line's workload. */
#pragma once

#include "tui/screen.h"

/* The lines that it wants on a screen of this height. */
int detail_height(int screen_lines);
void draw_detail(const struct screen *screen, const struct line *line, int y, int height);
