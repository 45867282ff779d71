#include "client/follower.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/quantity.h"
#include "plan/record.h"

/* A reservation's state also changes with the clock alone. */
#define READ_ANYWAY_SECONDS 10

/* Only a whole reading shows which reservations the site has forgotten. */
#define READ_ALL_SECONDS HOUR

struct follower {
    struct event_tracker *tracker;
    struct arena *arena; /* holds `marks` */
    Reply *marks;        /* has only those; NULL before the first reading */
    uint64_t writes_hash, peers_hash;
    int64_t read_at, read_all_at;
    bool is_whole; /* the reading that was just made */
};

static uint64_t hash_peers(const Reply *status, bool with_writes)
{
    uint64_t hash = 0;
    PB_EACH (PeerStatus, peer, status, peers)
        hash = hash_numbers(hash,
                            (int64_t[]){with_writes ? (int64_t)peer->syncs : 0, peer->up,
                                        (int64_t)peer->incarnation},
                            3);
    return hash;
}

struct follower *follower_create(struct arena *arena)
{
    struct follower *follower = ARENA_NEW(arena, struct follower);
    *follower = (struct follower){event_tracker_create(arena), arena_create()};
    arena_adopt(arena, follower->arena);
    return follower;
}

bool follower_has_news(const struct follower *follower, const Reply *status, int64_t now)
{
    return !follower->marks || hash_peers(status, true) != follower->writes_hash ||
           llabs(now - follower->read_at) >= READ_ANYWAY_SECONDS;
}

struct site_list follower_read(struct follower *follower, const struct client *client,
                               struct arena *arena, const Reply *status, int64_t now)
{
    follower->is_whole = !follower->marks || !follower->marks->n_marks ||
                         hash_peers(status, false) != follower->peers_hash ||
                         now < follower->read_at || now - follower->read_all_at >= READ_ALL_SECONDS;
    if (follower->is_whole)
        return client_list(client, arena, true, now);
    struct site_list list = client_list_since(client, arena, follower->marks, now);
    if (list.reply->failure->status)
        return list;
    struct site_list near =
        client_list_during(client, arena, true, follower->read_at, now + 1, now);
    if (near.reply->failure->status)
        return near;
    words_add_copies(arena, &list.silent, near.silent);
    for (size_t i = 0; i < near.records.count; i++)
        ARENA_PUSH(arena, list.records.items, list.records.count, near.records.items[i]);
    list.records.count = records_keep_newest(list.records.items, list.records.count);
    return list;
}

struct site_event *follower_take(struct follower *follower, struct arena *arena,
                                 const Reply *status, const struct site_list *list, int64_t now,
                                 size_t *count)
{
    arena_reset(follower->arena);
    follower->marks = PB_NEW(follower->arena, reply);
    /* A peer that fell silent between two pages has not listed all that its mark covers. */
    PB_EACH (ChangeMark, mark, list->first_page, marks)
        if (!words_have(list->silent.items, list->silent.count, mark->peer))
            PB_ADD(follower->arena, follower->marks, marks, pb_copy(follower->arena, mark));
    follower->writes_hash = hash_peers(status, true);
    follower->peers_hash = hash_peers(status, false);
    follower->read_at = now;
    follower->read_all_at = follower->is_whole ? now : follower->read_all_at;
    return event_tracker_update(follower->tracker, arena, status, list->records,
                                follower->is_whole && !list->silent.count, now, count);
}
