#include "core/peers.h"

#include "base/hash.h"
#include "core/identity.h"
#include "core/persist.h"
#include "core/review.h"

#define PING_MS 250
#define PINGS_MISSED_MAX 4
#define PINGS_PER_HANGUP 2
#define PINGS_PER_RECONNECT 20
#define PING_IDLE_MS 1000
#define NEIGHBOURS 6

struct peer *peers_find(struct core *core, const char *name)
{
    struct peer *peer;
    HASH_FIND_STR(core->peers, name, peer);
    return peer;
}

bool peer_is_up(const struct peer *peer)
{
    return peer && !peer->down && !peer->retired;
}

struct words peers_active(struct core *core)
{
    struct words names = {0};
    for (struct peer *peer = core->peers; peer; peer = peer->hh.next)
        if (!peer->retired)
            words_add(core->arena, &names, peer->name);
    return names;
}

static bool is_watched(const struct peer *peer)
{
    return peer->neighbour || peer->expected || !list_is_empty(&peer->owned);
}

static void ping(struct core *core, struct timer *timer)
{
    struct peer *peer = CONTAINER_OF(timer, struct peer, timer);
    if (peer->retired || !(is_watched(peer) || peer->missed))
        return;
    if (peer->missed >= PINGS_MISSED_MAX && !peer->down) {
        peer->down = true;
        peer->expected = false;
        peer->lost_at = core->now_ms;
        outbox_log(core, LOG_LEVEL_WARNING, "peer %s does not answer", peer->name);
        review_owned_by(core, peer, false);
    }
    if (++peer->missed % PINGS_PER_RECONNECT == 0)
        outbox_add_now(core, (struct effect){EFFECT_RECONNECT, .name = peer->name});
    /* One that was heard since the last turn needs no ping yet. */
    if (peer->missed > 1 || !peer->greeted)
        outbox_send_empty(core, peer, message_new(core, "", MESSAGE__BODY_PING));
    bool matters =
        peer->expected || !list_is_empty(&peer->owned) || (peer->missed > 1 && !peer->down);
    timer_set(core, timer, matters || (peer->down && peer->neighbour) ? PING_MS : PING_IDLE_MS,
              ping);
}

void peers_watch(struct core *core, struct peer *peer)
{
    if (peer && peer != core->self &&
        (!timer_is_set(&peer->timer) || peer->timer.node.key > core->now_ms + PING_MS))
        timer_set(core, &peer->timer, PING_MS, ping);
}

void peers_expect(struct core *core, struct peer *peer)
{
    if (peer && peer != core->self) {
        peer->expected = true;
        peers_watch(core, peer);
    }
}

void peers_on_hangup(struct core *core, struct peer *peer)
{
    if (!peer_is_up(peer) || peer == core->self || peer->missed > PINGS_PER_HANGUP)
        return;
    peer->missed = PINGS_PER_HANGUP;
    timer_set(core, &peer->timer, 0, ping);
}

static void greet(struct core *core, struct peer *peer)
{
    if (peer != core->self && !peer->retired) {
        peer->greeted = false;
        peer->expected = true;
        timer_set(core, &peer->timer, 0, ping);
    }
}

/* By rendezvous hashing, so that adding a peer changes few of them. */
static void choose_neighbours(struct core *core)
{
    uint64_t seed = hash_text(0, core->self->name);
    for (struct peer *peer = core->peers; peer; peer = peer->hh.next)
        peer->neighbour = false;
    for (int i = 0; i < NEIGHBOURS; i++) {
        struct peer *best = NULL;
        for (struct peer *peer = core->peers; peer; peer = peer->hh.next)
            if (peer != core->self && !peer->retired && !peer->neighbour &&
                (!best || hash_text(seed, peer->name) > hash_text(seed, best->name)))
                best = peer;
        if (best)
            best->neighbour = true;
    }
}

static struct peer *add(struct core *core, const char *name)
{
    INVARIANT(id_is_peer_name(name));
    struct peer *peer = must_alloc(sizeof *peer);
    memcpy(peer->name, name, strlen(name));
    peer->greeted = true;
    HASH_ADD_STR(core->peers, name, peer);
    return peer;
}

