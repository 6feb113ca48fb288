/* What the reader asks of libbpf and of the C library's clock, answered by the model. */
#pragma once

#include <stdint.h>

extern struct syscalls {
    /* Lets so many ns pass in the model. */
    void (*sleep)(uint64_t ns);
    unsigned long programs_run;
    unsigned long audits; /* runs of a program that walks the kernel's threads */
} syscalls;

uint64_t host_cpu_time(void);
