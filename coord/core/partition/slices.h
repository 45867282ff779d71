/* Works through the wants of an inquiry or a hold in several steps, since a series has up to 2,000
 * of them. The calendar may change between two slices. */
#pragma once

#include "runtime/peers.h"

struct slices {
    const struct peer *from;
    const Message *question;
    const Admission *admission; /* may be NULL */
    Message *answer;
    size_t done;         /* wants */
    size_t list_bytes;   /* of the host lists that they were given */
    struct arena *arena; /* outlasts the step; for what is added to the answer */
};

/* Handles some wants from `done` on. Returns true once it has answered, or has given up. */
typedef bool slice_fn(struct core *core, struct slices *slices);

/* Runs the first slice at once. If that is not enough, it copies the rest and goes on in later
 * steps. */
void slices_start(struct core *core, struct slices slices, slice_fn *run);

/* Whether the slice that began at want `first` has room for want `next`, of `count`. */
bool slices_has_room(const struct core *core, size_t first, size_t next, size_t count);

/* Returns the message, or a copy that outlasts the step if that is needed. */
void *slices_keep(const struct core *core, const struct slices *slices, void *message);

/* Whether a copy of this question is being worked on. */
bool slices_are_running(struct core *core, const struct peer *from, const Message *question);
