/* The list of peers, and the failure detector.
 *
 * A peer pings only a few neighbours, the owners of its records, and the peers that it waits for,
 * so idle traffic does not grow with the site. Believing that a peer is down affects only when
 * something is done, never safety. */
#pragma once

#include "runtime/context.h"

/* This peer has one too. Pointers to peers stay valid as long as the core. */
struct peer {
    char name[PEER_NAME_MAX + 1];
    uint32_t number;      /* counts from 0 in the order of the cluster file */
    uint64_t incarnation; /* the highest heard of; 0 if none */
    uint64_t run;
    uint32_t protocol;
    bool retired, neighbour, has_hooks, is_private, down;
    bool has_size;
    uint32_t size;   /* how many nodes it had at its last offer */
    int64_t lost_at; /* when it went down, was retired or got a new store */
};

/* Adds and retires peers to match the configuration. */
void peers_configure(struct core *core);
void peers_destroy(struct core *core);

/* Pings the peers that it watches, or all, and gives them a moment to answer. */
void peers_greet(struct core *core, bool all);

/* NULL if unknown. */
const struct peer *peers_find(struct core *core, const char *name);

/* All of them, the retired ones too. NULL after the last. */
const struct peer *peers_first(const struct core *core);
const struct peer *peers_next(const struct peer *peer);

/* False for NULL. */
bool peer_is_up(const struct peer *peer);
bool peer_is_retired(const struct peer *peer);

void peers_note_size(const struct peer *peer, uint32_t size);

/* Pings it until it answers, so that its silence is noticed. */
void peers_expect(struct core *core, const struct peer *peer);

/* Keeps pinging it for as long as it owns a record that this peer stores. */
void peers_watch(struct core *core, const struct peer *peer);

/* A closed connection counts as some missed pings. `peer` may be NULL. */
void peers_on_hangup(struct core *core, const struct peer *peer);

/* Whether every peer that was greeted has answered, or the moment is over. Until then this peer's
 * store may turn out to be an old copy, so it does not vote, book or change its scheduler. */
bool peers_have_answered(const struct core *core);

/* Whether it has greeted some peers, and none has answered yet. */
bool peers_are_all_silent(const struct core *core);

/* How often a peer was counted as down. */
uint64_t peers_lost_count(const struct core *core);

/* False if the envelope must be ignored. */
bool peers_can_talk(struct core *core, const struct peer *from, const Envelope *envelope);

/* Notes a sign of life. */
void peers_on_envelope(struct core *core, const struct peer *from, const Envelope *envelope);
void peers_on_ping(struct core *core, const struct peer *from, const Message *message);
void peers_on_pong(struct core *core, const struct peer *from, const Message *message);

bool peers_load(struct core *core, const char *name, Bytes value);

/* Returns the names of the peers that are not retired, in the order of the cluster file. */
struct words peers_active(struct core *core);

/* Whether this peer is private, or any other was when it was last heard. */
bool peers_are_private(struct core *core);
