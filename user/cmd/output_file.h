/* The file that a command writes. A function that returns false has logged why. */
#pragma once

#include <stdbool.h>

/* NULL for "-", and without `given` "stallsplit-DATE-TIME" and the suffix. The caller frees it. */
char *output_path(const char *given, const char *suffix);
/* It leaves an older file as it is. */
bool output_can_write(const char *path);
/* Logs errno. */
bool output_fail(const char *path);
/* Whether it is the history that --from names, which may be NULL. It logs nothing. */
bool output_is_source(const char *path, const char *from);
