/* The sync barrier. Writes go to the disk in batches, one at a time, and an effect leaves only once
 * the urgent writes before it have been synced. */
#pragma once

#include "runtime/context.h"

enum urgency {
    LAZY, /* if a crash loses it, it is only learned again */
    URGENT,
};

/* Notes that something has to be written with the next batch. */
void barrier_note_write(struct core *core, enum urgency urgency);

/* Makes later effects wait for the batch that is being written, even if its writes are lazy. */
void barrier_await_batch(struct core *core);

/* Returns whether the next batch is due, and if so counts it as begun. */
bool barrier_begin_batch(struct core *core);

/* When lazy writes are due, on the monotonic clock. */
int64_t barrier_wake_at(const struct core *core);

/* Whether heartbeats may leave ahead of the writes before them. They may once this run is on the
 * disk, and for as long as the disk works. */
bool barrier_lets_heartbeats_pass(const struct core *core);

/* Returns why the store cannot be written, or "" if it can. */
char *barrier_error(const struct core *core);

uint64_t barrier_sync_count(const struct core *core);
