/* A watch, as the query of /api/v1/threads carries it. */
#pragma once

#include "base/error.h"
#include "http/request.h"
#include "model/threads/watch.h"

/* Returns 0 or -EINVAL. The message is printable, whatever the query holds. */
int watch_from_query(const struct request *request, struct watch *watch, struct error *error);
