/* The BPF helpers. A map's definition begins with a pointer, which leads to its `struct map`. */
#pragma once

#include <linux/types.h>

void *helper_map_lookup(const void *definition, const void *key);
long helper_map_update(const void *definition, const void *key, const void *value, __u64 flags);
long helper_map_delete(const void *definition, const void *key);
long helper_probe_read(void *to, __u32 size, const void *from);
long helper_probe_read_text(void *to, __u32 size, const void *from);
__u64 helper_time(void);
__u64 helper_current_task(void);
long helper_ring_output(const void *definition, const void *record, __u64 size, __u64 flags);

/* What the programs have asked of the helpers, on this thread of the host. */
struct work {
    unsigned long lookups; /* in arrays */
    unsigned long hashes;
    unsigned long peeks;
};

extern _Thread_local struct work work_done;
