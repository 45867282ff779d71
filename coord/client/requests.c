#include "client/requests.h"

#include "base/hostset.h"
#include "plan/record.h"

/* Each pair costs a dry run. */
#define PAIRS_MAX 200

static Reply *try_approval(const struct client *client, struct arena *arena, const Record *request,
                           const Record *assumed)
{
    Patch *patch = PB_NEW(arena, patch);
    patch->answer = ANSWER__APPROVE;
    if (assumed) {
        patch->assumed = assumed->slots;
        patch->n_assumed = assumed->n_slots;
    }
    return client_patch(client, arena, request->id, patch, true);
}

static bool slots_collide(struct arena *arena, const Slot *one, const Slot *other)
{
    if (one->start >= other->end || other->start >= one->end)
        return false;
    PB_EACH (Shard, shard, one, shards) {
        const Shard *twin = slot_shard(other, shard->partition);
        if (twin &&
            hostset_count(hostset_minus(arena, hostset_parse(arena, shard->nodes),
                                        hostset_parse(arena, twin->nodes))) < shard->node_count)
            return true;
    }
    return false;
}

static bool collide(struct arena *arena, const Record *one, const Record *other)
{
    PB_EACH (Slot, slot, one, slots)
        PB_EACH (Slot, theirs, other, slots)
            if (slots_collide(arena, slot, theirs))
                return true;
    return false;
}

/* One that asks for the earliest start would only start later, and so is never displaced. */
static bool may_displace(struct arena *arena, const struct request_review *one,
                         const struct request_review *other)
{
    return one != other && one->booked && other->booked && !other->request->petition->earliest &&
           collide(arena, one->booked, other->booked);
}

struct request_review *client_review_requests(const struct client *client, struct arena *arena,
                                              struct records requests)
{
    struct request_review *reviews = ARENA_ARRAY(arena, struct request_review, requests.count);
    for (size_t i = 0; i < requests.count; i++) {
        Reply *reply = try_approval(client, arena, requests.items[i], NULL);
        const Record *booked = client_record_in(arena, reply);
        reviews[i] = (struct request_review){requests.items[i], booked, booked ? NULL : reply};
    }
    size_t pairs = 0;
    for (size_t i = 0; i < requests.count; i++) {
        struct request_review *review = &reviews[i];
        for (size_t k = 0; k < requests.count && !review->has_unchecked; k++) {
            if (!may_displace(arena, review, &reviews[k]))
                continue;
            Failure__Status status =
                pairs++ < PAIRS_MAX ? try_approval(client, arena, requests.items[k], review->booked)
                                          ->failure->status
                                    : FAILURE__STATUS__UNKNOWN;
            review->has_unchecked = status == FAILURE__STATUS__UNKNOWN;
            if (status == FAILURE__STATUS__REFUSED)
                ARENA_PUSH(arena, review->displaces.items, review->displaces.count,
                           requests.items[k]);
        }
    }
    return reviews;
}
