#include "partition/freed.h"

#include "partition/state.h"
#include "runtime/outbox.h"

#define FREED_DELAY_MS 100

void freed_subscribe(struct core *core, const struct peer *peer)
{
    roaring_bitmap_add(core->partition->waiting_peers, peer->number);
}

static void announce(struct core *core, struct timer *timer)
{
    (void)timer;
    for (const struct peer *peer = peers_first(core); peer; peer = peers_next(peer))
        if (roaring_bitmap_remove_checked(core->partition->waiting_peers, peer->number))
            outbox_send_empty(core, peer, message_new(core, "", MESSAGE__BODY_FREED));
}

void freed_announce_soon(struct core *core)
{
    struct partition *partition = core->partition;
    if (!roaring_bitmap_is_empty(partition->waiting_peers) &&
        !timer_is_set(&partition->freed_timer))
        timer_set(core, &partition->freed_timer, FREED_DELAY_MS, announce);
}
