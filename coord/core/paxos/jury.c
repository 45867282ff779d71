#include "paxos/jury.h"

#include "base/hash.h"
#include "paxos/state.h"

static size_t seat_count(struct juries juries)
{
    return juries.n_jury + juries.n_next_jury;
}

static Seat *seat_at(struct juries juries, size_t index)
{
    return index < juries.n_jury ? juries.jury[index] : juries.next_jury[index - juries.n_jury];
}

struct juries juries_copy(struct arena *arena, struct juries juries)
{
    struct juries copy = {0};
    PB_EACH (Seat, seat, &juries, jury)
        PB_ADD(arena, &copy, jury, pb_copy(arena, seat));
    PB_EACH (Seat, seat, &juries, next_jury)
        PB_ADD(arena, &copy, next_jury, pb_copy(arena, seat));
    return copy;
}

bool juries_equal(struct juries a, struct juries b)
{
    if (a.n_jury != b.n_jury || a.n_next_jury != b.n_next_jury)
        return false;
    for (size_t i = 0; i < seat_count(a); i++)
        if (!text_equal(seat_at(a, i)->peer, seat_at(b, i)->peer) ||
            seat_at(a, i)->incarnation != seat_at(b, i)->incarnation)
            return false;
    return true;
}

bool juries_are_valid(struct juries juries)
{
    for (size_t i = 0; i < seat_count(juries); i++)
        if (!id_is_peer_name(seat_at(juries, i)->peer))
            return false;
    return juries.n_jury && juries.n_jury <= JURY_MAX && juries.n_next_jury <= JURY_MAX;
}

/* A seat is gone for good once its peer is retired, or has lost the disk that it belonged to. */
static bool seat_is_gone(struct core *core, const Seat *seat)
{
    const struct peer *peer = peers_find(core, seat->peer);
    return peer && (peer->retired || peer->incarnation > seat->incarnation);
}

bool juries_have_seat(struct juries juries, const struct peer *peer)
{
    for (size_t i = 0; peer && i < seat_count(juries); i++)
        if (text_equal(seat_at(juries, i)->peer, peer->name) &&
            seat_at(juries, i)->incarnation >= peer->incarnation)
            return !peer->retired;
    return false;
}

bool juries_are_local(struct core *core, struct juries juries)
{
    return seat_count(juries) == 1 && juries_have_seat(juries, core->self);
}

static size_t count_survivors(struct core *core, Seat *const *seats, size_t count)
{
    size_t survivors = 0;
    for (size_t i = 0; i < count; i++)
        survivors += !seat_is_gone(core, seats[i]);
    return survivors;
}

bool juries_are_extinct(struct core *core, struct juries juries)
{
    return !count_survivors(core, juries.jury, juries.n_jury) ||
           (juries.n_next_jury && !count_survivors(core, juries.next_jury, juries.n_next_jury));
}

struct words juries_members(struct core *core, struct juries juries)
{
    if (juries_are_extinct(core, juries))
        return peers_active(core);
    struct words names = {0};
    for (size_t i = 0; i < seat_count(juries); i++) {
        const Seat *seat = seat_at(juries, i);
        if (!seat_is_gone(core, seat) && !words_have(names.items, names.count, seat->peer))
            words_add(core->arena, &names, seat->peer);
    }
    return names;
}

bool votes_have(const struct votes *votes, const struct peer *peer)
{
    for (size_t i = 0; i < votes->count; i++)
        if (votes->items[i].peer == peer && votes->items[i].incarnation == peer->incarnation)
            return true;
    return false;
}

void votes_add(struct arena *arena, struct votes *votes, const struct peer *peer,
               uint64_t incarnation)
{
    if (!votes_have(votes, peer))
        ARENA_PUSH(arena, votes->items, votes->count, ((struct vote){peer, incarnation}));
}

static bool has_voted(const struct votes *votes, const Seat *seat)
{
    for (size_t i = 0; i < votes->count; i++)
        if (votes->items[i].incarnation == seat->incarnation &&
            text_equal(votes->items[i].peer->name, seat->peer))
            return true;
    return false;
}

static bool jury_has_quorum(struct core *core, Seat *const *seats, size_t count,
                            const struct votes *votes)
{
    size_t voters = 0;
    for (size_t i = 0; i < count; i++)
        voters += !seat_is_gone(core, seats[i]) && has_voted(votes, seats[i]);
    return voters >= MIN(count / 2 + 1, count_survivors(core, seats, count));
}

