#include "source/view_thread.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/thread.h"

struct view_thread {
    struct view_stream *stream;
    int fd;
    pthread_mutex_t lock; /* over the rest, and never held during a request */
    pthread_cond_t has_changed;
    struct news news;
    struct wishes wishes;
    bool has_new_wishes;
    bool may_watch; /* the thread has watches, or is about to */
};

static void replace_view(struct view **untaken, struct view *newer)
{
    if (!newer)
        return;
    view_free(*untaken);
    *untaken = newer;
}

static void hand_over(struct view_thread *follower, const struct news *news)
{
    pthread_mutex_lock(&follower->lock);
    replace_view(&follower->news.view, news->view);
    replace_view(&follower->news.window, news->window);
    follower->news.trouble = news->trouble;
    pthread_mutex_unlock(&follower->lock);
    eventfd_write(follower->fd, 1);
}

/* With the lock held. False once the time has come. */
static bool await_change(struct view_thread *follower, uint64_t until)
{
    struct timespec due = {(time_t)(until / SECOND), (long)(until % SECOND)};

    return pthread_cond_clockwait(&follower->has_changed, &follower->lock, CLOCK_MONOTONIC, &due) ==
           0;
}

/* Returns at `until`, or sooner with new wishes. */
static void await_wishes(struct view_thread *follower, const struct watches *watches,
                         uint64_t until, struct wishes *wishes)
{
    pthread_mutex_lock(&follower->lock);
    follower->may_watch = watches->count > 0 || follower->has_new_wishes;
    pthread_cond_broadcast(&follower->has_changed);
    while (!follower->has_new_wishes && await_change(follower, until))
        continue;
    if (follower->has_new_wishes) {
        wishes_free(wishes);
        *wishes = wishes_copy(&follower->wishes);
        follower->has_new_wishes = false;
    }
    pthread_mutex_unlock(&follower->lock);
}

static void *follow(void *context)
{
    struct view_thread *follower = context;
    struct view_stream *stream = follower->stream;
    struct watches watches = {.stream = stream};
    struct wishes wishes = {0};

    for (int previous = 0;;) {
        uint64_t renewal = watches_tend(&watches, &wishes);
        struct news news = {0};
        int result;

        await_wishes(follower, &watches, MIN(renewal, stream->due), &wishes);
        if (monotonic_ns() < stream->due)
            continue;
        result = view_stream_step(stream, &news.view, &news.trouble);
        if (result == 0)
            news.window = watches_collect(&watches, &wishes, news.view);
        /* At a short interval, the same moment once is no news. */
        if (result != -EAGAIN || previous != 0)
            hand_over(follower, &news);
        previous = result;
    }
    return NULL;
}

int view_thread_start(struct view_stream *stream, struct view_thread **follower,
                      struct error *error)
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct view_thread *made;
    pthread_t thread;
    int result;

    if (fd < 0)
        return fail(error, -errno, "cannot make an eventfd: %s", strerror(errno));
    made = allocate(1, sizeof(*made));
    *made = (struct view_thread){.stream = stream,
                                 .fd = fd,
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .has_changed = PTHREAD_COND_INITIALIZER};
    /* Signals are for the thread that has the terminal. */
    result = thread_start(&thread, follow, made);
    if (result != 0) {
        close(fd);
        free(made);
        return fail(error, -result, "cannot start a thread: %s", strerror(result));
    }
    *follower = made;
    return 0;
}

int view_thread_fd(const struct view_thread *follower)
{
    return follower->fd;
}

struct news view_thread_take(struct view_thread *follower)
{
    struct news news;
    eventfd_t count;

    eventfd_read(follower->fd, &count);
    pthread_mutex_lock(&follower->lock);
    news = follower->news;
    follower->news.view = follower->news.window = NULL;
    pthread_mutex_unlock(&follower->lock);
    return news;
}

void view_thread_wish(struct view_thread *follower, const struct wishes *wishes)
{
    pthread_mutex_lock(&follower->lock);
    if (!wishes_equal(&follower->wishes, wishes)) {
        wishes_free(&follower->wishes);
        follower->wishes = wishes_copy(wishes);
        follower->has_new_wishes = follower->may_watch = true;
        pthread_cond_broadcast(&follower->has_changed);
    }
    pthread_mutex_unlock(&follower->lock);
}

void view_thread_end_watches(struct view_thread *follower, uint64_t patience)
{
    uint64_t until = monotonic_ns() + patience;

    view_thread_wish(follower, &(struct wishes){0});
    pthread_mutex_lock(&follower->lock);
    while (follower->may_watch && await_change(follower, until))
        continue;
    pthread_mutex_unlock(&follower->lock);
}
