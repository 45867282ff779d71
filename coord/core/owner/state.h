/* The owner's state, for its own files. */
#pragma once

#include "runtime/entry.h"

struct owner {
    struct change *changes; /* those that clients asked for, by token */
    struct link lacking;    /* the owner_tasks of the entries that wait for nodes */
};

/* This is not stored, since a new owner works it out again from the record. */
struct owner_tasks {
    struct entry *entry;
    struct link lacking;
    uint64_t notifying, notified; /* the numbers of the last event started, and the last finished */
    struct deferred *troubles;
    struct change *change; /* a repair or an extension that is under way */
    int64_t repair_at, repair_delay_ms, repaired_at;
    bool expanding;

    struct task *job_query;
    int64_t job_query_at;
    int64_t cleared_start; /* the slot with this start may begin */
    int64_t idle_since;
    int64_t idle_start; /* the slot with this start has been idle for too long */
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
