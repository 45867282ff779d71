#include "nodes/updates.h"

#include <stdlib.h>

#include "base/hash.h"
#include "nodes/node_ops.h"
#include "nodes/state.h"
#include "nodes/turns.h"
#include "partition/partition.h"
#include "partition/polling.h"
#include "paxos/register.h"
#include "plan/record.h"
#include "plan/update.h"
#include "runtime/identity.h"
#include "runtime/outbox.h"

#define REPORT_MS 900

void updates_on_record(struct core *core, const Record *record)
{
    struct updates *updates = &core->nodes->updates;
    if (!record->spec->when_idle || !update_part(record, core->self->name))
        return;
    struct followed_update *followed = updates->followed;
    while (followed && !text_equal(followed->id, record->id))
        followed = followed->next;
    if (!followed && update_is_running(record, 0)) {
        followed = must_alloc(sizeof *followed);
        memcpy(followed->id, record->id, strlen(record->id));
        followed->next = updates->followed;
        updates->followed = followed;
    }
    node_ops_review_soon(core);
}

/* NULL unless this peer knows the update, and it runs. */
static const Record *find_running(struct core *core, const char *id)
{
    const struct entry *entry = entry_find(core, id);
    const Record *record = entry ? register_chosen(core, entry) : NULL;
    return record && update_is_running(record, core->clock->passed) &&
                   update_part(record, core->self->name)
               ? record
               : NULL;
}

/* The stage is the record's, since this peer may have lost its own with its disk. */
static void take_up(struct core *core, const Record *record, Turn *granted)
{
    struct turn *old = turn_find(core, granted->node);
    bool is_same_update = old && text_equal(old->stored->id, record->id);
    if (old && ((is_same_update && old->stored->turn->number >= granted->number) ||
                old->stored->turn->stage < TURN__STAGE__FAILED ||
                (!is_same_update && find_running(core, old->stored->id))))
        return;
    const NodeGroup *group =
        machine_group_of(partition_machine(core), partition_node_number(core, granted->node));
    StoredTurn *stored = PB_NEW(core->arena, stored_turn);
    stored->id = record->id;
    stored->turn = granted;
    stored->action = record->spec->action;
    stored->least_out = record->spec->least_out;
    stored->until_released = record->spec->until_released;
    stored->idle_at = core->clock->now;
    stored->is_retry = (group && group->update == NODE_GROUP__UPDATE_DRAIN__UPDATE_FAILED) ||
                       (old && old->stored->turn->stage == TURN__STAGE__FAILED);
    if (old)
        turn_remove(core, old, false);
    struct turn *turn = turn_add(core, stored);
    turn->is_new = true;
    turn_save(core, turn);
}

static struct turn_order order_for(const Record *record, const struct turn *turn)
{
    const Turn *listed = record ? update_turn(record, turn->stored->turn->number) : NULL;
    return (struct turn_order){
        listed && !record->update->is_stopped, listed != NULL, listed && listed->is_released,
        listed && listed->is_released && listed->stage == TURN__STAGE__FAILED};
}

/* Takes the turns of one update together, so that the calendar is read once for them. */
static void advance_turns_of(struct core *core, const char *id)
{
    const Record *record = find_running(core, id);
    nodeset *nodes = nodeset_new(core->arena);
    int64_t length = 0;
    EACH_TURN(turn, core)
    {
        const StoredTurn *stored = turn->stored;
        if (text_equal(stored->id, id)) {
            roaring_bitmap_add(nodes, turn->node_number);
            length =
                turn_plan_length(core, stored->action, stored->least_out, stored->until_released);
        }
    }
    struct node_times times =
        turn_plan_times(core, nodes, id, record ? record->slots[0]->end : 0, length);
    EACH_TURN(turn, core)
    if (text_equal(turn->stored->id, id) && !turn->is_new)
        turns_advance(core, turn, order_for(record, turn), times);
}

/* A scheduler that has crashed may bring a drain back. After a lost disk the owners get time to
 * send their records, and a node that none of them speaks of may be in any state. */
static void lift_stray_drains(struct core *core)
{
    const struct machine *machine = partition_machine(core);
    for (size_t i = 0; !identity_awaits_claims(core) && i < machine_group_count(machine); i++) {
        const nodeset *nodes;
        if (machine_group(machine, i, &nodes)->update != NODE_GROUP__UPDATE_DRAIN__UPDATING)
            continue;
        const uint32_t *numbers = nodeset_members(core->arena, nodes);
        for (uint32_t k = 0; k < nodeset_count(nodes); k++) {
            const char *node = machine_name(machine, numbers[k]);
            const struct turn *turn = turn_find(core, node);
            if (!turn && core->identity->replaces_lost)
                node_ops_add(core, NODE_OP__ACTION__DRAIN_AS_FAILED, node,
                             "its turn was lost with the store");
            else if (!turn || turn_is_over(turn->stored->turn))
                node_ops_add(core, NODE_OP__ACTION__RESUME, node, NULL);
        }
    }
}

