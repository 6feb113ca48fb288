#include "history/writer.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

#include "analyze/interval.h"
#include "base/table.h"
#include "format/incident_json.h"
#include "format/sample.h"
#include "format/threads_json.h"
#include "history/disk_writer.h"

/* Deltas and incidents are compressed and written this often, which bounds what a SIGKILL loses. */
#define BATCH_LENGTH (5 * SECOND)
/* After a longer pause between two samples, a new chunk begins. */
#define PAUSE (3 * SECOND)
/* A chunk ends early once it takes a quarter of the memory. */
#define CHUNK_SHARE 4

struct history_writer {
    struct history_writer_options options;
    struct memory_store *memory;

    /* Over the rest. A query takes it only to queue the open batch, and not while it selects. */
    pthread_mutex_t lock;
    struct disk_writer *disk; /* or NULL */
    struct snapshot *last;
    uint64_t chunk;    /* the uptime of its keyframe */
    uint64_t in_chunk; /* samples, the keyframe included */
    size_t chunk_bytes;
    struct entry batch; /* the deltas that are not queued yet, uncompressed */
    /* The same for incidents, by group and start. Only the latest version of each is stored. */
    struct table incidents;
    uint64_t flushed; /* the uptime at the last flush */
    bool has_stepped; /* the wall clock, so the disk may have samples amid those in memory */
};

/*
 * Packs the content in the entry's `data`, frees that, and passes the result on. Returns its size.
 * The caller holds the lock.
 */
static size_t queue_entry(struct history_writer *writer, struct entry *entry)
{
    AUTO(entry_free) struct entry packed = *entry;

    packed.data = (struct buffer){0};
    entry_pack(&packed, &entry->data);
    entry_free(entry);
    memory_store_add(writer->memory, &packed);
    if (writer->disk)
        disk_writer_add(writer->disk, &packed);
    return packed.data.length;
}

static void add_entry(struct history_writer *writer, struct entry *entry)
{
    pthread_mutex_lock(&writer->lock);
    queue_entry(writer, entry);
    pthread_mutex_unlock(&writer->lock);
}

static struct entry entry_for(const struct incident *incident, enum entry_kind kind)
{
    return (struct entry){kind,
                          incident->run,
                          incident->group,
                          incident->began,
                          incident->since,
                          incident->until,
                          .peak = incident->worst_minute};
}

static void add_report(struct history_writer *writer, struct entry entry,
                       const struct thread_report *report)
{
    threads_write(report, &entry.data);
    add_entry(writer, &entry);
}

static void add_incident(void *context, const struct incident *incident, bool has_new_threads)
{
    const uint64_t key[] = {incident->run, incident->group, incident->began};
    struct entry entry = entry_for(incident, ENTRY_INCIDENT);
    struct history_writer *writer = context;
    struct entry *held;

    incident_write(incident, &entry.data);
    pthread_mutex_lock(&writer->lock);
    held = table_ensure(&writer->incidents, key, sizeof(key), sizeof(*held));
    entry_free(held);
    *held = entry;
    pthread_mutex_unlock(&writer->lock);
    if (has_new_threads)
        add_report(context, entry_for(incident, ENTRY_PROCESSES), incident->threads);
}

static void add_timeline(void *context, const struct incident *incident, struct timeline *timeline)
{
    add_report(context, entry_for(incident, ENTRY_TIMELINE),
               &(struct thread_report){.time = timeline->until, .timeline = timeline});
}

static void add_exit_record(void *context, const struct snapshot *snapshot,
                            const struct workload *workload, uint64_t active)
{
    struct entry entry = {ENTRY_EXIT_RECORD, snapshot->start_time, workload->serial,
                          .since = active, .until = MAX(active, snapshot->time)};

    exit_record_write(workload, &entry.data);
    add_entry(context, &entry);
}

/* Queues the open batch. The caller holds the lock. */
static void close_batch(struct history_writer *writer)
{
    TABLE_FOR_EACH(struct entry, incident, &writer->incidents)
        queue_entry(writer, incident);
    table_free(&writer->incidents);
    if (writer->batch.data.length > 0)
        writer->chunk_bytes += queue_entry(writer, &writer->batch);
}

static bool needs_keyframe(const struct history_writer *writer, const struct snapshot *snapshot)
{
    const struct snapshot *last = writer->last;

    return !last || has_clock_stepped(last, snapshot) || snapshot->uptime > last->uptime + PAUSE ||
           snapshot->uptime + SECOND / 2 > writer->chunk + CHUNK_LENGTH ||
           writer->chunk_bytes > writer->options.memory_bytes / CHUNK_SHARE ||
           (writer->disk && writer->chunk_bytes > disk_writer_max_entry(writer->disk));
}

static void add_keyframe(struct history_writer *writer, const struct snapshot *snapshot)
{
    struct entry entry = {ENTRY_KEYFRAME, snapshot->start_time, snapshot->uptime,
                          .since = snapshot->time, .until = snapshot->time};

    close_batch(writer);
    writer->chunk = snapshot->uptime;
    writer->in_chunk = 1;
    writer->chunk_bytes = 0;
    sample_write(NULL, snapshot, &entry.data);
    queue_entry(writer, &entry);
}

