/* The kernels that the model can be, and how the agent is loaded on each. */
#pragma once

#include <stdbool.h>

#include "bpf/shared.h"

enum profile_name {
    LINUX_7_3,
    LINUX_6_12,
    LINUX_6_1_FENTRY,
    LINUX_6_1_KPROBES,
    LINUX_6_1_LOCKDOWN,
    LINUX_5_10,
    PROFILE_COUNT,
};

struct profile {
    const char *name;
    unsigned version;
    enum throttle_source source;
    bool has_kprobes;
    bool is_locked_down;
    bool is_arm64; /* so the hooks write checksums, even on an x86 host */
};

#define VERSION(major, minor) ((major)*100 + (minor))

extern const struct profile profiles[PROFILE_COUNT];
/* The running kernel's. */
extern const struct profile *profile;

static inline bool kernel_since(unsigned major, unsigned minor)
{
    return profile->version >= VERSION(major, minor);
}

struct field_cache {
    const struct profile *profile;
    bool exists;
};

/* `expression` is as HAS() in compat.h writes it. A field that is not listed ends the test. */
bool profile_has(const char *expression);

static inline bool profile_has_cached(const char *expression, struct field_cache *cache)
{
    if (cache->profile != profile)
        *cache = (struct field_cache){profile, profile_has(expression)};
    return cache->exists;
}
