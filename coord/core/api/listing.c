#include "api/listing.h"

#include <stdlib.h>

#include "api/change_log.h"
#include "api/create.h"
#include "api/indexes.h"
#include "api/tally.h"
#include "partition/partition_entry.h"
#include "paxos/jury.h"
#include "paxos/register.h"
#include "plan/record.h"

#define PAGE_ENTRIES 1000
#define SITE_PAGE_BYTES (4 << 20) /* of all peers together */

/* Each page sorts the period's entries anew. With more than this, walking all of them costs less.
 */
#define PERIOD_ENTRIES_MAX 16000

static void list_indexed(struct core *core, const List *list, Reply *reply)
{
    bool by_name = list->name[0];

    struct entries entries =
        by_name ? indexes_by_name(core, list->name, PAGE_ENTRIES)
                : indexes_by_creator(core, list->creator, list->only_requests, PAGE_ENTRIES);
    for (size_t i = 0; i < entries.count; i++) {
        Bytes chosen = register_chosen_bytes(entries.items[i]);
        /* A former juror is not told when the reservation ends, so its copy must not count. */
        if (!by_name && chosen.len &&
            !juries_have_seat(JURIES_OF(register_chosen(core, entries.items[i])), core->self))
            continue;
        if (chosen.len)
            PB_ADD(core->arena, reply, records, chosen);
        else
            PB_ADD(core->arena, reply, undecided, entries.items[i]->id);
    }
    reply->creating =
        by_name ? 0 : create_count_under_way(core, list->creator, list->only_requests);
}

static const Cursor *own_cursor(struct core *core, const List *list)
{
    PB_EACH (Cursor, cursor, list, cursors)
        if (text_equal(cursor->peer, core->self->name))
            return cursor;
    return PB_NEW(core->arena, cursor);
}

/* The entries from the cursor on: those of a page, and the one after them. */
static struct entries next_of_all(struct core *core, const Cursor *cursor)
{
    struct entries entries = {0};
    struct entry *entry = entry_find(core, cursor->id);
    if (!entry)
        for (entry = entry_first(core); entry && entry_position(entry) < cursor->position;)
            entry = entry_next(entry);
    for (; entry && entries.count <= PAGE_ENTRIES; entry = entry_next(entry))
        ARENA_PUSH(core->arena, entries.items, entries.count, entry);
    return entries;
}

static int by_position(const void *left, const void *right)
{
    uint64_t a = entry_position(*(struct entry *const *)left),
             b = entry_position(*(struct entry *const *)right);
    return (a > b) - (a < b);
}

/* False if all entries have to be gone through. */
static bool look_up(struct core *core, const List *list, struct entries *found)
{
    PB_EACH (ChangeMark, mark, list, since)
        if (text_equal(mark->peer, core->self->name))
            return change_log_since(core, mark, found);
    return list->during->end &&
           indexes_by_time(core, list->during->start, list->during->end, PERIOD_ENTRIES_MAX, found);
}

/* They come in the same order as all entries do, so one cursor serves both. */
static struct entries next_entries(struct core *core, const List *list)
{
    const Cursor *cursor = own_cursor(core, list);
    struct entries found;
    if (!look_up(core, list, &found))
        return next_of_all(core, cursor);
    if (found.count)
        qsort(found.items, found.count, sizeof(struct entry *), by_position);
    struct entries rest = {found.items};
    for (size_t i = 0; i < found.count; i++)
        if (entry_position(found.items[i]) >= cursor->position &&
            (!rest.count || rest.items[rest.count - 1] != found.items[i]))
            rest.items[rest.count++] = found.items[i];
    return rest;
}

static bool is_listed(struct core *core, const List *list, const struct entry *entry,
                      const Record *record)
{
    /* A peer that no longer has a part is not told when the reservation leaves the period. */
    if (list->during->end && !juries_have_seat(JURIES_OF(record), core->self) &&
        !partition_entry_has_claims(entry) && !record_is_closed(record))
        return false;
    /* A closed record is sent too if another peer might still list an older one as live. */
    return list->with_past || !record_is_closed(record) || record->n_jury != 1 ||
           record->revision > 2;
}

static void list_page(struct core *core, const List *list, Reply *reply)
{
    struct entries entries = next_entries(core, list);
    if (list->with_past && !list->during->end)
        PB_ADD(core->arena, reply, marks, change_log_mark(core));
    size_t most = SITE_PAGE_BYTES / MAX(core->config->member_count, 2), seen = 0;
    for (size_t bytes = 0; seen < MIN(entries.count, PAGE_ENTRIES) && bytes < most; seen++) {
        struct entry *entry = entries.items[seen];
        const Record *record = register_chosen(core, entry);
        /* After a crash, a write may have been acknowledged although no peer knows that it was
         * chosen. */
        if (register_has_accepted(entry))
            PB_ADD(core->arena, reply, undecided, entry->id);
        if (!record || !is_listed(core, list, entry, record))
            continue;
        PB_ADD(core->arena, reply, records, register_chosen_bytes(entry));
        bytes += register_chosen_bytes(entry).len;
    }
    if (seen < entries.count) {
        Cursor *cursor = PB_NEW(core->arena, cursor);
        cursor->id = entries.items[seen]->id;
        cursor->position = entry_position(entries.items[seen]);
        PB_ADD(core->arena, reply, cursors, cursor);
    }
}

void listing_answer(struct core *core, const List *list, Reply *reply)
{
    if (list->name[0] || list->creator[0])
        list_indexed(core, list, reply);
    else if (list->only_counts)
        PB_ADD(core->arena, reply, tallies, tally_read(core));
    else
        list_page(core, list, reply);
}
