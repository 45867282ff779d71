#include "runtime/peers.h"

#include <stdlib.h>

#include "base/hash.h"
#include "runtime/outbox.h"
#include "runtime/persist.h"
#include "runtime/state.h"

#define PING_MS 250
#define PINGS_MISSED_MAX 4
#define PINGS_PER_HANGUP 2
#define PINGS_PER_RECONNECT 20
#define PING_IDLE_MS 1000
#define NEIGHBOURS 6

const struct peer *peers_find(struct core *core, const char *name)
{
    struct peer_state *state;
    HASH_FIND_STR(core->runtime->peers, name, state);
    return (struct peer *)state;
}

const struct peer *peers_first(const struct core *core)
{
    return (struct peer *)core->runtime->peers;
}

const struct peer *peers_next(const struct peer *peer)
{
    return peer_state_of(peer)->hh.next;
}

bool peer_is_up(const struct peer *peer)
{
    return peer && !peer->down && !peer->retired;
}

bool peer_is_retired(const struct peer *peer)
{
    return peer && peer->retired;
}

struct words peers_active(struct core *core)
{
    struct words names = {0};
    for (const struct peer *peer = peers_first(core); peer; peer = peers_next(peer))
        if (!peer->retired)
            words_add(core->arena, &names, peer->name);
    return names;
}

static bool is_watched(const struct peer_state *state)
{
    return state->peer.neighbour || state->expected || !list_is_empty(&state->owned);
}

static void ping(struct core *core, struct timer *timer)
{
    struct peer_state *state = CONTAINER_OF(timer, struct peer_state, timer);
    struct peer *peer = &state->peer;
    if (peer->retired || !(is_watched(state) || state->missed))
        return;
    if (state->missed >= PINGS_MISSED_MAX && !peer->down) {
        peer->down = true;
        state->expected = false;
        peer->lost_at = core->clock->now_ms;
        outbox_log(core, LOG_LEVEL_WARNING, "peer %s does not answer", peer->name);
        core->runtime->hooks->on_peer_lost(core, peer);
    }
    if (++state->missed % PINGS_PER_RECONNECT == 0)
        outbox_add_now(core, (struct effect){EFFECT_RECONNECT, .name = peer->name});
    /* A peer that was heard since the timer last fired needs no ping yet. */
    if (state->missed > 1 || !state->greeted)
        outbox_send_empty(core, peer, message_new(core, "", MESSAGE__BODY_PING));
    bool matters =
        state->expected || !list_is_empty(&state->owned) || (state->missed > 1 && !peer->down);
    timer_set(core, timer, matters || (peer->down && peer->neighbour) ? PING_MS : PING_IDLE_MS,
              ping);
}

void peers_watch(struct core *core, const struct peer *peer)
{
    struct timer *timer = peer && peer != core->self ? &peer_state_of(peer)->timer : NULL;
    if (timer && (!timer_is_set(timer) || timer->node.key > core->clock->now_ms + PING_MS))
        timer_set(core, timer, PING_MS, ping);
}

void peers_expect(struct core *core, const struct peer *peer)
{
    if (peer && peer != core->self) {
        peer_state_of(peer)->expected = true;
        peers_watch(core, peer);
    }
}

void peers_on_hangup(struct core *core, const struct peer *peer)
{
    struct peer_state *state = peer_state_of(peer);
    if (!peer_is_up(peer) || peer == core->self || state->missed > PINGS_PER_HANGUP)
        return;
    state->missed = PINGS_PER_HANGUP;
    timer_set(core, &state->timer, 0, ping);
}

static void greet(struct core *core, struct peer_state *state)
{
    if (&state->peer != core->self && !state->peer.retired) {
        state->greeted = false;
        state->expected = true;
        timer_set(core, &state->timer, 0, ping);
    }
}

/* Rendezvous hashing means that adding a peer changes few neighbours. */
static void choose_neighbours(struct core *core)
{
    uint64_t seed = hash_text(0, core->self->name);
    for (struct peer_state *state = core->runtime->peers; state; state = state->hh.next)
        state->peer.neighbour = false;
    for (int i = 0; i < NEIGHBOURS; i++) {
        const struct peer *best = NULL;
        for (const struct peer *peer = peers_first(core); peer; peer = peers_next(peer))
            if (peer != core->self && !peer->retired && !peer->neighbour &&
                (!best || hash_text(seed, peer->name) > hash_text(seed, best->name)))
                best = peer;
        if (best)
            peer_state_of(best)->peer.neighbour = true;
    }
}

static struct peer_state *add(struct core *core, const char *name)
{
    INVARIANT(id_is_peer_name(name));
    struct peer_state *state = must_alloc(sizeof *state);
    memcpy(state->peer.name, name, strlen(name));
    state->peer.number = HASH_COUNT(core->runtime->peers);
    state->greeted = true;
    HASH_ADD_STR(core->runtime->peers, peer.name, state);
    return state;
}

