#include "partition/hold_nodes.h"

#include "partition/adoption.h"
#include "partition/bookers.h"
#include "partition/claims.h"
#include "partition/guard.h"
#include "partition/hold_refusal.h"
#include "partition/hold_share.h"
#include "partition/impacts.h"
#include "partition/inventory.h"
#include "partition/names.h"
#include "partition/native_state.h"
#include "partition/offers.h"
#include "partition/reconcile.h"
#include "partition/shard_report.h"
#include "partition/spending.h"
#include "partition/state.h"
#include "paxos/register.h"
#include "plan/budget.h"
#include "plan/counts.h"
#include "plan/shape.h"
#include "runtime/identity.h"
#include "runtime/persist.h"

/* The nodes for one want, and the queues through which jobs reach them. */
struct pick {
    Want want;
    nodeset *nodes;
    char *list;
    struct words queues;
};

struct picks {
    struct pick *items;
    size_t count;
};

/* Returns NULL if the want cannot be met. */
static nodeset *pick_nodes(struct core *core, const struct view *view, const Want *want,
                           const struct vacancy *vacancy)
{
    if (want->licenses[0] &&
        !counts_cover(core->arena, offers_licenses(core, view, want).free, want->licenses))
        return NULL;
    if (want->whole || want_has_no_nodes(want))
        return vacancy->free;
    if (want_is_named(want))
        return nodeset_count(vacancy->free) == want->count ? vacancy->free : NULL;
    uint32_t kept_nodes =
        nodeset_count(machine_parse(core->arena, core->partition->machine, want->keep));
    if (!want->count ||
        (want->keep_all && nodeset_count(vacancy->keepable) < MIN(kept_nodes, want->count)))
        return NULL;
    return shape_pick(core->arena, view, want, vacancy);
}

/* A job ends with its reservation, even on a node that has left it. So a later end lets such a job
 * run on, and must not do so into another reservation. */
static Held *refuse_overrun(struct core *core, const struct view *view, const Want *want,
                            const nodeset *nodes)
{
    const nodeset *overlong = core->partition->scheduler.overlong;
    if (!want->keep[0] || !view->has_jobs || !overlong)
        return NULL;
    nodeset *left =
        nodeset_minus(core->arena, view_busy_nodes(core->arena, view, want->slot), nodes);
    roaring_bitmap_and_inplace(left, overlong);
    const struct occupant *own = claims_find_committed(core, view->id, want->slot);
    struct occupants later = own && own->end < want->end && !nodeset_is_empty(left)
                                 ? calendar_during(core->arena, view->calendar, own->end, want->end)
                                 : (struct occupants){0};
    for (size_t i = 0; i < later.count; i++) {
        const struct occupant *other = later.items[i];
        if (!other->job && !view_owns(view, other) && roaring_bitmap_intersect(other->nodes, left))
            return hold_prohibition(
                core, "has_jobs",
                arena_printf(
                    core->arena, "its jobs on %s would run on into %s; wait for them, or end them",
                    text_shorten(core->arena,
                                 machine_fold(core->arena, view->machine,
                                              nodeset_and(core->arena, other->nodes, left)),
                                 80),
                    occupant_label(other, view->hides_others)));
    }
    return NULL;
}

/* Returns none if any want of the slice cannot be met, and may then set the refusal. */
static struct picks pick_slice(struct core *core, struct slices *slices, Held **refusal)
{
    struct arena *arena = core->arena;
    const char *id = slices->question->id;
    const Hold *hold = slices->question->hold;
    struct picks picks = {0};
    struct view view = offers_view(core, id, hold->kind, hold->seniority, slices->admission);
    struct applicant applicant = APPLICANT_OF(id, hold, view.admission);
    guard_limit_view(core, &applicant, &view);
    /* A peer of protocol 1 names the accounts only in the hold. */
    char *accounts = guard_accounts(
        &applicant, text_join(arena, hold->access->accounts, hold->access->n_accounts, ","));
    for (size_t i = slices->done; slices_has_room(core, slices->done, i, hold->n_wants); i++) {
        struct pick pick = {*hold->wants[i]};
        Want *want = &pick.want;
        want->accounts = accounts;
        struct vacancy vacancy = offers_vacancy(core, &view, want);
        if (!(pick.nodes = pick_nodes(core, &view, want, &vacancy)) ||
            (*refusal = hold_share_settle(core, &view, want, pick.nodes)) ||
            (*refusal = refuse_overrun(core, &view, want, pick.nodes)))
            return (struct picks){0};
        pick.queues =
            queues_cover(arena, &vacancy.queues, pick.nodes,
                         want->adopts[0] ? adoption_queues(core, want) : PB_WORDS(want, queues));
        pick.list = machine_fold(arena, core->partition->machine, pick.nodes);
        slices->list_bytes += strlen(pick.list);
        ARENA_PUSH(arena, picks.items, picks.count, pick);
    }
    return picks;
}

