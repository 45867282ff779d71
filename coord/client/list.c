/* The site's reservations: every peer's pages, merged into one list. */
#include <stdlib.h>
#include <unistd.h>

#include "client/client.h"
#include "plan/record.h"
#include "process/accounts.h"

/* A read that finds no majority takes seconds, so only this many such reads are waited for. */
#define FAILED_READS_MAX 2

/* Returns the ids with a write whose fate a peer does not know. */
static struct words read_pages(const struct client *client, struct arena *arena, List *asked,
                               struct site_list *list)
{
    Request *request = client_request(arena, REQUEST__BODY_LIST, "");
    struct words undecided = {0};
    request->list = asked;
    do {
        const Reply *reply = list->reply = client_send(client, arena, request);
        if (reply->failure->status)
            break;
        list->first_page = list->first_page ? list->first_page : reply;
        for (size_t i = 0; i < reply->n_records; i++) {
            Record *record = record_unpack(arena, reply->records[i]);
            if (record)
                ARENA_PUSH(arena, list->records.items, list->records.count, record);
        }
        PB_EACH (char, peer, reply, silent)
            words_add(arena, &list->silent, peer);
        PB_EACH (char, id, reply, undecided)
            words_add(arena, &undecided, id);
        PB_SHARE(request->list, reply, cursors);
    } while (request->list->n_cursors);
    words_sort(&list->silent);
    words_sort(&undecided);
    return undecided;
}

/* Reading one reservation makes its jury decide. */
static void read_each(const struct client *client, struct arena *arena, struct words ids,
                      struct site_list *list)
{
    for (size_t i = 0; i < ids.count; i++) {
        if (list->undecided >= FAILED_READS_MAX) {
            list->undecided++;
            continue;
        }
        Reply *reply = client_show(client, arena, ids.items[i]);
        Record *record = client_record_in(arena, reply);
        list->undecided += reply->unconfirmed || reply->failure->status == FAILURE__STATUS__UNKNOWN;
        if (record)
            ARENA_PUSH(arena, list->records.items, list->records.count, record);
    }
}

static int by_start(const void *left, const void *right, void *now)
{
    const Record *a = *(Record *const *)left, *b = *(Record *const *)right;
    const Slot *first = record_current_slot(a, *(int64_t *)now),
               *second = record_current_slot(b, *(int64_t *)now);
    int64_t difference = (first ? first->start : 0) - (second ? second->start : 0);
    return difference ? (difference > 0) - (difference < 0) : strverscmp(a->id, b->id);
}

static void keep_newest(struct records *records, bool with_past, int64_t now)
{
    size_t found = records_keep_newest(records->items, records->count);
    records->count = 0;
    for (size_t i = 0; i < found; i++) {
        Record *record = records->items[i];
        if (with_past ? record->phase != PHASE__ABORTED : !record_is_over(record, now))
            records->items[records->count++] = record;
    }
    if (records->count)
        qsort_r(records->items, records->count, sizeof(Record *), by_start, &now);
}

static struct site_list read_list(const struct client *client, struct arena *arena, List *asked,
                                  int64_t now)
{
    struct site_list list = {0};
    struct words undecided = read_pages(client, arena, asked, &list);
    if (list.reply->failure->status)
        return (struct site_list){list.reply};
    /* A resvd of an earlier release does not say, and itself refuses what the caller may not do. */
    Caller *caller = list.reply->caller;
    if (!caller->user[0]) {
        caller->user = accounts_user_name(arena, geteuid());
        caller->is_operator = true;
    }
    read_each(client, arena, undecided, &list);
    keep_newest(&list.records, asked->with_past, now);
    return list;
}

struct site_list client_list_during(const struct client *client, struct arena *arena,
                                    bool with_past, int64_t start, int64_t end, int64_t now)
{
    List *asked = PB_NEW(arena, list);
    asked->with_past = with_past;
    asked->during->start = start || with_past ? start : now;
    asked->during->end = end;
    return read_list(client, arena, asked, now);
}

struct site_list client_list_since(const struct client *client, struct arena *arena,
                                   const Reply *first_page, int64_t now)
{
    List *asked = PB_NEW(arena, list);
    asked->with_past = true;
    asked->since = first_page->marks;
    asked->n_since = first_page->n_marks;
    return read_list(client, arena, asked, now);
}

struct site_list client_list(const struct client *client, struct arena *arena, bool with_past,
                             int64_t now)
{
    return client_list_during(client, arena, with_past, 0, 0, now);
}

struct site_list client_list_ids(const struct client *client, struct arena *arena, struct words ids,
                                 bool with_past, int64_t now)
{
    struct site_list list = {PB_NEW(arena, reply)};
    read_each(client, arena, ids, &list);
    keep_newest(&list.records, with_past, now);
    return list;
}

char *client_describe_undecided(struct arena *arena, const struct site_list *list)
{
    return arena_printf(
        arena, "%zu reservation%s may be missing or out of date, since too few peers answer",
        list->undecided, text_plural(list->undecided));
}

bool client_require_whole_list(struct arena *arena, const struct site_list *list, const char *cure,
                               Failure *failure)
{
    return client_require_all(arena, list->silent, cure, failure) &&
           (!list->undecided ||
            failure_set(arena, failure, FAILURE__STATUS__UNKNOWN, "incomplete",
                        "%s; see 'resv status'", client_describe_undecided(arena, list)));
}
