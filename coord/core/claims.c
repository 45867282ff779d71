#include "core/claims.h"

#include "base/moment.h"
#include "core/adoption.h"
#include "core/diagnosis.h"
#include "core/drift.h"
#include "core/entry.h"
#include "core/inventory.h"
#include "core/names.h"
#include "core/offers.h"
#include "core/peers.h"
#include "core/persist.h"
#include "core/reconcile.h"
#include "core/review.h"
#include "core/upkeep.h"
#include "core/usage.h"
#include "plan/queues.h"

struct claim *claim_of(const struct occupant *occupant)
{
    bool is_claim = occupant->use == USE_HELD || occupant->use == USE_COMMITTED;
    return is_claim ? CONTAINER_OF(occupant, struct claim, occupant) : NULL;
}

struct claim *claims_add(struct core *core, struct entry *entry, struct stamp stamp,
                         const Want *want, const nodeset *nodes)
{
    struct claim *claim = must_alloc(sizeof *claim);
    claim->occupant =
        (struct occupant){.start = want->start,
                          .end = want->end,
                          .nodes = nodeset_keep(nodes),
                          .holder = entry->id,
                          .label = entry->id,
                          .accounts = want->accounts[0] ? must_strdup(want->accounts) : NULL,
                          .use = USE_HELD,
                          .maintenance = entry->id[0] == 'M',
                          .slot = want->slot};
    claim->entry = entry;
    claim->stamp = stamp;
    claim->incarnation = core->identity.incarnation;
    claim->whole = want->whole;
    text_keep(&claim->adopts, want->adopts);
    text_keep(&claim->queues, text_join(core->arena, want->queues, want->n_queues, ","));
    claim->job = want->job[0] ? must_strdup(want->job) : NULL;
    struct claim **place = &entry->claims;
    while (*place && !stamp_before(stamp, (*place)->stamp))
        place = &(*place)->next;
    claim->next = *place;
    *place = claim;
    calendar_add(core->calendar, &claim->occupant);
    core->claim_count++;
    core->held_count++;
    return claim;
}

static void review_on_nodes(struct core *core, const nodeset *nodes)
{
    struct occupants affected = calendar_on_nodes(core->arena, core->calendar, nodes);
    for (size_t i = 0; i < affected.count; i++)
        if (affected.items[i]->use == USE_COMMITTED)
            review_in_turn(core, claim_of(affected.items[i])->entry);
}

void claims_review_under(struct core *core, const struct occupant *obstacle)
{
    /* Later claims count on maintenance to bring its nodes back. */
    if (obstacle->maintenance && obstacle->start <= core->now)
        review_on_nodes(core, obstacle->nodes);
    /* Few nodes narrow the search best; otherwise the window does. */
    struct occupants around =
        nodeset_count(obstacle->nodes) <= 64
            ? calendar_on_nodes(core->arena, core->calendar, obstacle->nodes)
            : calendar_during(core->arena, core->calendar, obstacle->start, obstacle->end);
    for (size_t i = 0; i < around.count; i++) {
        const struct occupant *other = around.items[i];
        if (other->use == USE_COMMITTED && !other->maintenance && other->start < obstacle->end &&
            other->end > obstacle->start && roaring_bitmap_intersect(other->nodes, obstacle->nodes))
            review_in_turn(core, claim_of(other)->entry);
    }
}

static void commit(struct core *core, struct claim *claim)
{
    if (claim_is_committed(claim))
        return;
    claim->occupant.use = USE_COMMITTED;
    claim->verdict = HELD__VERDICT__YES;
    claim->since = core->now;
    if (claim->adopts) {
        adoption_begin(core, claim->entry, claim->adopts);
        if (!core->config.capabilities.chooses_names)
            text_keep(&claim->entry->native_name, claim->adopts);
        text_keep(&claim->adopts, NULL);
        core->paths[PATH_ADOPTED]++;
        reconcile_look_first(core, claim->entry);
    }
    upkeep_soon(core);
    core->held_count--;
    if (claim->occupant.maintenance)
        claims_review_under(core, &claim->occupant);
}

