/* What a path answers. A table of these ends with {0}. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "http/request.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"

enum http_status {
    STATUS_OK = 200,
    STATUS_BAD_REQUEST = 400,
    STATUS_FORBIDDEN = 403,
    STATUS_GONE = 410,
    STATUS_TOO_LARGE = 413,
    STATUS_TOO_MANY = 429,
    STATUS_NOT_IMPLEMENTED = 501,
    STATUS_UNAVAILABLE = 503,
};

/* Where a route runs. All but the last have a worker each, may block, and may be compressed. */
enum lane {
    LANE_SHARED,  /* once for all who wait for it, with an empty request; but alone for a scraper */
    LANE_PRIVATE, /* once for each request */
    LANE_STORED,  /* the same, and it may wait for a disk */
    LANE_QUICK,   /* on the server's own thread: it must return at once */
};

#define WORKER_LANES LANE_QUICK

/* Fills the body and returns the HTTP status. With any but 200, the body is a line of text. */
typedef unsigned route_function(void *context, const struct request *request, struct buffer *body);

struct route {
    const char *path;
    const char *content_type;
    route_function *answer;
    enum lane lane;
    bool is_public; /* it needs no token */
    bool is_packed; /* its answer would not get smaller */
    /* Optional, and quick. Any status but 200 is the reply, which so takes no place in a queue. */
    route_function *admit;
    /* Optional, and quick. It is told of every connection that has closed. */
    void (*part)(void *context, uint64_t connection);
    const char *file; /* the answer, in place of a function; the lane is then LANE_QUICK */
};
