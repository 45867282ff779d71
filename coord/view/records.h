/* Lists of reservations, and what can be read out of one. Results live in the arena or are
 * borrowed; the caller owns JSON. */
#pragma once

#include "base/error.h"
#include "view/json.h"

struct records {
    Record **items;
    size_t count;
};

/* Whether the name is among those that a filter allows. An empty filter allows all. */
static inline bool filter_allows(struct words only, const char *name)
{
    return !only.count || words_have(only.items, only.count, name);
}

/* What is empty, NULL or 0 lets all pass. */
struct record_filter {
    struct words users; /* for whom, or by whom, it was booked */
    struct words partitions;
    const char *state, *kind;
    const char *search;    /* a part of its id, its name, or the name of one of its people */
    int64_t start, end;    /* it has nodes at some time between these */
    Memberships **members; /* of `users`, so that their groups and accounts count too */
    size_t member_count;
};

/* Whether the text is the name of a state. */
bool filter_check_state(struct arena *arena, const char *state, struct error *error);

/* Whether a reservation that is over could pass. */
bool filter_reaches_past(const struct record_filter *filter, int64_t now);

struct records filter_records(struct arena *arena, const struct record_filter *filter,
                              struct records records, int64_t now);

/* Leaves out, in place, those that were requested and never booked. */
struct records records_without_requests(struct records records);

/* A reservation that someone made in a scheduler, as a record with no id and one slot. */
Record *record_from_native(struct arena *arena, const Native *native, char *partition);

struct foreign_reservation {
    const Native *native;
    Record *record; /* of one that repeats, it has the next occurrence that the filter allows */
    const char *state;
};

/* Those in the answer to a request for foreign reservations that pass, and are not over. */
struct foreign_reservation *filter_foreign(struct arena *arena, const struct record_filter *filter,
                                           const Reply *reply, int64_t now, size_t *count);

/* The slot's hosts in those partitions. `slot` may be NULL. */
struct words slot_hosts_in(struct arena *arena, const Slot *slot, struct words partitions);

json_object *render_records(struct arena *arena, struct records records, int64_t now);
json_object *render_foreign(struct arena *arena, struct foreign_reservation foreign, int64_t now);
json_object *render_history(struct arena *arena, const Record *record);

/* Those of all of the reply's job reports. */
json_object *render_reported_jobs(struct arena *arena, const Reply *reply);