static void drop(struct core *core, struct claim **place)
{
    struct claim *claim = *place;
    *place = claim->next;
    usage_charge(core, claim);
    upkeep_soon(core);
    calendar_remove(core->calendar, &claim->occupant);
    core->claim_count--;
    core->held_count -= !claim_is_committed(claim);
    if (claim->occupant.maintenance && claim_is_committed(claim))
        claims_review_under(core, &claim->occupant);
    offers_note_freed(core);
    nodeset_free(claim->occupant.nodes);
    free(claim->occupant.accounts);
    free(claim->adopts);
    free(claim->queues);
    free(claim->job);
    free(claim);
}

static const Shard *shard_naming(struct core *core, const Record *record, const struct claim *claim)
{
    const Slot *slot = record_slot(record, claim->occupant.slot);
    const Shard *shard =
        slot && slot_is_booked(record, slot) ? slot_shard(slot, core->self->name) : NULL;
    return shard && stamp_equal(stamp_from(shard->claim), claim->stamp) &&
                   shard->incarnation == claim->incarnation
               ? shard
               : NULL;
}

void claims_learn(struct core *core, struct entry *entry, const Record *chosen)
{
    for (struct claim **place = &entry->claims; *place;) {
        struct claim *claim = *place;
        /* A record written before the claim cannot judge it. */
        bool can_judge = !stamp_before(stamp_from(chosen->stamp), claim->stamp);
        if (shard_naming(core, chosen, claim)) {
            commit(core, claim);
        } else if (can_judge) {
            drop(core, place);
            continue;
        }
        place = &claim->next;
    }
}

void claims_drop_all(struct core *core, struct entry *entry)
{
    while (entry->claims)
        drop(core, &entry->claims);
}

static void name_natives(struct core *core, const struct claim *claim, const char *tag,
                         const Native *native, Shard *shard)
{
    const char *adopted = claim->entry->adoption ? claim->entry->adoption->name : claim->adopts;
    if (!core->config.capabilities.chooses_names) {
        /* Each occurrence has the series' name in its time. */
        const char *name = adopted ? adopted : claim->entry->native_name;
        name = native && !(name && claim->occupant.slot) ? native->name : name ? name : tag;
        shard->native = arena_strdup(core->arena, name);
        return;
    }
    shard->native = native ? native->name : arena_strdup(core->arena, text_or_empty(adopted));
    shard->largest_job = 0;
    for (size_t i = 0; native && native->n_pieces > 1 && i < native->n_pieces; i++) {
        const Piece *piece = native->pieces[i];
        PB_ADD(core->arena, shard, natives, piece->name);
        shard->largest_job =
            MAX(shard->largest_job,
                nodeset_count(machine_parse(core->arena, core->machine, piece->nodes)));
    }
    /* Each of such a scheduler's reservations is a queue. */
    struct words only = text_split(core->arena, shard->native, ",");
    PB_SET_WORDS(shard, queues, shard->n_natives ? PB_WORDS(shard, natives) : only);
}

Shard *claim_to_shard(struct core *core, const struct claim *claim)
{
    Shard *shard = PB_NEW(core->arena, shard);
    shard->partition = core->self->name;
    shard->nodes = machine_fold(core->arena, core->machine, claim->occupant.nodes);
    shard->node_count = nodeset_count(claim->occupant.nodes);
    shard->claim = stamp_message(core->arena, claim->stamp);
    shard->incarnation = claim->incarnation;
    char *tag = record_native_tag(core->arena, claim->entry->id, claim->occupant.slot);
    PB_SET_WORDS(shard, queues, claim_queues(core->arena, claim));
    shard->largest_job =
        queues_largest_job(core->machine, PB_WORDS(shard, queues), claim->occupant.nodes);
    const Native *native = reconcile_native(core, claim->entry, tag);
    name_natives(core, claim, tag, native, shard);
    if (!claim->occupant.maintenance) {
        shard->price = machine_total(core->machine, claim->occupant.nodes).price;
        diagnose(core, claim, shard);
    }
    const char *differs =
        claim_is_committed(claim) ? reconcile_complaint(core, claim->entry, tag) : "";
    if (!differs[0] && native && names_is_extended(core, native))
        differs = arena_printf(core->arena, "extended by hand in the scheduler, until %s UTC",
                               moment_short(core->arena, native->end));
    if (!differs[0] && native && native->additions[0])
        differs =
            arena_printf(core->arena, "%s was added by hand in the scheduler", native->additions);
    if (differs[0])
        shard->trouble = arena_printf(core->arena, "%s%s%s", shard->trouble,
                                      shard->trouble[0] ? ", " : "", differs);
    return shard;
}

