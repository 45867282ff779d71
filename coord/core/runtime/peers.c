#include "runtime/peers.h"

#include <stdlib.h>

#include "base/hash.h"
#include "runtime/outbox.h"
#include "runtime/persist.h"
#include "runtime/state.h"

#define PING_MS 250
#define PINGS_MISSED_MAX 4
#define PINGS_AFTER_HANGUP 2
#define PINGS_PER_RECONNECT 20
#define PING_IDLE_MS 1000
#define GREETING_MS 1000

/* A peer that was taken for dead, and was not, may miss more pings for a while. */
#define EXTRA_PINGS_MAX 28
#define EXTRA_PINGS_MS 60000

#define CLOCK_READING_MS 10000
#define DISPUTED_READING_MS 500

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

static uint32_t pings_missed_max(const struct core *core, struct peer_state *state)
{
    if (!state->peer.down && core->clock->now_ms - state->returned_at > EXTRA_PINGS_MS)
        state->extra_pings = 0;
    return PINGS_MISSED_MAX + state->extra_pings;
}

static bool needs_clock_reading(const struct core *core, const struct peer_state *state)
{
    return state->peer.neighbour &&
           core->clock->now_ms - state->reading.taken_at >
               (core->runtime->timekeeper.is_disputed ? DISPUTED_READING_MS : CLOCK_READING_MS);
}