bool juries_have_quorum(struct core *core, struct juries juries, const struct votes *votes)
{
    if (juries_are_extinct(core, juries)) {
        for (const struct peer *peer = peers_first(core); peer; peer = peers_next(peer))
            if (!peer->retired && !votes_have(votes, peer))
                return false;
        return true;
    }
    return jury_has_quorum(core, juries.jury, juries.n_jury, votes) &&
           jury_has_quorum(core, juries.next_jury, juries.n_next_jury, votes);
}

bool juries_are_reachable(struct core *core, struct juries juries)
{
    struct votes votes = {0};
    struct words members = juries_members(core, juries);
    for (size_t i = 0; i < members.count; i++) {
        const struct peer *peer = peers_find(core, members.items[i]);
        uint64_t incarnation = peer ? peer->incarnation : 0;
        for (size_t k = 0; k < seat_count(juries); k++)
            if (text_equal(seat_at(juries, k)->peer, members.items[i]))
                incarnation = MAX(incarnation, seat_at(juries, k)->incarnation);
        if (peer_is_up(peer))
            votes_add(core->arena, &votes, peer, incarnation);
    }
    return juries_have_quorum(core, juries, &votes);
}

static void seat_peer(struct core *core, struct juries *juries, const struct peer *peer)
{
    if (!peer || peer->retired || !peer->incarnation || juries_have_seat(*juries, peer) ||
        juries->n_jury >= core->config->jury_size)
        return;
    Seat *seat = PB_NEW(core->arena, seat);
    seat->peer = pb_text(peer->name);
    seat->incarnation = peer->incarnation;
    PB_ADD(core->arena, juries, jury, seat);
}

static void top_up(struct core *core, struct juries *juries, const char *id, bool up,
                   uint32_t protocol)
{
    uint64_t seed = hash_text(0, id);
    while (juries->n_jury < core->config->jury_size) {
        const struct peer *best = NULL;
        for (const struct peer *peer = peers_first(core); peer; peer = peers_next(peer))
            if ((peer->neighbour || peer == core->self) && peer->incarnation &&
                peer_is_up(peer) == up && peer->protocol >= protocol &&
                !juries_have_seat(*juries, peer) &&
                (!best || hash_text(seed, peer->name) > hash_text(seed, best->name)))
                best = peer;
        if (!best)
            return;
        seat_peer(core, juries, best);
    }
}

static struct juries remaining_seats(struct core *core, const Record *record)
{
    struct juries seats = {0};
    PB_EACH (Seat, seat, record, jury)
        if (!seat_is_gone(core, seat))
            PB_ADD(core->arena, &seats, jury, seat);
    return seats;
}

static struct juries filled(struct core *core, struct juries juries, const char *id,
                            uint32_t protocol)
{
    top_up(core, &juries, id, true, protocol);
    /* Two of three is a better quorum than two of two, even while the third is down. */
    if (juries.n_jury == 2)
        top_up(core, &juries, id, false, protocol);
    return juries;
}

struct juries juries_wanted(struct core *core, const Record *record, struct words audience)
{
    struct jury_needs needs = core->paxos->hooks->jury_needs(record);
    struct juries wanted = {0};
    if (needs.is_full) {
        wanted = remaining_seats(core, record);
        seat_peer(core, &wanted, core->self);
        return filled(core, wanted, record->id, needs.least_protocol);
    }
    const struct peer *only = audience.count == 1 ? peers_find(core, audience.items[0]) : NULL;
    if (peer_is_up(only))
        seat_peer(core, &wanted, only);
    if (wanted.n_jury)
        return wanted;
    wanted = remaining_seats(core, record);
    if (audience.count <= 1 && wanted.n_jury && wanted.n_jury == record->n_jury)
        return wanted;
    for (size_t i = 0; i < audience.count; i++)
        if (peer_is_up(peers_find(core, audience.items[i])))
            seat_peer(core, &wanted, peers_find(core, audience.items[i]));
    return filled(core, wanted, record->id, needs.least_protocol);
}

const struct peer *juries_live_owner(struct core *core, const Record *record)
{
    const struct peer *owner = peers_find(core, record->owner);
    return peer_is_up(owner) && juries_have_seat(JURIES_OF(record), owner) ? owner : NULL;
}
