/* Stands in for libbpf's header, so that bpf/ compiles for the host. */
#pragma once

#include "tests/sim/host/helpers.h"

#define SEC(name)
#define __uint(name, value) int(*name)[value]
#define __type(name, value) __typeof__(value) *name

/* libbpf's calls for user space have the same names, and the reader uses those. */
#define bpf_map_lookup_elem helper_map_lookup
#define bpf_map_update_elem helper_map_update
#define bpf_map_delete_elem helper_map_delete
#define bpf_probe_read_kernel helper_probe_read
#define bpf_probe_read_kernel_str helper_probe_read_text
#define bpf_ktime_get_ns helper_time
#define bpf_get_current_task helper_current_task
#define bpf_ringbuf_output helper_ring_output
