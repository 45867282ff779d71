#include "core/duties.h"

#include "core/change.h"
#include "core/chronicle.h"
#include "core/drift.h"
#include "core/entry.h"
#include "core/jury.h"
#include "core/learn.h"
#include "core/lifecycle.h"
#include "core/outbox.h"
#include "core/peers.h"

#define RETIRED "the partition is retired"
#define REPAIR_PAUSE_MS 250
#define REPAIR_DELAY_MS_MAX 60000

/* An endless series is booked no further ahead than this many occurrences. */
#define SERIES_AHEAD_MAX 400

struct duties *duties_of(struct entry *entry)
{
    if (!entry->duties)
        entry->duties = must_alloc(sizeof *entry->duties);
    return entry->duties;
}

void duties_end(struct entry *entry)
{
    struct duties *duties = entry->duties;
    link_remove(&entry->lacking);
    if (!duties)
        return;
    if (duties->change)
        task_end(duties->change);
    if (duties->survey)
        task_end(duties->survey);
    unpark(NULL, &duties->troubles, UINT64_MAX, NULL);
    free(duties);
    entry->duties = NULL;
}

bool duties_shard_is_lost(struct core *core, const Shard *shard)
{
    const struct peer *peer = peers_find(core, shard->partition);
    return peer && !shard_is_absent(shard) && peer->incarnation > shard->incarnation;
}

static bool is_retired(struct core *core, const char *partition)
{
    const struct peer *peer = peers_find(core, partition);
    return peer && peer->retired;
}

bool duties_slot_lacks(struct core *core, const Record *record, const Slot *slot)
{
    if (!slot_is_booked(record, slot) || slot->ended || slot->end <= core->now)
        return false;
    const Need *need = slot_need(record, slot);
    PB_EACH (Shard, shard, slot, shards) {
        bool replaceable = !need_is_named(need) && shard->impaired[0];
        if (is_retired(core, shard->partition)
                ? need->whole || !need_is_named(need)
                : shard_is_absent(shard) || replaceable || duties_shard_is_lost(core, shard))
            return true;
    }
    for (const struct peer *peer = core->peers; need->whole && peer; peer = peer->hh.next)
        if (!peer->retired && need_allows(need, peer->name) && !slot_shard(slot, peer->name))
            return true;
    return !slot->n_shards || (slot->n_whole_shape && slot->start > core->now);
}

static bool finish_jury_change(struct core *core, Record *draft)
{
    if (!draft->n_next_jury)
        return false;
    draft->jury = draft->next_jury;
    draft->n_jury = draft->n_next_jury;
    draft->next_jury = NULL;
    draft->n_next_jury = 0;
    if (!juries_seat(JURIES_OF(draft), core->self))
        draft->owner = draft->jury[0]->peer;
    struct words members = juries_members(core, JURIES_OF(draft));
    chronicle_deed(core, draft, NULL, "jury",
                   text_join(core->arena, members.items, MIN(members.count, JURY_MAX), ","));
    return true;
}

bool duties_propose_jury(struct core *core, Record *draft)
{
    if (draft->phase != PHASE__LIVE || draft->n_next_jury)
        return false;
    struct juries wanted = juries_wanted(core, draft, record_partitions(core->arena, draft));
    if (juries_equal(wanted, JURIES_OF(draft)) || !juries_are_reachable(core, wanted))
        return false;
    draft->next_jury = wanted.jury;
    draft->n_next_jury = wanted.n_jury;
    return true;
}

static bool strike_notice(const struct duties *duties, Record *draft)
{
    if (!duties || !draft->n_pending_events || draft->pending_events[0]->number > duties->notified)
        return false;
    memmove(draft->pending_events, draft->pending_events + 1,
            --draft->n_pending_events * sizeof(PendingEvent *));
    return true;
}

static bool apply_trouble(Record *draft, const char *partition, const SlotTrouble *trouble)
{
    const Slot *slot = record_slot(draft, trouble->slot);
    Shard *shard = slot && slot_is_booked(draft, slot) ? slot_shard(slot, partition) : NULL;
    const Shard *seen = trouble->shard;
    if (!shard || !stamp_equal(stamp_from(shard->claim), stamp_from(seen->claim)) ||
        shard->incarnation != seen->incarnation)
        return false;
    bool changed = !text_equal(shard->trouble, seen->trouble) ||
                   !text_equal(shard->impaired, seen->impaired) ||
                   !text_equal(shard->nodes, seen->nodes);
    changed |= shard_take_names(shard, seen);
    shard->trouble = seen->trouble;
    shard->impaired = seen->impaired;
    shard->lasting = seen->lasting;
    shard->nodes = seen->nodes;
    shard->node_count = seen->node_count;
    return changed;
}

static bool apply_troubles(struct core *core, struct duties *duties, Record *draft, bool for_real)
{
    bool changed = false;
    for (const struct parked *parked = duties ? duties->troubles : NULL; parked;
         parked = parked->next) {
        const Message *message = PB_UNPACK(core->arena, message, parked->bytes);
        PB_EACH (SlotTrouble, trouble, message->trouble, slots)
            changed |= apply_trouble(draft, parked->from->name, trouble);
        changed |= drift_record(core, draft, parked->from->name, message->trouble);
    }
    if (duties && (for_real || !changed))
        unpark(core, &duties->troubles, UINT64_MAX, NULL);
    if (changed && for_real)
        duties->repair_at = duties->repair_delay_ms = 0;
    PB_EACH (Slot, slot, draft, slots) {
        PB_EACH (Shard, shard, slot, shards) {
            if (slot_is_booked(draft, slot) && is_retired(core, shard->partition) &&
                !text_equal(shard->trouble, RETIRED)) {
                shard->impaired = shard->nodes;
                shard->trouble = RETIRED;
                shard->lasting = true;
                changed = true;
            }
        }
    }
    return changed;
}

