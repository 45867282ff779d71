/* One peer's state machine. It does no I/O and reads no clock: events go in, effects come out.
 * resvd and the simulator are two shells around it. */
#pragma once

#include "interface/events.h"
#include "interface/keys.h"
#include "interface/paths.h"

struct core;

/* Copies the configuration. The seed must differ from run to run. Destroy accepts NULL. */
struct core *core_create(const struct core_config *config, uint64_t seed);
void core_destroy(struct core *core);

/* Loads one stored item. Items must come in the order of their keys. Returns false, with the
 * reason, if it is invalid. */
struct error;
bool core_load(struct core *core, const char *key, Bytes value, struct error *error);

/* Handles one event, which is called a step. The effects may be carried out at once, since whatever
 * they depend on has been synced. They are borrowed until the next step, so carrying them out must
 * not call this function. */
struct effects core_step(struct core *core, const struct event *event);

/* When the next EVENT_TICK is due, on the monotonic clock. May be NEVER, or in the past. */
int64_t core_wake_at(const struct core *core);

/* How often each rare path was taken, indexed by enum path. */
const uint64_t *core_paths(const struct core *core);

/* Returns the write that turns a restored or empty store into a new incarnation of its peer.
 * `identity` is the value under CORE_IDENTITY_KEY, if there is one. */
Batch *core_mark_restored(struct arena *arena, const char *partition, Bytes identity);
