/* The owner's state, for its own files. */
#pragma once

#include "plan/calendar.h"
#include "runtime/entry.h"

struct owner {
    struct change *changes;   /* those that clients asked for, by token */
    struct calendar *lacking; /* when the entries that wait for nodes need them */
    size_t lacking_count;
    nodeset *no_nodes;
};

/* This is not stored, since a new owner works it out again from the record. */
struct owner_tasks {
    struct entry *entry;
    struct occupant lacking;      /* in the owner's calendar, unless its end is 0 */
    uint64_t notifying, notified; /* the numbers of the last event started, and the last finished */
    struct deferred *troubles;
    struct change *change; /* a repair or an extension that is under way */
    int64_t repair_at, repair_delay_ms, repaired_at;
    bool expanding;
    int64_t expand_at, expand_delay_ms; /* after a failure */

    struct task *job_query;
    int64_t job_query_at;
    int64_t cleared_start; /* the slot with this start may begin */
    int64_t idle_since_ms;
    int64_t idle_start; /* the slot with this start has been idle for too long */

    struct deferred *update_reports; /* the last of each partition, marked with its time */
    int64_t update_push_at; /* when partitions that have not reported are sent the record */
};

/* Creates them if need be. */
static inline struct owner_tasks *owner_tasks_of(struct entry *entry)
{
    if (!entry->owner) {
        entry->owner = must_alloc(sizeof *entry->owner);
        entry->owner->entry = entry;
    }
    return entry->owner;
}