Trouble *claims_trouble(struct core *core, struct entry *entry, const Record *chosen)
{
    const struct peer *owner = peers_find(core, chosen->owner);
    Trouble *trouble = entry->undone.len && owner && owner->protocol >= PROTOCOL_WITH_QUEUES
                           ? drift_unrecorded(core, entry, chosen)
                           : NULL;
    trouble = trouble && trouble->n_undone ? trouble : NULL;
    for (const struct claim *claim = entry->claims; claim && core->scheduler.seen;
         claim = claim->next) {
        const Shard *recorded = shard_naming(core, chosen, claim);
        if (!recorded || claim->occupant.end <= core->now)
            continue;
        Shard *seen = claim_to_shard(core, claim);
        Shard renamed = *recorded;
        if (!shard_take_names(&renamed, seen) && text_equal(seen->trouble, recorded->trouble) &&
            text_equal(seen->impaired, recorded->impaired) &&
            text_equal(seen->nodes, recorded->nodes))
            continue;
        trouble = trouble ? trouble : PB_NEW(core->arena, trouble);
        SlotTrouble *item = PB_NEW(core->arena, slot_trouble);
        item->slot = claim->occupant.slot;
        item->shard = seen;
        PB_ADD(core->arena, trouble, slots, item);
    }
    if (trouble)
        trouble->known = chosen->stamp;
    return trouble;
}

static void cover_all_nodes(struct core *core, struct claim *claim)
{
    calendar_remove(core->calendar, &claim->occupant);
    nodeset_free(claim->occupant.nodes);
    claim->occupant.nodes = nodeset_keep(machine_present(core->machine));
    claim->applied = false;
    calendar_add(core->calendar, &claim->occupant);
    persist_entry(core, claim->entry, LAZY);
    reconcile_later(core, claim->entry);
    review_in_turn(core, claim->entry);
}

void claims_on_nodes_changed(struct core *core, const nodeset *changed)
{
    struct occupants obstacles =
        calendar_obstacles(core->arena, core->calendar, core->now, TIME_FOREVER);
    for (size_t i = 0; i < obstacles.count; i++) {
        struct claim *claim = claim_of(obstacles.items[i]);
        if (claim && claim->whole &&
            !roaring_bitmap_equals(claim->occupant.nodes, machine_present(core->machine)))
            cover_all_nodes(core, claim);
    }
    review_on_nodes(core, changed);
}

StoredClaim *claims_to_stored(struct core *core, const struct claim *claim)
{
    StoredClaim *stored = PB_NEW(core->arena, stored_claim);
    stored->stamp = stamp_message(core->arena, claim->stamp);
    stored->slot = claim->occupant.slot;
    stored->nodes = machine_fold(core->arena, core->machine, claim->occupant.nodes);
    stored->start = claim->occupant.start;
    stored->end = claim->occupant.end;
    stored->committed = claim_is_committed(claim);
    stored->whole = claim->whole;
    stored->accounts = text_or_empty(claim->occupant.accounts);
    stored->since = claim->since;
    stored->adopts = text_or_empty(claim->adopts);
    stored->queues = text_or_empty(claim->queues);
    stored->incarnation = claim->incarnation;
    stored->job = claim->job ? claim->job : "";
    return stored;
}

bool claims_load(struct core *core, struct entry *entry, const StoredClaim *stored)
{
    if (stored->start >= stored->end)
        return false;
    Want *want = PB_NEW(core->arena, want);
    want->slot = stored->slot;
    want->start = stored->start;
    want->end = stored->end;
    want->whole = stored->whole;
    want->job = stored->job;
    want->adopts = stored->adopts;
    PB_SET_WORDS(want, queues, text_split(core->arena, stored->queues, ","));
    /* Store format 1 has the accounts only in the record. */
    const Record *record = stored->committed && !stored->since ? entry_record(core, entry) : NULL;
    want->accounts = record ? text_join(core->arena, record->spec->access->accounts,
                                        record->spec->access->n_accounts, ",")
                            : stored->accounts;
    struct claim *claim = claims_add(core, entry, stamp_from(stored->stamp), want,
                                     machine_enrol(core->arena, core->machine, stored->nodes));
    claim->incarnation = stored->incarnation;
    claim->applied = stored->committed;
    claim->since = stored->since ? stored->since : record ? 1 : 0;
    if (stored->committed) {
        claim->occupant.use = USE_COMMITTED;
        core->held_count--;
    }
    return true;
}
