/* Stands in for libbpf's header. The kernel's profile says which fields exist. */
#pragma once

#include "tests/sim/kernel/profile.h"

#define bpf_core_field_offset(field) ((unsigned long)&(field))
#define bpf_core_field_exists(field)                                                               \
    __extension__({                                                                                \
        static _Thread_local struct field_cache cache_;                                            \
        profile_has_cached(#field, &cache_);                                                       \
    })
