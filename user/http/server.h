/*
 * A read-only HTTP server. One thread moves all bytes and never blocks, and a worker for each
 * lane answers the slow routes. So neither a stuck client nor a stuck route holds up a health
 * check, and no lane holds up another.
 */
#pragma once

#include "base/error.h"
#include "http/access.h"
#include "http/clients.h"
#include "http/route.h"

struct http_server;

extern const struct http_limits http_default_limits;

/* The caller keeps `listener`, and closes it after the server. `context` goes to the routes. */
int http_server_open(int listener, const struct route *routes, void *context,
                     const struct http_limits *limits, const struct http_access *access,
                     struct http_server **server, struct error *error);
/* Serves until `stop_fd` is readable. */
void http_server_run(struct http_server *server, int stop_fd);
/* Ends every connection. Accepts NULL. */
void http_server_close(struct http_server *server);
