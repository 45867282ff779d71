#include "web/paging.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "plan/record.h"
#include "web/base64url.h"

char *list_cursor_format(struct arena *arena, struct list_cursor cursor)
{
    const char *text =
        arena_printf(arena, "%" PRId64 " %" PRId64 " %s", cursor.as_of, cursor.start, cursor.id);
    return base64url_encode(arena, text, strlen(text));
}

/* Moves `rest` past the number and its space. */
static bool take_time(char **rest, int64_t *moment)
{
    const char *digits = strsep(rest, " ");
    uint64_t number = 0;
    bool good = *rest && text_to_number(digits, TIME_FOREVER, &number);
    *moment = (int64_t)number;
    return good;
}

bool list_cursor_parse(struct arena *arena, const char *text, struct list_cursor *cursor)
{
    char *rest = base64url_decode_text(arena, text);
    bool good = rest && take_time(&rest, &cursor->as_of) && take_time(&rest, &cursor->start);
    cursor->id = rest;
    return good;
}

struct row {
    struct list_cursor place;
    const Record *record;
    const struct foreign_reservation *foreign; /* NULL for one of resv's own */
};

static int compare_places(struct list_cursor a, struct list_cursor b)
{
    return a.start != b.start ? (a.start > b.start) - (a.start < b.start) : strverscmp(a.id, b.id);
}

static int by_place(const void *left, const void *right)
{
    return compare_places(((const struct row *)left)->place, ((const struct row *)right)->place);
}

static struct row make_row(const Record *record, const char *id, int64_t as_of)
{
    const Slot *slot = record_current_slot(record, as_of);
    return (struct row){{as_of, slot ? slot->start : 0, id}, record};
}

static struct row *sorted_rows(struct arena *arena, struct page_source source, int64_t as_of)
{
    struct row *rows = ARENA_ARRAY(arena, struct row, source.records.count + source.foreign_count);
    size_t count = 0;
    for (size_t i = 0; i < source.records.count; i++)
        rows[count++] = make_row(source.records.items[i], source.records.items[i]->id, as_of);
    for (size_t i = 0; i < source.foreign_count; i++) {
        const Record *record = source.foreign[i].record;
        const Shard *shard = record->slots[0]->shards[0];
        /* They have no id, and at a private site no name. */
        const char *id = arena_printf(arena, "%s:%s:%" PRIx64, shard->partition, shard->native,
                                      hash_text(0, shard->nodes));
        rows[count] = make_row(record, id, as_of);
        rows[count++].foreign = &source.foreign[i];
    }
    qsort(rows, count, sizeof *rows, by_place);
    return rows;
}

json_object *render_page(struct arena *arena, struct page_source source, struct list_cursor after,
                         size_t limit)
{
    const struct row *rows = sorted_rows(arena, source, after.id ? after.as_of : source.now);
    size_t count = source.records.count + source.foreign_count, first = 0;
    while (after.id && first < count && compare_places(rows[first].place, after) <= 0)
        first++;
    size_t end = MIN(count, first + limit);
    json_object *json = json_object_new_object(), *array = json_put_array(json, "reservations");
    for (size_t i = first; i < end; i++)
        json_object_array_add(array, rows[i].foreign
                                         ? render_foreign(arena, *rows[i].foreign, source.now)
                                         : render_record(arena, rows[i].record, source.now));
    json_put_text(json, "next",
                  end < count ? list_cursor_format(arena, rows[end - 1].place) : NULL);
    return json;
}
