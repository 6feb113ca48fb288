#include "history/memory_store.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/log.h"
#include "history/entry_queue.h"
#include "history/store.h"

/* Incidents may take a quarter of the memory. */
#define INCIDENTS_SHARE 4

struct memory_store {
    size_t max_bytes;
    struct entry_queue queue;

    pthread_mutex_t lock; /* over these two */
    struct store *store;
    uint64_t last_keyframe; /* its uptime */

    atomic_bool is_capped;
    _Atomic uint64_t bytes;
    _Atomic uint64_t length;
};

struct memory_store *memory_store_new(size_t max_bytes)
{
    struct memory_store *memory = allocate(1, sizeof(*memory));

    *memory = (struct memory_store){.max_bytes = max_bytes,
                                    .queue.lock = PTHREAD_MUTEX_INITIALIZER,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .store = store_new()};
    return memory;
}

void memory_store_free(struct memory_store *memory)
{
    entry_queue_clear(&memory->queue);
    store_close(memory->store);
    free(memory);
}

/* Drops the chunks that are too old or do not fit. The caller holds the lock. */
static void trim(struct memory_store *memory)
{
    struct error ignored;
    uint64_t second;

    store_trim_incidents(memory->store, memory->max_bytes / INCIDENTS_SHARE, &ignored);
    while ((second = store_second_keyframe(memory->store))) {
        bool is_needed = second + MEMORY_LENGTH > memory->last_keyframe;

        if (is_needed && store_bytes(memory->store) <= memory->max_bytes)
            break;
        if (is_needed && !atomic_exchange(&memory->is_capped, true))
            log_info("history in memory has reached its cap of %zu MiB, and holds the last %.0f s "
                     "in place of 10 minutes",
                     memory->max_bytes >> 20, to_seconds(memory->last_keyframe - second));
        store_drop_before(memory->store, second);
    }
}

/* Moves the queued entries into the store. The caller holds the lock. */
static void drain_queue(struct memory_store *memory)
{
    AUTO(entries_free) struct entries entries = entry_queue_take(&memory->queue);
    bool has_keyframe = false;
    struct error error;
    uint64_t since;
    uint64_t until;

    if (entries.count == 0)
        return;
    for (size_t i = 0; i < entries.count; i++) {
        if (entries.items[i].kind == ENTRY_KEYFRAME) {
            memory->last_keyframe = entries.items[i].subject;
            has_keyframe = true;
        }
        if (store_put_unindexed(memory->store, &entries.items[i], &error) < 0)
            log_debug("cannot keep an entry of history: %s", error.text);
    }
    if (has_keyframe || store_bytes(memory->store) > memory->max_bytes)
        trim(memory);
    memory->bytes = store_bytes(memory->store);
    memory->length = store_extent(memory->store, &since, &until) ? until - since : 0;
}

void memory_store_add(struct memory_store *memory, const struct entry *entry)
{
    entry_queue_add(&memory->queue, entry);
}

void memory_store_flush(struct memory_store *memory)
{
    if (pthread_mutex_trylock(&memory->lock) != 0)
        return;
    drain_queue(memory);
    pthread_mutex_unlock(&memory->lock);
}

struct history_size memory_store_size(struct memory_store *memory)
{
    return (struct history_size){memory->bytes, memory->length};
}

bool memory_store_is_capped(struct memory_store *memory)
{
    return memory->is_capped;
}

int memory_store_select(struct memory_store *memory, const struct history_query *query,
                        entry_handler *handle, void *context, struct error *error)
{
    int result;

    pthread_mutex_lock(&memory->lock);
    drain_queue(memory);
    result = store_select(memory->store, query, handle, context, error);
    pthread_mutex_unlock(&memory->lock);
    return result;
}

void memory_store_read_on(struct memory_store *memory, int64_t *position, size_t max_bytes,
                          struct entries *entries)
{
    pthread_mutex_lock(&memory->lock);
    drain_queue(memory);
    store_read_on(memory->store, position, max_bytes, entries);
    pthread_mutex_unlock(&memory->lock);
}
