/* Who the peers are, and which of them answer.
 *
 * A peer pings only a few neighbours, the owners of its records, and those that it waits for, so
 * idle traffic does not grow with the site. Being "down" only ever decides when someone acts. */
#pragma once

#include "core/state.h"

/* Takes over core->config.members. */
void peers_configure(struct core *core);
void peers_start(struct core *core, bool greet_all);
void peers_destroy(struct core *core);

/* NULL if unknown. */
struct peer *peers_find(struct core *core, const char *name);

/* False for NULL. */
bool peer_is_up(const struct peer *peer);

/* Pings it until it answers, so that its silence is noticed. */
void peers_expect(struct core *core, struct peer *peer);

/* Keeps pinging it for as long as it owns a record that this peer stores. */
void peers_watch(struct core *core, struct peer *peer);

/* A closed connection counts as some missed pings. `peer` may be NULL. */
void peers_on_hangup(struct core *core, struct peer *peer);

/* Whether every peer that was greeted at the start has answered, or is down. */
bool peers_have_answered(struct core *core);

/* False if the envelope must be ignored. */
bool peers_on_envelope(struct core *core, struct peer *from, const Envelope *envelope);
void peers_on_ping(struct core *core, struct peer *from, const Message *message);
void peers_on_pong(struct core *core, struct peer *from, const Message *message);

/* The names of those that are not retired, in the order of the cluster file. */
struct words peers_active(struct core *core);
