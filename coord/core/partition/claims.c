#include "partition/claims.h"

#include <stdlib.h>

#include "partition/adoption.h"
#include "partition/freed.h"
#include "partition/native_state.h"
#include "partition/spending.h"
#include "partition/usage.h"
#include "paxos/register.h"
#include "plan/vacancy.h"
#include "runtime/peers.h"
#include "runtime/persist.h"
#include "runtime/review.h"

struct claim *claims_add(struct core *core, struct entry *entry, struct stamp stamp,
                         const Want *want, const nodeset *nodes)
{
    const struct amount *amount = amount_read(core->arena, want->filter->amount);
    struct claim *claim = must_alloc(sizeof *claim);
    claim->occupant =
        (struct occupant){.start = want->start,
                          .end = want->end,
                          .nodes = nodeset_keep(nodes),
                          .holder = entry->id,
                          .label = entry->id,
                          .accounts = want->accounts[0] ? must_strdup(want->accounts) : NULL,
                          .use = USE_HELD,
                          .maintenance = entry->partition->kind == KIND__MAINTENANCE,
                          .is_urgent = want_is_urgent(want),
                          .slot = want->slot,
                          .amount = amount ? must_memdup(amount, sizeof *amount) : NULL,
                          .licenses = want->licenses[0] ? must_strdup(want->licenses) : NULL};
    entry->partition->has_had_resources |= want->licenses[0] || amount;
    claim->entry = entry;
    claim->stamp = stamp;
    claim->incarnation = core->identity->incarnation;
    claim->whole = want->whole && !fit_is_selective(want->filter);
    text_keep(&claim->adopts, want->adopts);
    text_keep(&claim->queues, text_join(core->arena, want->queues, want->n_queues, ","));
    claim->job = want->job[0] ? must_strdup(want->job) : NULL;
    struct claim *last = entry->partition->last_added;
    struct claim **place =
        last && !stamp_before(stamp, last->stamp) ? &last->next : &entry->partition->claims;
    while (*place && !stamp_before(stamp, (*place)->stamp))
        place = &(*place)->next;
    claim->next = *place;
    *place = entry->partition->last_added = claim;
    calendar_add(core->partition->calendar, &claim->occupant);
    core->partition->claim_count++;
    core->partition->held_count++;
    return claim;
}

static void review_on_nodes(struct core *core, const nodeset *nodes)
{
    struct occupants affected = calendar_on_nodes(core->arena, core->partition->calendar, nodes);
    for (size_t i = 0; i < affected.count; i++)
        if (affected.items[i]->use == USE_COMMITTED)
            review_in_background(core, claim_of(affected.items[i])->entry);
}

void claims_review_licensed(struct core *core, int64_t start, int64_t end)
{
    struct occupants licensed =
        end == TIME_FOREVER ? calendar_with_licenses(core->arena, core->partition->calendar)
                            : calendar_during(core->arena, core->partition->calendar, start, end);
    for (size_t i = 0; i < licensed.count; i++)
        if (licensed.items[i]->use == USE_COMMITTED && licensed.items[i]->licenses)
            review_in_background(core, claim_of(licensed.items[i])->entry);
}

static void review_short_of_licenses(struct core *core)
{
    struct occupants licensed = calendar_with_licenses(core->arena, core->partition->calendar);
    for (size_t i = 0; i < licensed.count; i++)
        if (licensed.items[i]->use == USE_COMMITTED &&
            !claim_of(licensed.items[i])->has_its_licenses)
            review_in_background(core, claim_of(licensed.items[i])->entry);
}

static void review_on_same_nodes(struct core *core, const struct occupant *obstacle)
{
    /* Later claims may have relied on this maintenance to bring broken nodes back. */
    if (obstacle->maintenance && obstacle->start <= core->clock->now)
        review_on_nodes(core, obstacle->nodes);
    /* For a few nodes the index by node is faster. For many, the index by time is. */
    struct occupants around =
        nodeset_count(obstacle->nodes) <= 64
            ? calendar_on_nodes(core->arena, core->partition->calendar, obstacle->nodes)
            : calendar_during(core->arena, core->partition->calendar, obstacle->start,
                              obstacle->end);
    for (size_t i = 0; i < around.count; i++) {
        const struct occupant *other = around.items[i];
        if (other->use == USE_COMMITTED && !other->maintenance && other->start < obstacle->end &&
            other->end > obstacle->start && roaring_bitmap_intersect(other->nodes, obstacle->nodes))
            review_in_background(core, claim_of(other)->entry);
    }
}

void claims_review_under(struct core *core, const struct occupant *obstacle)
{
    if (obstacle->licenses && !obstacle->job)
        claims_review_licensed(core, obstacle->start, obstacle->end);
    review_on_same_nodes(core, obstacle);
}

static void commit(struct core *core, struct claim *claim)
{
    if (claim_is_committed(claim))
        return;
    claim->occupant.use = USE_COMMITTED;
    claim->verdict = HELD__VERDICT__YES;
    claim->since = core->clock->now;
    if (claim->adopts) {
        adoption_begin(core, claim->entry, claim->adopts);
        if (!core->config->capabilities.chooses_names)
            text_keep(&claim->entry->partition->native_name, claim->adopts);
        text_keep(&claim->adopts, NULL);
        path_note(core, PATH_ADOPTED);
        native_state_poll_first(core, claim->entry);
    }
    core->partition->hooks->on_change(core);
    core->partition->held_count--;
    if (claim->occupant.maintenance || claim->occupant.is_urgent)
        claims_review_under(core, &claim->occupant);
}

