#include "owner/troubles.h"

#include "owner/history.h"
#include "placement/plans.h"
#include "plan/record.h"
#include "proto/stamp.h"
#include "runtime/deferred.h"
#include "runtime/peers.h"

#define RETIRED "the partition is retired"

static bool apply_trouble(Record *draft, const char *partition, const SlotTrouble *trouble)
{
    const Slot *slot = record_slot(draft, trouble->slot);
    Shard *shard = slot && slot_is_booked(draft, slot) ? slot_shard(slot, partition) : NULL;
    const Shard *seen = trouble->shard;
    if (!shard || !stamp_equal(stamp_from(shard->claim), stamp_from(seen->claim)) ||
        shard->incarnation != seen->incarnation)
        return false;
    /* An old disk may still have the claim. Its report must not undo what a repair has found. */
    if (text_equal(shard->trouble, GIVEN_AWAY))
        return false;
    bool changed = !text_equal(shard->trouble, seen->trouble) ||
                   !text_equal(shard->impaired, seen->impaired) ||
                   !text_equal(shard->busy, seen->busy) || !text_equal(shard->nodes, seen->nodes);
    changed |= shard_take_names(shard, seen);
    changed |= !shard_has_same_assurance(shard, seen);
    shard->assurance = seen->assurance;
    shard->unassured = seen->unassured;
    shard->capacity_price = seen->capacity_price;
    shard->capacity_ahead = seen->capacity_ahead;
    shard->trouble = seen->trouble;
    shard->impaired = seen->impaired;
    shard->busy = seen->busy;
    shard->lasting = seen->lasting;
    shard->lacks_licenses = seen->lacks_licenses;
    shard->is_displaced = seen->is_displaced;
    draft->was_displaced |= seen->is_displaced;
    shard->nodes = seen->nodes;
    shard->node_count = seen->node_count;
    return changed;
}

static bool add_undone(struct core *core, Record *draft, const char *partition,
                       const Trouble *trouble)
{
    bool any = false;
    for (size_t i = 0; i < MIN(trouble->n_undone, UNDONE_LINES_MAX); i++) {
        const HistoryEntry *item = trouble->undone[i];
        Caller caller = CALLER__INIT;
        caller.peer = pb_text(partition);
        caller.history_token = item->token;
        if (!item->token || record_has_token(draft, item->token))
            continue;
        history_add(core, draft, &caller, "undo", item->detail);
        any = true;
    }
    return any;
}

bool troubles_apply(struct core *core, struct owner_tasks *tasks, Record *draft, bool will_write)
{
    bool changed = false;
    for (const struct deferred *deferred = tasks ? tasks->troubles : NULL; deferred;
         deferred = deferred->next) {
        const Message *message = PB_UNPACK(core->arena, message, deferred->bytes);
        PB_EACH (SlotTrouble, trouble, message->trouble, slots)
            changed |= apply_trouble(draft, deferred->from->name, trouble);
        changed |= add_undone(core, draft, deferred->from->name, message->trouble);
    }
    if (tasks && (will_write || !changed))
        deferred_discard(&tasks->troubles);
    if (changed && will_write)
        tasks->repair_at = tasks->repair_delay_ms = 0;
    PB_EACH (Slot, slot, draft, slots) {
        PB_EACH (Shard, shard, slot, shards) {
            if (slot_is_booked(draft, slot) &&
                peer_is_retired(peers_find(core, shard->partition)) &&
                !text_equal(shard->trouble, RETIRED)) {
                shard->impaired = shard->nodes;
                shard->trouble = RETIRED;
                shard->lasting = true;
                shard->lacks_licenses = shard->licenses[0] != '\0';
                changed = true;
            }
        }
    }
    return changed;
}
