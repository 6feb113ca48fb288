#include "http/worker.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "http/gzip.h"

struct worker {
    void *context;
    pthread_t thread;
    int done_fd;
    bool is_busy;

    pthread_mutex_t lock; /* over all that follows */
    pthread_cond_t changed;
    bool has_order;
    bool is_stopping;
    struct job job;
};

void job_free(struct job *job)
{
    request_free(&job->request);
    buffer_free(&job->body);
}

static void *run(void *context)
{
    struct worker *worker = context;

    pthread_mutex_lock(&worker->lock);
    while (!worker->is_stopping) {
        struct job job = worker->job;

        if (!worker->has_order) {
            pthread_cond_wait(&worker->changed, &worker->lock);
            continue;
        }
        pthread_mutex_unlock(&worker->lock);
        job.status = job.route->answer(worker->context, &job.request, &job.body);
        request_free(&job.request);
        job.gzip = job.gzip && job.status == STATUS_OK && gzip_compress(&job.body);
        pthread_mutex_lock(&worker->lock);
        worker->job = job;
        worker->has_order = false;
        eventfd_write(worker->done_fd, 1);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

int worker_start(void *context, struct worker **worker)
{
    AUTO_FREE struct worker *made = allocate(1, sizeof(*made));
    int code;

    *made = (struct worker){
        .context = context,
        .done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    if (made->done_fd < 0)
        return -errno;
    code = pthread_create(&made->thread, NULL, run, made);
    if (code != 0) {
        close_pointee(&made->done_fd);
        return -code;
    }
    *worker = TAKE(made);
    return 0;
}

void worker_stop(struct worker *worker)
{
    if (!worker)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->is_stopping = true;
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
    job_free(&worker->job);
    close_pointee(&worker->done_fd);
    free(worker);
}

bool worker_is_busy(const struct worker *worker)
{
    return worker->is_busy;
}

void worker_submit(struct worker *worker, struct job job)
{
    worker->is_busy = true;
    pthread_mutex_lock(&worker->lock);
    worker->job = job;
    worker->has_order = true;
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
}

int worker_fd(const struct worker *worker)
{
    return worker->done_fd;
}

bool worker_collect(struct worker *worker, struct job *job)
{
    eventfd_t count;

    if (!worker->is_busy || eventfd_read(worker->done_fd, &count) < 0)
        return false;
    pthread_mutex_lock(&worker->lock);
    *job = worker->job;
    worker->job = (struct job){0};
    pthread_mutex_unlock(&worker->lock);
    worker->is_busy = false;
    return true;
}
