/* BPF arrays and hashes. As in the kernel, a hash reuses a deleted entry's memory at once. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map {
    size_t key_size; /* 0 for an array */
    size_t value_size;
    size_t stride;
    char *values;
    char *pages;
    size_t size;
    uint32_t capacity;

    uint32_t count;
    pthread_mutex_t lock;
    char *keys;
    /* Entries are numbered from 1, and chained from a bucket or from `first_free`. */
    uint32_t *buckets;
    uint32_t *next;
    uint32_t first_free;
};

void map_init(struct map *map, size_t key_size, size_t value_size, uint32_t capacity);
void map_release(struct map *map);

/* For hashes. Errors are negative errnos. */
void *map_find(struct map *map, const void *key);
int map_update(struct map *map, const void *key, const void *value, uint64_t flags);
int map_delete(struct map *map, const void *key);
/* Copies whole buckets from `*bucket` on, as BPF_MAP_LOOKUP_BATCH does. */
int map_copy(struct map *map, uint32_t *bucket, void *keys, void *values, uint32_t *count);
