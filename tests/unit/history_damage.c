/* Files with flipped bits. */
#include <sys/param.h>

#include "made_store.h"
#include "unit.h"

static int count_entry(void *count, struct entry *entry, struct error *error)
{
    (void)error;
    *(size_t *)count += entry->kind != ENTRY_NOTE;
    return 0;
}

/* Every entry but the one that is damaged is still there. */
static void check_one_skipped(const struct scratch *scratch, const struct entries *all,
                              enum entry_kind damaged)
{
    AUTO(history_reader_release) struct history_reader *history = NULL;
    struct error error;
    size_t count = 0;

    scratch_restore(scratch);
    CHECK_INT(history_reader_open_path(scratch->path, &history, &error), 0);
    CHECK_INT(history_select(history, &(struct history_query){0, END_OF_TIME, .parts = ~0U},
                             count_entry, &count, &error),
              0);
    CHECK(history_note(history, NOTE_DAMAGED));
    CHECK_CONTAINS(history_note(history, NOTE_DAMAGED), "skipped 1 damaged entry");
    /* An incident's processes and timeline are found through it. */
    CHECK_INT(count, all->count - (damaged == ENTRY_INCIDENT ? 3 : 1));
}

TEST(store_skips_and_reports_an_entry_with_a_flipped_bit)
{
    AUTO(scratch_free) struct scratch scratch = scratch_new();
    AUTO(entries_free) struct entries all = all_entries(scratch.path);
    unsigned kinds = 0;

    for (size_t i = 0; i < all.count; i++) {
        const struct entry *entry = &all.items[i];
        char *data = memmem(scratch.bytes.data, scratch.bytes.length, entry->data.data,
                            MIN(entry->data.length, 100));

        if (entry->kind == ENTRY_NOTE)
            continue;
        kinds |= PART(entry->kind);
        /* The row's numbers come before its data; the last 2 bytes are `bytes`, which is unused. */
        for (int offset = -24; offset < 60; offset += offset == -3 ? 8 : offset < 0 ? 3 : 17) {
            data[offset] ^= 4;
            check_one_skipped(&scratch, &all, entry->kind);
            data[offset] ^= 4;
        }
    }
    CHECK_INT(kinds, PART(ENTRY_NOTE) - PART(ENTRY_KEYFRAME));
}

TEST(store_with_a_flipped_bit_in_a_row_can_still_be_thinned)
{
    AUTO(scratch_free) struct scratch scratch = scratch_new();
    AUTO(entries_free) struct entries all = all_entries(scratch.path);
    AUTO(store_release) struct store *store = NULL;
    const struct buffer *data = &all.items[1].data;
    struct error error;

    /* This byte is in the row's `until`. */
    ((char *)memmem(scratch.bytes.data, scratch.bytes.length, data->data, 100))[-8] ^= 1;
    scratch_restore(&scratch);
    CHECK_INT(store_open_to_write(scratch.path, &store, &error), 0);
    CHECK_INT(store_check(store, &error), 0);
    load_bytes(scratch.path, &scratch.bytes);
    CHECK_INT(store_run_script(store, "DELETE FROM entries WHERE kind = 2", &error), 0);
    store_release(&store);
    check_one_skipped(&scratch, &all, ENTRY_DELTAS);
}

TEST(store_answers_without_an_index_whose_page_is_broken)
{
    static const char *const indexes[] = {"by_time", "names", "by_hash"};
    AUTO(scratch_free) struct scratch scratch = scratch_new();

    add_jobs(&scratch, false);
    for (size_t i = 0; i < COUNT_OF(indexes); i++) {
        AUTO_FREE char *sql =
            format_text("SELECT rootpage FROM sqlite_master WHERE name = '%s'", indexes[i]);
        AUTO(store_release) struct store *store = NULL;
        AUTO(history_reader_release) struct history_reader *history = NULL;
        struct error error;
        uint64_t page;

        CHECK_INT(store_open(scratch.path, &store, &error), 0);
        CHECK_INT(store_run(store, sql, NO_NUMBERS, &page, &error), 0);
        /* A page's first byte is its type. */
        scratch.bytes.data[(page - 1) * PAGE_BYTES] ^= 64;
        scratch_restore(&scratch);
        scratch.bytes.data[(page - 1) * PAGE_BYTES] ^= 64;
        CHECK_INT(history_reader_open_path(scratch.path, &history, &error), 0);
        check_jobs(history);
        CHECK(history_note(history, NOTE_DAMAGED));
    }
}
