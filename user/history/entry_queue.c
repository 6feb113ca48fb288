#include "history/entry_queue.h"

size_t entry_queue_add(struct entry_queue *queue, const struct entry *entry)
{
    struct entry copy = *entry;
    size_t bytes;

    copy.data = (struct buffer){0};
    buffer_append(&copy.data, entry->data.data, entry->data.length);
    pthread_mutex_lock(&queue->lock);
    *APPEND(queue->entries.items, queue->entries.count) = copy;
    bytes = queue->entries.bytes += sizeof(copy) + copy.data.length;
    pthread_mutex_unlock(&queue->lock);
    return bytes;
}

struct entries entry_queue_take(struct entry_queue *queue)
{
    struct entries entries;

    pthread_mutex_lock(&queue->lock);
    entries = queue->entries;
    queue->entries = (struct entries){0};
    pthread_mutex_unlock(&queue->lock);
    return entries;
}

void entry_queue_clear(struct entry_queue *queue)
{
    struct entries entries = entry_queue_take(queue);

    entries_free(&entries);
}
