/* The life of a process that serves until it is told to end. */
#pragma once

#include "http/server.h"

struct serving {
    int listener;
    int stop_fd;
};

/* Takes the port, and SIGTERM and SIGINT. Call it before any thread starts, and close it in any
 * case. */
int serving_open(struct serving *serving, const char *address, struct error *error);
/* Calls `announce` with HOST:PORT once it answers, and returns when a signal has come. */
int serving_run(const struct serving *serving, const struct route *routes, void *context,
                const struct http_access *access,
                void (*announce)(const char *address, const struct http_access *access),
                struct error *error);
void serving_close(struct serving *serving);
/* Fits option_spec.check. */
int serving_check_address(const char *text, struct error *error);
