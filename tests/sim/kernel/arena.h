/* The model kernel's memory. Programs may read any address, and get zeros outside it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Zeroed, and aligned to 64 bytes. */
void *arena_allocate(size_t size);
bool arena_holds(const void *address, size_t size);
void arena_clear(void);
