/* What has gone wrong in a pool, how long it waits because of that, and when it gives up. */
#pragma once

#include "nodes/pool_state.h"

/* Keeps the text and logs it, unless only its numbers differ from the last. "" clears the error. */
void pool_failures_note(struct core *core, const struct pool_state *pool, struct error *error,
                        const char *text);

/* For the answer to a call that starts or stops instances. */
void pool_failures_back_off(struct core *core, struct pool_state *pool, const CloudAnswer *answer);

/* For an instance that is given up before it has booted, and for one that has booted. */
void pool_failures_note_lost_boot(struct core *core, struct cloud_node *node);
void pool_failures_note_boot(struct core *core, struct pool_state *pool);

/* While its instances do not boot, a pool tries one at a time, with ever longer pauses. */
bool pool_is_failing(const struct pool_state *pool);

/* In the end it starts no more, until its configuration is loaded again. */
bool pool_is_halted(const struct pool_state *pool);

/* The first instance type that is worth trying now; n_choices if there is none. */
uint32_t pool_first_choice(const struct core *core, const struct pool_state *pool);
bool pool_has_choice(const struct core *core, const struct pool_state *pool);

/* The cloud's last words on why a node is not up; "" if nothing has failed. */
const char *pool_failures_cause(const struct pool_state *pool);

/* While no instance can be started, the nodes that lack one are an obstacle in the calendar for the
 * near future. Imminent reservations are then repaired as usual, and later ones are left alone. */
void pool_failures_review_shortage(struct core *core, struct pool_state *pool);
