#include "tui/listing.h"

#include <sys/param.h>

#include "tui/tree.h"

static void select_line(struct listing *listing, size_t index)
{
    const struct buffer *key = &listing->lines[index].key;

    listing->selected = index;
    listing->selected_key.length = 0;
    buffer_append(&listing->selected_key, key->data, key->length);
}

/* The line that was selected, else the nearest that it was under, else `count`. */
static size_t find_selection(const struct listing *listing)
{
    size_t found = listing->count;

    for (size_t i = 0; i < listing->count; i++)
        if (line_leads_to(&listing->lines[i], listing->selected_key.data,
                          listing->selected_key.length))
            found = i;
    return found;
}

static void restore_selection(struct listing *listing)
{
    size_t index = find_selection(listing);

    if (listing->count == 0)
        return;
    /* A selection that nobody made must not drag the screen away from the top. */
    if (!listing->was_chosen && index >= MIN(listing->page, listing->count))
        index = 0;
    else if (index == listing->count)
        index = listing->selected < listing->count ? listing->selected : 0;
    if (!listing->was_chosen)
        listing->first_shown = 0;
    select_line(listing, index);
}

/* What opens at the foot of the screen scrolls into sight, even if it comes a reading later. */
static void reveal_children(struct listing *listing)
{
    const struct line *lines = listing->lines;

    for (size_t i = listing->selected + 1;
         i < listing->count && lines[i].depth > lines[listing->selected].depth; i++)
        if (i >= listing->first_shown + listing->page)
            listing->first_shown = MIN(listing->selected, i + 1 - listing->page);
}

void listing_update(struct listing *listing)
{
    tree_clear(listing);
    tree_build(listing);
    restore_selection(listing);
    if (listing->was_just_opened)
        reveal_children(listing);
}

void listing_free(struct listing *listing)
{
    tree_clear(listing);
    buffer_free(&listing->filter);
    buffer_free(&listing->selected_key);
    table_free(&listing->exceptions);
    table_free(&listing->opened);
}

const struct line *listing_selected(const struct listing *listing)
{
    return listing->count > 0 ? &listing->lines[listing->selected] : NULL;
}

static size_t shifted(size_t index, long by, size_t last)
{
    return (size_t)MAX(0, MIN((long)index + by, (long)last));
}

void listing_move(struct listing *listing, long lines)
{
    if (listing->count == 0)
        return;
    listing->was_chosen = true;
    listing->was_just_opened = false;
    select_line(listing, shifted(listing->selected, lines, listing->count - 1));
}

void listing_choose(struct listing *listing, const struct name *group)
{
    for (size_t i = 0; i < listing->count; i++)
        if (listing->lines[i].depth == 0 && name_compare(listing->lines[i].row->name, group) == 0)
            listing_move(listing, (long)i - (long)listing->selected);
}

void listing_turn_pages(struct listing *listing, long pages)
{
    long lines = pages * (long)listing->page;

    listing->first_shown = shifted(listing->first_shown, lines, listing->count);
    listing_move(listing, lines);
}

/* Closing closes all below too, so that opening it again starts no recording unasked. */
static void set_open(struct listing *listing, const struct line *line, bool open)
{
    const struct buffer *key = &line->key;

    if (line_opens_with_all(listing, line)) {
        void *exception = table_ensure(&listing->exceptions, key->data, key->length, 1);

        if (open == listing->opens_all)
            table_remove(&listing->exceptions, exception);
    } else if (open) {
        *(size_t *)table_ensure(&listing->opened, key->data, key->length, sizeof(size_t)) =
            key->length;
    }
    TABLE_FOR_EACH(size_t, length, &listing->opened)
        if (!open && line_leads_to(line, table_key(length), *length))
            table_remove(&listing->opened, length);
}

void listing_open(struct listing *listing, bool open)
{
    const struct line *line = listing_selected(listing);

    if (line && !open && !line->is_open && line->depth > 0)
        line = &listing->lines[line->parent];
    if (!line || !line->can_open)
        return;
    set_open(listing, line, open);
    listing->was_chosen = true;
    listing->was_just_opened = open;
    listing_update(listing);
}

void listing_open_all(struct listing *listing, bool open)
{
    listing->opens_all = open;
    table_free(&listing->exceptions);
    if (!open)
        table_free(&listing->opened);
    listing_update(listing);
}

void listing_fit(struct listing *listing, size_t page)
{
    listing->page = MAX(1, page);
    if (listing->selected >= listing->first_shown + listing->page)
        listing->first_shown = listing->selected + 1 - listing->page;
    listing->first_shown = MIN(listing->first_shown, listing->selected);
    listing->first_shown =
        MIN(listing->first_shown, listing->count - MIN(listing->count, listing->page));
}
