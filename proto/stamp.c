#include "proto/stamp.h"

#include <string.h>

struct stamp stamp_make(uint64_t round, const char *peer, uint64_t run, uint64_t version)
{
    struct stamp stamp = {.round = round, .run = run, .version = version};
    memcpy(stamp.peer, peer, strnlen(peer, PEER_NAME_MAX));
    return stamp;
}

struct stamp stamp_from(const Stamp *message)
{
    return stamp_make(message->round, message->peer, message->run, message->version);
}

Stamp *stamp_message(struct arena *arena, struct stamp stamp)
{
    Stamp *message = PB_NEW(arena, stamp);
    message->round = stamp.round;
    message->peer = arena_strdup(arena, stamp.peer);
    message->run = stamp.run;
    message->version = stamp.version;
    return message;
}

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

int stamp_compare(struct stamp a, struct stamp b)
{
    int order = compare(a.round, b.round);
    order = order ? order : strcmp(a.peer, b.peer);
    order = order ? order : compare(a.run, b.run);
    return order ? order : compare(a.version, b.version);
}
