/* Entries on their way from one thread to another. Its lock is held only to move pointers. */
#pragma once

#include <pthread.h>

#include "history/entry.h"

/* Initialize the lock, and zero the rest. */
struct entry_queue {
    pthread_mutex_t lock;
    struct entries entries;
};

/* Adds a copy, and returns how many bytes are queued. */
size_t entry_queue_add(struct entry_queue *queue, const struct entry *entry);
/* Empties the queue. The caller frees the entries. */
struct entries entry_queue_take(struct entry_queue *queue);
void entry_queue_clear(struct entry_queue *queue);
