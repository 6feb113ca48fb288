#pragma once

#include <pthread.h>
#include <signal.h>

/* For fail(), with the cause. */
#define NO_THREAD_FORMAT "cannot start a thread (%s): raise the limit on processes"

/* As pthread_create(), for a thread that takes no signals. */
static inline int thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    sigset_t all;
    sigset_t before;
    int code;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    code = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code;
}