void peers_configure(struct core *core)
{
    bool running = core->self != NULL;
    for (size_t i = 0; i < core->config.member_count; i++) {
        const struct member *member = &core->config.members[i];
        struct peer *peer = peers_find(core, member->name);
        bool is_new = !peer;
        peer = peer ? peer : add(core, member->name);
        if (member->retired && !peer->retired)
            peer->lost_at = core->now_ms;
        peer->retired = member->retired;
        if (running && is_new)
            greet(core, peer);
    }
    core->self = peers_find(core, core->config.partition);
    INVARIANT(core->self && !core->self->retired);
    core->self->has_hooks = core->config.has_hooks;
    choose_neighbours(core);
    for (struct peer *peer = core->peers; running && peer; peer = peer->hh.next)
        peers_watch(core, peer);
}

void peers_start(struct core *core, bool greet_all)
{
    for (struct peer *peer = core->peers; peer; peer = peer->hh.next)
        if (greet_all || is_watched(peer))
            greet(core, peer);
}

void peers_destroy(struct core *core)
{
    struct peer *peer = core->peers;
    HASH_CLEAR(hh, core->peers);
    for (struct peer *next; peer; peer = next) {
        next = peer->hh.next;
        free(peer);
    }
}

bool peers_have_answered(struct core *core)
{
    for (struct peer *peer = core->peers; peer; peer = peer->hh.next)
        if (!peer->greeted && peer_is_up(peer))
            return false;
    return true;
}

void peers_on_ping(struct core *core, struct peer *from, const Message *message)
{
    (void)message;
    Message *pong = message_new(core, "", MESSAGE__BODY_PONG);
    pong->pong = PB_NEW(core->arena, pong);
    pong->pong->former_incarnation = from->former_incarnation;
    pong->pong->newest_run = MAX(from->run, from->incarnation);
    outbox_send(core, from, pong);
}

void peers_on_pong(struct core *core, struct peer *from, const Message *message)
{
    from->greeted = true;
    identity_on_pong(core, from, message->pong);
}

static bool is_compatible(struct core *core, struct peer *from, const Envelope *envelope)
{
    bool compatible = envelope->protocol >= PROTOCOL_VERSION_OLDEST &&
                      envelope->oldest_protocol <= PROTOCOL_VERSION;
    if (!compatible && !from->incompatible)
        outbox_log(
            core, LOG_LEVEL_ERROR,
            "peer %s speaks protocols %u to %u and this peer %d to %d; upgrade the older one",
            from->name, envelope->oldest_protocol, envelope->protocol, PROTOCOL_VERSION_OLDEST,
            PROTOCOL_VERSION);
    from->incompatible = !compatible;
    from->protocol = envelope->protocol;
    return compatible;
}

bool peers_on_envelope(struct core *core, struct peer *from, const Envelope *envelope)
{
    if (from->retired || !envelope->incarnation || !is_compatible(core, from, envelope))
        return false;
    if (envelope->incarnation < from->incarnation) {
        peers_on_ping(core, from, NULL); /* If it is alive, this tells it that it is stale. */
        return false;
    }
    bool reborn = envelope->incarnation > from->incarnation;
    bool returned = from->down || (from->run && envelope->run > from->run);
    if (reborn) {
        if (from->incarnation)
            outbox_log(core, LOG_LEVEL_WARNING, "peer %s has a new store", from->name);
        from->former_incarnation = from->incarnation;
        from->incarnation = envelope->incarnation;
        from->lost_at = core->now_ms;
        persist_peer(core, from);
    }
    if (from->down)
        outbox_log(core, LOG_LEVEL_INFO, "peer %s answers again", from->name);
    from->run = MAX(from->run, envelope->run);
    from->has_hooks = envelope->has_hooks;
    from->down = false;
    from->expected = !from->greeted;
    from->missed = 0;
    if (returned || reborn) {
        /* Either side may have missed something. */
        review_owned_by(core, from, true);
        review_owned_by(core, core->self, returned);
    }
    return true;
}