/* The offer to a peer of an older protocol ignored which queues the users may use. Asking again
 * would give the same offer, so such a peer is denied instead. */
static Held *refuse_nodes(struct core *core, const struct slices *slices)
{
    return slices->from->protocol < PROTOCOL_WITH_QUEUES && slices->admission &&
                   slices->admission->n_closed
               ? hold_refusal(core, HELD__VERDICT__DENIED,
                              "too few nodes are free in the queues that its users may use")
               : hold_refusal(core, HELD__VERDICT__TAKEN, "");
}

/* Returns the name for the reservation's natives, or NULL if they are named by their tags. */
static const char *name_for(struct core *core, const char *id, const Hold *hold)
{
    return names_choose(core, id, hold->name, hold->exact_name, hold->wants[0]->slot > 0);
}

/* After a lost disk only the record knows what the shard's native is called. */
static void recall_name(struct core *core, struct entry *entry, const Want *want)
{
    Native *native = PB_NEW(core->arena, native);
    native->name = want->native;
    native->tag = record_native_tag(core->arena, entry->id, want->slot);
    if (core->config->calendar_only)
        return;
    if (!core->config->capabilities.chooses_names && want->native[0] &&
        !text_equal(native->name, native->tag)) {
        text_keep(&entry->partition->native_name, want->native);
        names_recall(core, entry, native);
    }
    native_state_poll_first(core, entry);
}

static void describe(struct core *core, struct slices *slices, struct picks picks)
{
    const char *id = slices->question->id;
    const Hold *hold = slices->question->hold;
    const struct machine *machine = core->partition->machine;
    const struct entry *entry = entry_find(core, id);
    const char *name = entry && entry->partition->claims ? entry->partition->native_name
                                                         : name_for(core, id, hold);
    Held *held = slices->answer->held;
    for (const struct pick *pick = picks.items; pick < picks.items + picks.count; pick++) {
        const Want *want = &pick->want;
        Shard *shard = PB_NEW(core->arena, shard);
        shard->nodes = pick->list;
        shard->node_count = nodeset_count(pick->nodes);
        shard_report_resources(core, amount_read(core->arena, want->filter->amount), pick->nodes,
                               shard);
        shard->licenses = want->licenses;
        shard->price =
            hold->kind == KIND__MAINTENANCE ? 0 : machine_total(machine, pick->nodes).price;
        if (want->adopts[0] || core->config->capabilities.chooses_names)
            shard->native = want->adopts;
        else if (name || id[0])
            shard->native = name ? pb_text(name) : record_native_tag(core->arena, id, want->slot);
        PB_SET_WORDS(shard, queues, pick->queues);
        shard->largest_job = queues_largest_job(machine, pick->queues, pick->nodes);
        struct occupant over = {want->start,
                                want->end,
                                pick->nodes,
                                id,
                                .maintenance = hold->kind == KIND__MAINTENANCE,
                                .is_urgent = want_is_urgent(want),
                                .slot = want->slot};
        if (!over.maintenance)
            core->partition->hooks->describe_cloud(core, &over, shard);
        PB_ADD(slices->arena, held, shards, slices_keep(core, slices, shard));
        impacts_find(core, slices->arena, &over, hold->eviction, held);
    }
}