static void drop(struct core *core, struct claim **place, int64_t ended_at)
{
    struct claim *claim = *place;
    *place = claim->next;
    claim->entry->partition->last_added = NULL;
    usage_charge(core, claim, ended_at);
    core->partition->hooks->on_change(core);
    spending_remove_claim(core, claim);
    calendar_remove(core->partition->calendar, &claim->occupant);
    core->partition->claim_count--;
    core->partition->held_count -= !claim_is_committed(claim);
    /* A claim that shares a node or a licence with it may have had too little. */
    const struct occupant *own = &claim->occupant;
    if ((own->maintenance || own->is_urgent || own->amount) && claim_is_committed(claim))
        review_on_same_nodes(core, own);
    if (own->licenses && claim_is_committed(claim))
        review_short_of_licenses(core);
    freed_note(core, &claim->occupant);
    nodeset_free(claim->occupant.nodes);
    free(claim->occupant.accounts);
    free(claim->occupant.amount);
    free(claim->occupant.licenses);
    free(claim->adopts);
    free(claim->queues);
    free(claim->job);
    free(claim);
}

const struct occupant *claims_find_committed(struct core *core, const char *id, uint32_t slot)
{
    const struct entry *entry = entry_find(core, id);
    for (const struct claim *claim = entry ? entry->partition->claims : NULL; claim;
         claim = claim->next)
        if (claim->occupant.slot == slot && claim_is_committed(claim))
            return &claim->occupant;
    return NULL;
}

const Shard *claims_find_shard(struct core *core, const Record *record, const struct claim *claim)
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
    for (struct claim **place = &entry->partition->claims; *place;) {
        struct claim *claim = *place;
        /* A record that was written before the claim says nothing about it. */
        bool can_judge = !stamp_before(stamp_from(chosen->stamp), claim->stamp);
        if (claims_find_shard(core, chosen, claim)) {
            commit(core, claim);
        } else if (can_judge) {
            const Slot *slot = record_slot(chosen, claim->occupant.slot);
            drop(core, place, slot && slot->ended ? slot->end : 0);
            continue;
        }
        place = &claim->next;
    }
}

void claims_drop_all(struct core *core, struct entry *entry)
{
    while (entry->partition->claims)
        drop(core, &entry->partition->claims, 0);
}

static void cover_all_nodes(struct core *core, struct claim *claim)
{
    calendar_remove(core->partition->calendar, &claim->occupant);
    nodeset_free(claim->occupant.nodes);
    claim->occupant.nodes = nodeset_keep(machine_present(core->partition->machine));
    claim->applied = false;
    calendar_add(core->partition->calendar, &claim->occupant);
    persist_entry(core, claim->entry, LAZY);
    native_state_compare_later(core, claim->entry);
    review_in_background(core, claim->entry);
}

void claims_on_nodes_changed(struct core *core, const nodeset *changed)
{
    struct occupants obstacles =
        calendar_obstacles(core->arena, core->partition->calendar, core->clock->now, TIME_FOREVER);
    for (size_t i = 0; i < obstacles.count; i++) {
        struct claim *claim = claim_of(obstacles.items[i]);
        if (claim && claim->whole &&
            !roaring_bitmap_equals(claim->occupant.nodes,
                                   machine_present(core->partition->machine)))
            cover_all_nodes(core, claim);
    }
    review_on_nodes(core, changed);
}

StoredClaim *claims_to_stored(struct core *core, const struct claim *claim)
{
    StoredClaim *stored = PB_NEW(core->arena, stored_claim);
    stored->stamp = stamp_message(core->arena, claim->stamp);
    stored->slot = claim->occupant.slot;
    stored->nodes = machine_fold(core->arena, core->partition->machine, claim->occupant.nodes);
    stored->start = claim->occupant.start;
    stored->end = claim->occupant.end;
    stored->committed = claim_is_committed(claim);
    stored->whole = claim->whole;
    stored->amount = amount_write(core->arena, claim->occupant.amount);
    stored->licenses = text_or_empty(claim->occupant.licenses);
    stored->has_had_resources = claim->entry->partition->has_had_resources;
    stored->is_urgent = claim->occupant.is_urgent;
    stored->payers = spending_payers(core, claim);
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
    want->filter->amount = stored->amount;
    want->licenses = stored->licenses;
    want->over_jobs = stored->is_urgent;
    entry->partition->has_had_resources |= stored->has_had_resources;
    want->job = stored->job;
    want->adopts = stored->adopts;
    PB_SET_WORDS(want, queues, text_split(core->arena, stored->queues, ","));
    /* Store format 1 has the accounts only in the record. */
    const Record *record =
        stored->committed && !stored->since ? register_chosen(core, entry) : NULL;
    want->accounts = record ? text_join(core->arena, record->spec->access->accounts,
                                        record->spec->access->n_accounts, ",")
                            : stored->accounts;
    struct claim *claim =
        claims_add(core, entry, stamp_from(stored->stamp), want,
                   machine_enrol(core->arena, core->partition->machine, stored->nodes));
    claim->incarnation = stored->incarnation;
    spending_add_claim(core, claim, stored->payers);
    claim->applied = stored->committed;
    claim->since = stored->since ? stored->since : record ? 1 : 0;
    if (stored->committed) {
        claim->occupant.use = USE_COMMITTED;
        core->partition->held_count--;
    }
    return true;
}

bool claims_may_be_lost(const struct core *core, const struct entry *entry)
{
    if (!core->identity->replaces_lost)
        return false;
    for (const struct claim *claim = entry ? entry->partition->claims : NULL; claim;
         claim = claim->next)
        if (claim->incarnation == core->identity->incarnation)
            return false;
    return true;
}
