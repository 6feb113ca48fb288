#include "tests/sim/host/map.h"

#include <errno.h>
#include <linux/bpf.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/memory.h"
#include "tests/unit/unit.h"

#define GUARD ((size_t)1 << 16)

/* Fewer than the kernel's, since each reading passes them all. */
static uint32_t bucket_count(const struct map *map)
{
    return map->capacity / 32 + 1;
}

static size_t with_guard(size_t size)
{
    return (size + GUARD - 1) / GUARD * GUARD + GUARD;
}

/* Pages that are never used cost nothing, and the values end where unreadable ones begin. */
static void map_values(struct map *map)
{
    size_t usable = with_guard(map->size) - GUARD;

    map->pages = mmap(NULL, usable + GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK_INT(mprotect(map->pages, usable, PROT_READ | PROT_WRITE), 0);
    map->values = map->pages + usable - map->size;
}

void map_init(struct map *map, size_t key_size, size_t value_size, uint32_t capacity)
{
    /* A hash has a spare entry, to replace a value when it is full. */
    size_t entries = key_size ? capacity + 2 : capacity;
    size_t stride = (value_size + 7) / 8 * 8;

    *map = (struct map){
        .key_size = key_size,
        .value_size = value_size,
        .stride = stride,
        .capacity = capacity,
        .size = (entries * stride + 127) / 128 * 128,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    map_values(map);
    if (!key_size)
        return;
    map->keys = allocate(entries, key_size);
    map->buckets = allocate(bucket_count(map), sizeof(*map->buckets));
    map->next = allocate(entries, sizeof(*map->next));
    map->first_free = 1;
    for (uint32_t i = 1; i <= capacity; i++)
        map->next[i] = i + 1;
}

void map_release(struct map *map)
{
    munmap(map->pages, with_guard(map->size));
    free(map->keys);
    free(map->buckets);
    free(map->next);
    *map = (struct map){0};
}

/* Returns the link that leads to the key's entry, or else the 0 that ends its bucket. */
static uint32_t *link_to(const struct map *map, const void *key)
{
    uint32_t hash = 2166136261;
    uint32_t *link;

    for (size_t i = 0; i < map->key_size; i++)
        hash = (hash ^ ((const uint8_t *)key)[i]) * 16777619;
    link = &map->buckets[(hash ^ hash >> 16) % bucket_count(map)];
    while (*link && memcmp(map->keys + *link * map->key_size, key, map->key_size) != 0)
        link = &map->next[*link];
    return link;
}

static void free_entry(struct map *map, uint32_t *link)
{
    uint32_t entry = *link;

    *link = map->next[entry];
    map->next[entry] = map->first_free;
    map->first_free = entry;
    map->count--;
}

void *map_find(struct map *map, const void *key)
{
    uint32_t entry;

    pthread_mutex_lock(&map->lock);
    entry = *link_to(map, key);
    pthread_mutex_unlock(&map->lock);
    return entry ? map->values + entry * map->stride : NULL;
}

static int update_locked(struct map *map, const void *key, const void *value, uint64_t flags)
{
    uint32_t *link = link_to(map, key);
    uint32_t entry = map->first_free;

    if (*link && flags == BPF_NOEXIST)
        return -EEXIST;
    if (!*link && flags == BPF_EXIST)
        return -ENOENT;
    if (!*link && map->count == map->capacity)
        return -E2BIG;
    map->first_free = map->next[entry];
    memcpy(map->keys + entry * map->key_size, key, map->key_size);
    memcpy(map->values + entry * map->stride, value, map->value_size);
    if (*link)
        free_entry(map, link);
    map->next[entry] = *link;
    *link = entry;
    map->count++;
    return 0;
}

int map_update(struct map *map, const void *key, const void *value, uint64_t flags)
{
    int result;

    pthread_mutex_lock(&map->lock);
    result = update_locked(map, key, value, flags);
    pthread_mutex_unlock(&map->lock);
    return result;
}

int map_delete(struct map *map, const void *key)
{
    uint32_t *link;
    int result;

    pthread_mutex_lock(&map->lock);
    link = link_to(map, key);
    result = *link ? 0 : -ENOENT;
    if (*link)
        free_entry(map, link);
    pthread_mutex_unlock(&map->lock);
    return result;
}

/* Returns false, with `*count` as it was, if there is no room for them all. */
static bool copy_bucket(struct map *map, uint32_t bucket, char *keys, char *values, uint32_t *count,
                        uint32_t room)
{
    uint32_t filled = *count;
    uint32_t entry;

    pthread_mutex_lock(&map->lock);
    for (entry = map->buckets[bucket]; entry && filled < room; entry = map->next[entry], filled++) {
        memcpy(keys + filled * map->key_size, map->keys + entry * map->key_size, map->key_size);
        memcpy(values + filled * map->value_size, map->values + entry * map->stride,
               map->value_size);
    }
    pthread_mutex_unlock(&map->lock);
    if (!entry)
        *count = filled;
    return !entry;
}

int map_copy(struct map *map, uint32_t *bucket, void *keys, void *values, uint32_t *count)
{
    uint32_t room = *count;

    for (*count = 0; *bucket < bucket_count(map) && map->count; ++*bucket)
        if (map->buckets[*bucket] && !copy_bucket(map, *bucket, keys, values, count, room))
            return *count ? 0 : -ENOSPC;
    return -ENOENT;
}
