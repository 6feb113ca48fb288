#include "history/entry.h"

#include <errno.h>
#include <stdlib.h>
#include <zlib.h>

#define MAX_HELD_BYTES ((size_t)192 << 20)

const char *const part_names[ENTRY_KIND_END] = {
    [ENTRY_KEYFRAME] = "samples",   [ENTRY_CAPTURE] = "looks",
    [ENTRY_INCIDENT] = "incidents", [ENTRY_PROCESSES] = "processes",
    [ENTRY_TIMELINE] = "timelines", [ENTRY_EXIT_RECORD] = "endings",
};

void entry_pack(struct entry *entry, const struct buffer *content)
{
    uLongf length = compressBound(content->length);
    AUTO_FREE Bytef *packed = reallocate(NULL, length, 1);

    if (compress2(packed, &length, (const Bytef *)buffer_text(content), content->length,
                  Z_BEST_SPEED) != Z_OK)
        length = 0;
    entry->size = content->length;
    buffer_append(&entry->data, packed, length);
}

bool entry_unpack(const struct entry *entry, struct buffer *content)
{
    uLongf length = entry->size;

    buffer_free(content);
    if (entry->size > MAX_ENTRY_BYTES)
        return false;
    *content = (struct buffer){allocate(length + 1, 1), length, length + 1};
    return uncompress((Bytef *)content->data, &length, (const Bytef *)buffer_text(&entry->data),
                      entry->data.length) == Z_OK &&
           length == entry->size;
}

void entry_free(struct entry *entry)
{
    buffer_free(&entry->data);
}

bool entry_is_extent(const struct entry *entry)
{
    return entry->kind == ENTRY_NOTE && entry->subject == NOTE_EXTENT;
}

struct entry note_entry(enum note note, const char *text)
{
    struct entry entry = {.kind = ENTRY_NOTE, .subject = note};
    AUTO_BUFFER struct buffer content = {0};

    buffer_add(&content, text);
    entry_pack(&entry, &content);
    return entry;
}

int hand_note(entry_handler *handle, void *context, enum note note, const char *text,
              struct error *error)
{
    AUTO(entry_free) struct entry entry = note_entry(note, text);

    return handle(context, &entry, error);
}

int entries_take(void *entries, struct entry *entry, struct error *error)
{
    struct entries *list = entries;

    list->bytes += sizeof(*entry) + entry->data.capacity;
    if (list->bytes > MAX_HELD_BYTES)
        return fail(error, -EFBIG, "that part of the history is over %zu MiB: ask for less time",
                    MAX_HELD_BYTES >> 20);
    *APPEND(list->items, list->count) = *entry;
    entry->data = (struct buffer){0};
    return 0;
}

static int compare_entries(const void *first, const void *second)
{
    const struct entry *a = first;
    const struct entry *b = second;
    const uint64_t keys[][2] = {
        {a->kind, b->kind}, {a->run, b->run}, {a->subject, b->subject}, {a->number, b->number}};

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

bool query_is_before(const struct history_query *query, const struct entry *incident)
{
    const struct incident_position *after = &query->after;
    const struct entry last = {ENTRY_INCIDENT, after->run, after->group, .number = after->began};
    int order = incident->since == after->since  ? compare_entries(&last, incident)
                : after->since < incident->since ? -1
                                                 : 1;

    return after->since == 0 || (query->is_newest_first ? order > 0 : order < 0);
}

/* Equal ones keep the order that they came in. */
static int compare_places(const void *first, const void *second)
{
    const struct entry *a = *(const struct entry *const *)first;
    const struct entry *b = *(const struct entry *const *)second;
    int order = compare_entries(a, b);

    return order != 0 ? order : (a > b) - (a < b);
}

void entries_settle(struct entries *entries)
{
    AUTO_FREE struct entry **places = allocate(entries->count, sizeof(struct entry *));
    struct entries settled = {.bytes = entries->bytes};

    for (size_t i = 0; i < entries->count; i++)
        places[i] = &entries->items[i];
    qsort(places, entries->count, sizeof(struct entry *), compare_places);
    for (size_t i = 0; i < entries->count; i++) {
        if (i + 1 < entries->count && compare_entries(places[i], places[i + 1]) == 0)
            entry_free(places[i]);
        else
            *APPEND(settled.items, settled.count) = *places[i];
    }
    free(entries->items);
    *entries = settled;
}

const struct entry *entries_find(const struct entries *entries, enum entry_kind kind, uint64_t run,
                                 uint64_t subject, uint64_t number)
{
    const struct entry key = {kind, run, subject, .number = number};

    return entries->count > 0
               ? bsearch(&key, entries->items, entries->count, sizeof(key), compare_entries)
               : NULL;
}

bool entries_find_damage(const struct entries *entries, uint64_t time)
{
    for (size_t i = 0; i < entries->count; i++)
        if (entries->items[i].kind == ENTRY_NOTE && entries->items[i].subject == NOTE_DAMAGED &&
            entries->items[i].since == time)
            return true;
    return false;
}

void entries_free(struct entries *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        entry_free(&entries->items[i]);
    free(entries->items);
    *entries = (struct entries){0};
}