static void ping(struct core *core, struct timer *timer)
{
    struct peer_state *state = CONTAINER_OF(timer, struct peer_state, timer);
    struct peer *peer = &state->peer;
    if (peer->retired || !(is_watched(state) || state->missed))
        return;
    if (state->missed >= pings_missed_max(core, state) && !peer->down) {
        peer->down = true;
        state->expected = false;
        peer->lost_at = core->clock->now_ms;
        core->runtime->peers_lost++;
        outbox_log(core, LOG_LEVEL_WARNING, "peer %s does not answer", peer->name);
        core->runtime->hooks->on_peer_lost(core, peer);
    }
    if (++state->missed % PINGS_PER_RECONNECT == 0 && peer->down)
        outbox_add_now(core, (struct effect){EFFECT_RECONNECT, .name = peer->name});
    /* A peer that was heard since the timer last fired needs no ping yet. */
    if (state->missed > 1 || !state->greeted || needs_clock_reading(core, state)) {
        Message *message = message_new(core, "", MESSAGE__BODY_PING);
        message->ticket = (uint64_t)core->clock->now_ms;
        outbox_send_empty(core, peer, message);
    }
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
    if (!peer_is_up(peer) || peer == core->self)
        return;
    struct peer_state *state = peer_state_of(peer);
    uint32_t missed = pings_missed_max(core, state) - PINGS_AFTER_HANGUP;
    if (state->missed > missed)
        return;
    state->missed = missed;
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
    core->runtime->neighbour_count = 0;
    for (int i = 0; i < NEIGHBOURS; i++) {
        const struct peer *best = NULL;
        for (const struct peer *peer = peers_first(core); peer; peer = peers_next(peer))
            if (peer != core->self && !peer->retired && !peer->neighbour &&
                (!best || hash_text(seed, peer->name) > hash_text(seed, best->name)))
                best = peer;
        if (!best)
            return;
        peer_state_of(best)->peer.neighbour = true;
        core->runtime->neighbours[core->runtime->neighbour_count++] = peer_state_of(best);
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

void peers_note_size(const struct peer *peer, uint32_t size)
{
    peer_state_of(peer)->peer.has_size = true;
    peer_state_of(peer)->peer.size = size;
}

static void end_greeting(struct core *core, struct timer *timer)
{
    timer_cancel(core, timer);
    core->runtime->hooks->on_greeted(core);
}

void peers_greet(struct core *core, bool all)
{
    struct greeting *greeting = &core->runtime->greeting;
    greeting->began_at = core->clock->now_ms;
    greeting->awaited = 0;
    for (struct peer_state *state = core->runtime->peers; state; state = state->hh.next) {
        if (all || state->is_awaited || is_watched(state))
            greet(core, state);
        state->is_awaited = !state->greeted && !state->peer.retired;
        greeting->awaited += state->is_awaited;
    }
    greeting->was_answered = !greeting->awaited;
    if (greeting->awaited)
        timer_set(core, &greeting->timer, GREETING_MS, end_greeting);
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
        state->peer.is_private = stored->is_private;
        state->former_incarnation = stored->former_incarnation;
        state->seen = (struct progress){stored->seen->branch, stored->seen->writes};
    }
    return true;
}

bool peers_have_answered(const struct core *core)
{
    return !timer_is_set(&core->runtime->greeting.timer);
}

bool peers_are_all_silent(const struct core *core)
{
    return !core->runtime->greeting.was_answered;
}

uint64_t peers_lost_count(const struct core *core)
{
    return core->runtime->peers_lost;
}

void peers_on_ping(struct core *core, const struct peer *from, const Message *message)
{
    Message *pong = message_answer(core, message, MESSAGE__BODY_PONG);
    pong->pong = PB_NEW(core->arena, pong);
    pong->pong->clock_ms = (uint64_t)core->clock->host_ms;
    pong->pong->former_incarnation = peer_state_of(from)->former_incarnation;
    pong->pong->newest_run = MAX(from->run, from->incarnation);
    outbox_send(core, from, pong);
}

void peers_on_pong(struct core *core, const struct peer *from, const Message *message)
{
    struct peer_state *state = peer_state_of(from);
    struct greeting *greeting = &core->runtime->greeting;
    /* The answer to an earlier ping says nothing of what was lost since. */
    if (from->protocol >= PROTOCOL_WITH_QUEUES && message->ticket < (uint64_t)greeting->began_at)
        return;
    state->greeted = greeting->was_answered = true;
    greeting->awaited -= state->is_awaited;
    state->is_awaited = false;
    if (!greeting->awaited && timer_is_set(&greeting->timer))
        end_greeting(core, &greeting->timer);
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

bool peers_can_talk(struct core *core, const struct peer *from, const Envelope *envelope)
{
    return !from->retired && envelope->incarnation &&
           is_compatible(core, peer_state_of(from), envelope);
}

static void note_return(struct core *core, struct peer_state *state, bool has_restarted)
{
    struct greeting *greeting = &core->runtime->greeting;
    outbox_log(core, LOG_LEVEL_INFO, "peer %s answers again", state->peer.name);
    state->extra_pings =
        has_restarted ? 0 : MIN(2 * state->extra_pings + PINGS_MISSED_MAX, EXTRA_PINGS_MAX);
    state->returned_at = core->clock->now_ms;
    /* The others may be back too, and may know more than this one. */
    if (state->is_awaited)
        timer_set(core, &greeting->timer, GREETING_MS, end_greeting);
}

void peers_on_envelope(struct core *core, const struct peer *from, const Envelope *envelope)
{
    struct peer_state *state = peer_state_of(from);
    struct peer *peer = &state->peer;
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
        note_return(core, state, envelope->run != peer->run);
    peer->run = has_new_store ? envelope->run : MAX(peer->run, envelope->run);
    peer->has_hooks = envelope->has_hooks;
    if (peer->is_private != envelope->is_private)
        persist_peer(core, peer);
    peer->is_private = envelope->is_private;
    peer->down = false;
    state->expected = !state->greeted;
    state->missed = 0;
    if (was_away || has_new_store)
        core->runtime->hooks->on_peer_back(core, peer, was_away);
}

bool peers_are_private(struct core *core)
{
    for (const struct peer *peer = peers_first(core); peer; peer = peers_next(peer))
        if (peer == core->self ? core->config->is_private : peer->is_private && !peer->retired)
            return true;
    return false;
}
