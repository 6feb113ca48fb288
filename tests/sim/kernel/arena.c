#include "tests/sim/kernel/arena.h"

#include <stdint.h>
#include <sys/mman.h>

#include "tests/unit/unit.h"

#define ARENA_SIZE ((size_t)1 << 30)

static char *base;
static size_t used;

void *arena_allocate(size_t size)
{
    size_t rounded = (size + 63) / 64 * 64;
    size_t end = used += rounded;

    if (!base)
        base = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(base != MAP_FAILED && end <= ARENA_SIZE);
    return base + end - rounded;
}

bool arena_holds(const void *address, size_t size)
{
    return (uintptr_t)address - (uintptr_t)base <= ARENA_SIZE - size;
}

void arena_clear(void)
{
    if (base)
        munmap(base, ARENA_SIZE);
    base = NULL;
    used = 0;
}