static void advance_turns(struct core *core)
{
    struct words ids = {0};
    for (const struct followed_update *each = core->nodes->updates.followed; each;
         each = each->next) {
        const Record *record = find_running(core, each->id);
        for (size_t i = 0; record && i < record->update->n_turns; i++)
            if (text_equal(record->update->turns[i]->partition, core->self->name))
                take_up(core, record, record->update->turns[i]);
    }
    EACH_TURN(turn, core)
    if (!words_have(ids.items, ids.count, turn->stored->id))
        words_add(core->arena, &ids, arena_strdup(core->arena, turn->stored->id));
    for (size_t i = 0; i < ids.count; i++)
        advance_turns_of(core, ids.items[i]);
    lift_stray_drains(core);
}

/* A turn that is new, or has just run its action, goes by a fresh poll. So it neither overwrites a
 * drain that an administrator has just made, nor takes a node that reboots for well. */
static void poll_for_new_turns(struct core *core)
{
    bool is_needed = false;
    EACH_TURN(turn, core)
    {
        is_needed |= turn->is_new;
        turn->is_new = false;
    }
    if (is_needed)
        node_ops_poll_after_batch(core);
}

/* Two updates can be granted one node at once. The second waits for it, unless it fails in the
 * first. */
static void add_declined(struct core *core, const Record *record, UpdateReport *report)
{
    PB_EACH (Turn, granted, record->update, turns) {
        const struct turn *other = text_equal(granted->partition, core->self->name)
                                       ? turn_find(core, granted->node)
                                       : NULL;
        if (!other || text_equal(other->stored->id, record->id) ||
            other->stored->turn->stage != TURN__STAGE__FAILED ||
            !find_running(core, other->stored->id))
            continue;
        Turn *declined = pb_copy(core->arena, granted);
        declined->stage = TURN__STAGE__DECLINED;
        PB_ADD(core->arena, report, turns, declined);
    }
}

static void report(struct core *core, struct followed_update *followed, const Record *record)
{
    const UpdatePart *part = update_part(record, core->self->name);
    Message *message = message_new(core, record->id, MESSAGE__BODY_UPDATE_REPORT);
    UpdateReport *report = message->update_report = PB_NEW(core->arena, update_report);
    report->known = record->stamp;
    EACH_TURN(turn, core)
    if (text_equal(turn->stored->id, record->id))
        PB_ADD(core->arena, report, turns, turn->stored->turn);
    add_declined(core, record, report);
    Bytes bytes = pb_pack(core->arena, report);
    uint64_t hash = hash_bytes(0, bytes.data, bytes.len);
    if ((!part->waiting[0] && !report->n_turns) ||
        (hash == followed->reported && core->clock->now_ms < followed->report_at))
        return;
    if (polling_status(core).seen && !polling_status(core).has_failed && peers_have_answered(core))
        turn_plan_report(core, record, part->waiting, report);
    followed->reported = hash;
    followed->report_at = core->clock->now_ms + REPORT_MS;
    outbox_send(core, peers_find(core, record->owner), message);
}

void updates_review(struct core *core)
{
    if (node_ops_are_settled(core)) {
        advance_turns(core);
        poll_for_new_turns(core);
    }
    for (struct followed_update **place = &core->nodes->updates.followed, *followed;
         (followed = *place);) {
        const Record *record = find_running(core, followed->id);
        if (record) {
            report(core, followed, record);
            place = &followed->next;
        } else {
            *place = followed->next;
            free(followed);
        }
    }
}

void updates_on_op_refused(struct core *core, const NodeOp *op, const char *why)
{
    if (op->action == NODE_OP__ACTION__DRAIN_FOR_UPDATE ||
        op->action == NODE_OP__ACTION__DRAIN_AS_FAILED)
        PB_EACH (char, node, op, nodes)
            turns_on_refused(core, node, why);
}

void updates_on_acted(struct core *core, const Probe *done, const char *failure)
{
    turns_on_acted(core, done->node, failure);
}

bool updates_load_turn(struct core *core, const char *name, Bytes value)
{
    const StoredTurn *stored = PB_UNPACK(core->arena, stored_turn, value);
    if (!stored || !id_parse(stored->id, NULL) || !name[0] || !text_equal(stored->turn->node, name))
        return false;
    turn_add(core, stored);
    return true;
}

void updates_destroy(struct core *core)
{
    EACH_TURN(turn, core)
    turn_remove(core, turn, false);
    for (struct followed_update *followed; (followed = core->nodes->updates.followed);
         free(followed))
        core->nodes->updates.followed = followed->next;
}
