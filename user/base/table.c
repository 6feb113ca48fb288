#include "base/table.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define MIN_BUCKETS 4

struct table_entry {
    struct table_entry *chain; /* the next in its bucket */
    struct table_entry *previous;
    struct table_entry *next;
    uint64_t hash;
    size_t key_offset; /* the key follows the value */
    size_t key_size;
    alignas(max_align_t) char value[];
};

static struct table_entry *entry_of(const void *value)
{
    return (struct table_entry *)((const char *)value - offsetof(struct table_entry, value));
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

/* Each step can be undone, so keys of one size up to a word have the same hash only if equal. */
static inline uint64_t hash_bytes(const char *bytes, size_t size)
{
    uint64_t hash = size;
    uint64_t word;

    for (; size >= sizeof(word); size -= sizeof(word), bytes += sizeof(word)) {
        memcpy(&word, bytes, sizeof(word));
        hash = mix(hash, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | (unsigned char)bytes[size - 1];
    return mix(mix(hash, word), 0);
}

static struct table_entry **bucket_of(const struct table *table, uint64_t hash)
{
    return &table->buckets[hash & (table->bucket_count - 1)];
}

static void chain(struct table *table, struct table_entry *entry)
{
    struct table_entry **bucket = bucket_of(table, entry->hash);

    entry->chain = *bucket;
    *bucket = entry;
}

static void resize(struct table *table, size_t bucket_count)
{
    free((void *)table->buckets);
    table->buckets = (struct table_entry **)allocate(bucket_count, sizeof(struct table_entry *));
    table->bucket_count = bucket_count;
    for (struct table_entry *entry = table->first; entry; entry = entry->next)
        chain(table, entry);
}

void *table_find(const struct table *table, const void *key, size_t key_size)
{
    uint64_t hash;

    if (table->count == 0)
        return NULL;
    hash = hash_bytes(key, key_size);
    for (struct table_entry *entry = *bucket_of(table, hash); entry; entry = entry->chain)
        if (entry->hash == hash && entry->key_size == key_size &&
            (key_size <= sizeof(hash) ||
             memcmp(entry->value + entry->key_offset, key, key_size) == 0))
            return entry->value;
    return NULL;
}

void *table_ensure(struct table *table, const void *key, size_t key_size, size_t value_size)
{
    size_t key_offset = (value_size + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t);
    void *value = table_find(table, key, key_size);
    struct table_entry *entry;

    if (value)
        return value;
    if (table->count == table->bucket_count)
        resize(table, table->count ? 2 * table->count : MIN_BUCKETS);
    entry = allocate(1, sizeof(*entry) + key_offset + key_size + 1);
    entry->hash = hash_bytes(key, key_size);
    entry->key_offset = key_offset;
    entry->key_size = key_size;
    memcpy(entry->value + key_offset, key, key_size);
    entry->previous = table->last;
    *(table->last ? &table->last->next : &table->first) = entry;
    table->last = entry;
    table->count++;
    chain(table, entry);
    return entry->value;
}

void table_remove(struct table *table, void *value)
{
    struct table_entry *entry = entry_of(value);
    struct table_entry **link = bucket_of(table, entry->hash);

    while (*link != entry)
        link = &(*link)->chain;
    *link = entry->chain;
    *(entry->previous ? &entry->previous->next : &table->first) = entry->next;
    *(entry->next ? &entry->next->previous : &table->last) = entry->previous;
    free(entry);
    table->count--;
    if (table->bucket_count > MIN_BUCKETS && table->count < table->bucket_count / 8)
        resize(table, table->bucket_count / 2);
}

void table_free(struct table *table)
{
    for (struct table_entry *entry = table->first, *next; entry; entry = next) {
        next = entry->next;
        free(entry);
    }
    free((void *)table->buckets);
    *table = (struct table){0};
}

const void *table_key(const void *value)
{
    return (const char *)value + entry_of(value)->key_offset;
}

void *table_first(const struct table *table)
{
    return table->first ? table->first->value : NULL;
}

void *table_next(const void *value)
{
    struct table_entry *next = value ? entry_of(value)->next : NULL;

    return next ? next->value : NULL;
}