void peers_configure(struct core *core)
{
    bool running = core->self != NULL;
    for (size_t i = 0; i < core->config->member_count; i++) {
        const struct member *member = &core->config->members[i];
        struct peer_state *state = peer_state_of(peers_find(core, member->name));
        bool is_new = !state;
        state = state ? state : add(core, member->name);
        if (member->retired && !state->peer.retired)
            state->peer.lost_at = core->clock->now_ms;
        state->peer.retired = member->retired;
        if (running && is_new)
            greet(core, state);
    }
    core->self = peers_find(core, core->config->partition);
    INVARIANT(core->self && !core->self->retired);
    peer_state_of(core->self)->peer.has_hooks = core->config->has_hooks;
    choose_neighbours(core);
    for (const struct peer *peer = peers_first(core); running && peer; peer = peers_next(peer))
        peers_watch(core, peer);
}

void peers_start(struct core *core, bool greet_all)
{
    for (struct peer_state *state = core->runtime->peers; state; state = state->hh.next)
        if (greet_all || is_watched(state))
            greet(core, state);
}

void peers_destroy(struct core *core)
{
    struct peer_state *state = core->runtime->peers;
    HASH_CLEAR(hh, core->runtime->peers);
    for (struct peer_state *next; state; state = next) {
        next = state->hh.next;
        free(state);
    }
}

bool peers_load(struct core *core, const char *name, Bytes value)
{
    const StoredPeer *stored = PB_UNPACK(core->arena, stored_peer, value);
    if (!stored || !id_is_peer_name(name))
        return false;
    struct peer_state *state = peer_state_of(peers_find(core, name));
    if (state && &state->peer != core->self) {
        state->peer.incarnation = stored->incarnation;
        state->former_incarnation = stored->former_incarnation;
    }
    return true;
}

bool peers_have_answered(struct core *core)
{
    for (const struct peer_state *state = core->runtime->peers; state; state = state->hh.next)
        if (!state->greeted && peer_is_up(&state->peer))
            return false;
    return true;
}

void peers_on_ping(struct core *core, const struct peer *from, const Message *message)
{
    (void)message;
    Message *pong = message_new(core, "", MESSAGE__BODY_PONG);
    pong->pong = PB_NEW(core->arena, pong);
    pong->pong->former_incarnation = peer_state_of(from)->former_incarnation;
    pong->pong->newest_run = MAX(from->run, from->incarnation);
    outbox_send(core, from, pong);
}

void peers_note_pong(const struct peer *from)
{
    peer_state_of(from)->greeted = true;
}

static bool is_compatible(struct core *core, struct peer_state *state, const Envelope *envelope)
{
    bool compatible = envelope->protocol >= PROTOCOL_VERSION_OLDEST &&
                      envelope->oldest_protocol <= PROTOCOL_VERSION;
    if (!compatible && !state->incompatible)
        outbox_log(
            core, LOG_LEVEL_ERROR,
            "peer %s speaks protocols %u to %u and this peer %d to %d; upgrade the older one",
            state->peer.name, envelope->oldest_protocol, envelope->protocol,
            PROTOCOL_VERSION_OLDEST, PROTOCOL_VERSION);
    state->incompatible = !compatible;
    state->peer.protocol = envelope->protocol;
    return compatible;
}

bool peers_on_envelope(struct core *core, const struct peer *from, const Envelope *envelope)
{
    struct peer_state *state = peer_state_of(from);
    struct peer *peer = &state->peer;
    if (peer->retired || !envelope->incarnation || !is_compatible(core, state, envelope))
        return false;
    if (envelope->incarnation < peer->incarnation) {
        peers_on_ping(core, peer, NULL); /* This tells the sender that its store is out of date. */
        return false;
    }
    bool has_new_store = envelope->incarnation > peer->incarnation;
    bool was_away = peer->down || (peer->run && envelope->run > peer->run);
    if (has_new_store) {
        if (peer->incarnation)
            outbox_log(core, LOG_LEVEL_WARNING, "peer %s has a new store", peer->name);
        state->former_incarnation = peer->incarnation;
        peer->incarnation = envelope->incarnation;
        peer->lost_at = core->clock->now_ms;
        persist_peer(core, peer);
    }
    if (peer->down)
        outbox_log(core, LOG_LEVEL_INFO, "peer %s answers again", peer->name);
    peer->run = MAX(peer->run, envelope->run);
    peer->has_hooks = envelope->has_hooks;
    peer->down = false;
    state->expected = !state->greeted;
    state->missed = 0;
    if (was_away || has_new_store)
        core->runtime->hooks->on_peer_back(core, peer, was_away);
    return true;
}
