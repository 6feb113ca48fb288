/* A set of moments. Zeroed, it is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct time_range {
    uint64_t since;
    uint64_t until;
    uint64_t before; /* the length of all earlier ones */
};

struct ranges {
    struct time_range *items;
    size_t count;
};

/* In any order. Ignores an empty one. */
void ranges_add(struct ranges *ranges, uint64_t since, uint64_t until);
/* Sorts them, and joins those that touch. Due after adding, and before the next two. */
void ranges_join(struct ranges *ranges);
/* The index of the first that ends after `time`, or their count. */
size_t ranges_after(const struct ranges *ranges, uint64_t time);
uint64_t ranges_overlap(const struct ranges *ranges, uint64_t since, uint64_t until);
void ranges_free(struct ranges *ranges);