static void add_delta(struct history_writer *writer, const struct snapshot *snapshot)
{
    if (writer->batch.data.length == 0)
        writer->batch = (struct entry){ENTRY_DELTAS, snapshot->start_time, writer->chunk,
                                       writer->in_chunk, .since = snapshot->time};
    writer->batch.until = snapshot->time;
    writer->in_chunk++;
    sample_write(writer->last, snapshot, &writer->batch.data);
}

static void add_sample(void *context, struct snapshot *snapshot)
{
    struct history_writer *writer = context;
    bool is_due;

    pthread_mutex_lock(&writer->lock);
    writer->has_stepped |= writer->last && has_clock_stepped(writer->last, snapshot);
    if (needs_keyframe(writer, snapshot))
        add_keyframe(writer, snapshot);
    else
        add_delta(writer, snapshot);
    snapshot_unref(writer->last);
    writer->last = snapshot_ref(snapshot);
    is_due =
        writer->in_chunk == 1 || snapshot->uptime + SECOND / 2 > writer->flushed + BATCH_LENGTH;
    if (is_due) {
        writer->flushed = snapshot->uptime;
        close_batch(writer);
        if (writer->disk)
            disk_writer_wake(writer->disk);
    }
    pthread_mutex_unlock(&writer->lock);
    if (is_due)
        memory_store_flush(writer->memory);
}

static void add_capture(void *context, uint64_t group, uint64_t until,
                        const struct thread_report *report)
{
    struct history_writer *writer = context;
    uint64_t run;

    pthread_mutex_lock(&writer->lock);
    run = writer->last ? writer->last->start_time : 0;
    pthread_mutex_unlock(&writer->lock);
    if (run)
        add_report(writer,
                   (struct entry){ENTRY_CAPTURE, run, group, until, report->time - report->length,
                                  .until = report->time},
                   report);
}

struct analysis_sink history_writer_sink(struct history_writer *writer)
{
    return (struct analysis_sink){add_sample,      add_incident, add_timeline,
                                  add_exit_record, add_capture,  .context = writer};
}

struct history_writer *history_writer_new(const struct history_writer_options *options)
{
    struct history_writer *writer = allocate(1, sizeof(*writer));

    *writer = (struct history_writer){.options = *options,
                                      .memory = memory_store_new(options->memory_bytes),
                                      .lock = PTHREAD_MUTEX_INITIALIZER};
    return writer;
}

int history_writer_use_directory(struct history_writer *writer, const char *path, uint64_t bytes,
                                 struct error *error)
{
    int result;

    pthread_mutex_lock(&writer->lock);
    result = disk_writer_start(&(struct disk_writer_options){path, bytes, writer->memory},
                               &writer->disk, error);
    pthread_mutex_unlock(&writer->lock);
    return result;
}

void history_writer_stop(struct history_writer *writer)
{
    if (!writer)
        return;
    pthread_mutex_lock(&writer->lock);
    close_batch(writer);
    pthread_mutex_unlock(&writer->lock);
    if (!disk_writer_stop(writer->disk))
        return;
    memory_store_free(writer->memory);
    snapshot_unref(writer->last);
    free(writer);
}

/* Whether the disk can have nothing for this query that the entries from memory lack. */
static bool is_all_recent(const struct history_query *query, const struct entries *recent)
{
    for (size_t i = 0; i < recent->count; i++) {
        const struct entry *extent = &recent->items[i];

        if (extent->kind == ENTRY_NOTE && extent->subject == NOTE_EXTENT)
            return query->since >= extent->since && query->until <= extent->until + CHUNK_LENGTH &&
                   !(query->parts & ~(PART_SAMPLES | PART(ENTRY_CAPTURE)));
    }
    return false;
}

int history_writer_select(void *writer, const struct history_query *query, entry_handler *handle,
                          void *context, struct error *error)
{
    AUTO(entries_free) struct entries recent = {0};
    struct history_writer *self = writer;
    struct disk_writer *disk;
    bool has_stepped;
    uint64_t newest;
    int result;

    pthread_mutex_lock(&self->lock);
    close_batch(self);
    disk = self->disk;
    has_stepped = self->has_stepped;
    newest = self->last ? self->last->time : 0;
    pthread_mutex_unlock(&self->lock);
    /* Memory is read first, so no entry falls between the two, and given last, since it is newer.
     */
    result = memory_store_select(self->memory, query, entries_take, &recent, error);
    if (result == 0 && disk)
        result = disk_writer_select(disk, query, has_stepped || !is_all_recent(query, &recent),
                                    handle, context, error);
    else if (result == 0)
        result = hand_note(handle, context, NOTE_SHORT,
                           memory_store_is_capped(self->memory)
                               ? "without --history-dir, the agent keeps only what fits its "
                                 "cap on memory, which here is under 10 minutes"
                               : "without --history-dir, the agent keeps only the last 10 "
                                 "minutes since it started",
                           error);
    for (size_t i = 0; result == 0 && i < recent.count; i++) {
        struct entry *entry = &recent.items[i];

        if (entry_is_extent(entry))
            entry->peak = has_stepped ? newest : entry->until;
        /* A working disk has the incidents that the memory store has dropped, or its own note. */
        if (entry->kind != ENTRY_NOTE || entry->subject != NOTE_DROPPED || !disk ||
            !disk_writer_is_healthy(disk))
            result = handle(context, entry, error);
    }
    return result;
}

struct history_status history_writer_status(struct history_writer *writer)
{
    struct history_status status = {.memory = memory_store_size(writer->memory)};

    if (writer->disk)
        disk_writer_describe(writer->disk, &status);
    return status;
}