/* A job inside a reservation ends with it, so a longer one stays outside. */
static char *jobs_to_attach(struct core *core, const Want *want)
{
    struct words asked = text_split(core->arena, want->job, ","), ids = {0};
    for (size_t i = 0; i < asked.count; i++) {
        const Job *job = inventory_find_job(core, asked.items[i]);
        if (job && job->end <= want->end && want->start <= core->clock->host + 1)
            words_add(core->arena, &ids, job->id);
    }
    return text_join(core->arena, ids.items, ids.count, ",");
}

static bool is_new_here(const struct entry *entry)
{
    return !entry || !entry->partition->has_natives;
}

static bool holds_again(struct core *core, const struct entry *entry, const Hold *hold)
{
    return is_new_here(entry) && core->identity->replaces_lost && hold->stamp->round > 0;
}

static Held *refuse_natives(struct core *core, const char *id, const Hold *hold)
{
    const struct entry *entry = entry_find(core, id);
    /* TAKEN makes a new reservation try again under another id. */
    if (is_new_here(entry) && !holds_again(core, entry, hold) && inventory_has_lookalike(core, id))
        return hold_refusal(core, hold->stamp->round ? HELD__VERDICT__DENIED : HELD__VERDICT__TAKEN,
                            "someone else's reservation has the same name");
    PB_EACH (Want, want, hold, wants) {
        const char *why = want->adopts[0] ? adoption_check(core, want) : NULL;
        if (why)
            return hold_refusal(core, HELD__VERDICT__NEVER, why);
    }
    return NULL;
}

static void claim(struct core *core, const char *id, const Hold *hold, struct picks picks)
{
    struct entry *entry = entry_get(core, id);
    bool is_again = holds_again(core, entry, hold);
    bool lacks_name = is_again || (hold->wants[0]->native[0] && claims_may_be_lost(core, entry));
    bool is_self_service = hold->booker[0] && !hold->is_granted;
    entry->partition->kind = hold->kind;
    if (!entry->partition->claims && !entry->partition->native_state)
        text_keep(&entry->partition->native_name, name_for(core, id, hold));
    entry->partition->lists_names =
        !lacks_name && (entry->partition->lists_names || is_new_here(entry));
    for (struct pick *pick = picks.items; pick < picks.items + picks.count; pick++) {
        Want *want = &pick->want;
        want->job = want->adopts[0] ? "" : jobs_to_attach(core, want);
        PB_SET_WORDS(want, queues, pick->queues);
        struct claim *added = claims_add(core, entry, stamp_from(hold->stamp), want, pick->nodes);
        struct words payers = is_self_service
                                  ? budget_payers(core->arena, want->accounts, hold->booker)
                                  : (struct words){0};
        spending_add_claim(core, added, text_join(core->arena, payers.items, payers.count, ","));
    }
    bookers_index(core, entry, is_self_service ? hold->booker : NULL);
    register_note_juries(core, entry, JURIES_OF(hold), stamp_from(hold->stamp));
    register_ask_later(core, entry);
    reconcile_track(core, entry);
    if (hold->wants[0]->keep[0] || (want_has_no_nodes(hold->wants[0]) && hold->wants[0]->keep_all))
        identity_note_claim_returned(core);
    if (lacks_name)
        recall_name(core, entry, hold->wants[0]);
}

Held *hold_nodes(struct core *core, struct slices *slices)
{
    const char *id = slices->question->id;
    const Hold *hold = slices->question->hold;
    Held *refusal = hold->dry_run || slices->done ? NULL : refuse_natives(core, id, hold);
    struct picks picks = refusal ? (struct picks){0} : pick_slice(core, slices, &refusal);
    if (!picks.count)
        return refusal ? refusal : refuse_nodes(core, slices);
    if (slices->list_bytes > RECORD_BYTES_MAX)
        return hold_prohibition(
            core, "too_large",
            "its nodes' names are too many to list for so many occurrences; book fewer at once");
    slices->done += picks.count;
    if (hold->dry_run) {
        describe(core, slices, picks);
        return NULL;
    }
    claim(core, id, hold, picks);
    bool is_last = slices->done == hold->n_wants;
    if (is_last)
        offers_withdraw(core, hold->seniority);
    /* Claims reach the disk in the order in which they were admitted. */
    persist_entry(core, entry_get(core, id), is_last ? URGENT : LAZY);
    return NULL;
}