Record *duties_draft(struct core *core, struct entry *entry, const Record *record, bool for_real)
{
    Record *draft = pb_copy(core->arena, record);
    if (finish_jury_change(core, draft)) {
        core->paths[PATH_JURY_CHANGED] += for_real;
        return draft;
    }
    bool changed = strike_notice(entry->duties, draft);
    if (apply_troubles(core, entry->duties, draft, for_real)) {
        chronicle_health(core, draft, record, "its nodes are usable again");
        core->paths[PATH_DEGRADED] += for_real && record_trouble(core->arena, draft)[0];
        changed = true;
    }
    changed |= lifecycle_advance(core, entry, draft);
    changed |= duties_propose_jury(core, draft);
    return changed ? draft : NULL;
}

static bool has_notice_to_run(const struct entry *entry, const Record *record)
{
    const struct duties *duties = entry->duties;
    return record->n_pending_events &&
           (!duties || record->pending_events[0]->number > duties->notifying);
}

void duties_launch(struct core *core, struct entry *entry, const Record *record)
{
    if (!has_notice_to_run(entry, record))
        return;
    duties_of(entry)->notifying = record->pending_events[0]->number;
    outbox_add(core, (struct effect){EFFECT_NOTIFY, entry->id, record->pending_events[0]->number,
                                     pb_pack(core->arena, record)});
}

static void review_repair(struct core *core, struct entry *entry, const Record *record,
                          struct wake *wake)
{
    bool lacks = false;
    PB_EACH (Slot, slot, record, slots)
        lacks = lacks || duties_slot_lacks(core, record, slot);
    if (!lacks) {
        link_remove(&entry->lacking);
        return;
    }
    struct duties *duties = duties_of(entry);
    list_append(&core->lacking, &entry->lacking);
    if (duties->change)
        return;
    if (core->now_ms < duties->repair_at) {
        wake_at(wake, duties->repair_at);
        return;
    }
    duties->repair_delay_ms =
        MIN(duties->repair_delay_ms * 2 + 1000, MIN(REPAIR_DELAY_MS_MAX, core->config.audit_ms));
    duties->repair_at = core->now_ms + duties->repair_delay_ms;
    duties->repaired_at = core->now_ms;
    change_repair(core, entry, NULL);
}

static void review_series(struct core *core, struct entry *entry, const Record *record,
                          struct wake *wake)
{
    const Series *series = record->spec->series;
    if (!series->endless || record->phase != PHASE__LIVE ||
        record->n_slots > SERIES_AHEAD_MAX * 9 / 10)
        return;
    int64_t due = series->booked_until - core->config.horizon * 9 / 10;
    struct duties *duties = core->now >= due ? duties_of(entry) : NULL;
    wake_at_wall(wake, due);
    if (!duties || duties->expanding || duties->change)
        return;
    Expansion *expansion = PB_NEW(core->arena, expansion);
    expansion->series = (Series *)series;
    expansion->until = MIN(core->now + core->config.horizon, TIME_MAX);
    expansion->limit = (uint32_t)(SERIES_AHEAD_MAX - record->n_slots);
    duties->expanding = true;
    outbox_add(core,
               (struct effect){EFFECT_EXPAND, entry->id, .bytes = pb_pack(core->arena, expansion)});
}

bool duties_review(struct core *core, struct entry *entry, const Record *record, struct wake *wake)
{
    if (duties_draft(core, entry, record, false) || has_notice_to_run(entry, record))
        return true;
    lifecycle_review(core, entry, record, wake);
    review_series(core, entry, record, wake);
    review_repair(core, entry, record, wake);
    return false;
}

void duties_hasten(struct core *core, struct entry *entry)
{
    struct duties *duties = entry->duties;
    if (duties)
        duties->repair_at =
            MIN(duties->repair_at, MAX(core->now_ms, duties->repaired_at + REPAIR_PAUSE_MS));
}

static struct entry *find_owned(struct core *core, const char *id)
{
    struct entry *entry = entry_find(core, id);
    const Record *record = entry ? entry_record(core, entry) : NULL;
    return record && record_is_open(record) && juries_live_owner(core, record) == core->self ? entry
                                                                                             : NULL;
}

void duties_on_trouble(struct core *core, struct peer *from, const Message *message)
{
    struct entry *entry = entry_find(core, message->id);
    if (entry && stamp_before(stamp_from(message->trouble->known), entry_known(entry))) {
        learn_pass_on(core, entry, from);
    } else if ((entry = find_owned(core, message->id))) {
        park(core, &duties_of(entry)->troubles, from, message, 0);
        review_soon(core, entry);
    }
}

void duties_on_freed(struct core *core, struct peer *from, const Message *message)
{
    (void)from;
    (void)message;
    LIST_EACH (struct entry, entry, &core->lacking, lacking) {
        duties_hasten(core, entry);
        review_in_turn(core, entry);
    }
}

void duties_on_notified(struct core *core, const struct event *event)
{
    struct entry *entry = find_owned(core, event->name);
    if (!entry)
        return;
    struct duties *duties = duties_of(entry);
    duties->notified = MAX(duties->notified, event->ticket);
    review_soon(core, entry);
}

void duties_on_expanded(struct core *core, const struct event *event)
{
    struct entry *entry = find_owned(core, event->name);
    if (!entry || !entry->duties)
        return;
    entry->duties->expanding = false;
    if (!entry->duties->change)
        change_repair(core, entry, event->expansion);
}
