#include "partition/holds.h"

#include "partition/admission.h"
#include "partition/adoption.h"
#include "partition/bookers.h"
#include "partition/claims.h"
#include "partition/guard.h"
#include "partition/impacts.h"
#include "partition/inventory.h"
#include "partition/names.h"
#include "partition/native_state.h"
#include "partition/offers.h"
#include "partition/polling.h"
#include "partition/reconcile.h"
#include "partition/shard_report.h"
#include "partition/state.h"
#include "paxos/register.h"
#include "plan/shape.h"
#include "plan/spec.h"
#include "runtime/deferred.h"
#include "runtime/outbox.h"
#include "runtime/persist.h"
#include "runtime/tombstones.h"

static void answer(struct core *core, const struct peer *to, const Message *question, Held *held)
{
    Message *message = message_answer(core, question, MESSAGE__BODY_HELD);
    message->held = held;
    outbox_send(core, to, message);
}

static Held *refusal(struct core *core, Held__Verdict verdict, const char *why)
{
    Held *held = PB_NEW(core->arena, held);
    held->verdict = verdict;
    held->why = pb_text(why);
    return held;
}

/* The nodes for one want, and the queues through which jobs reach them. */
struct pick {
    Want want;
    nodeset *nodes;
    struct words queues;
};

static const Access *access_to_check(struct core *core, const Hold *hold)
{
    return hold->access_optional ? PB_NEW(core->arena, access) : hold->access;
}

static const Admission *admission_of(struct core *core, const Hold *hold)
{
    return admission_find(core, access_to_check(core, hold), hold->booker);
}

/* Returns NULL if the want cannot be met. */
static nodeset *pick_nodes(struct core *core, const struct view *view, const Want *want,
                           const struct vacancy *vacancy)
{
    if (want->whole)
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

/* Returns one pick for each want, or NULL if any cannot be met. */
static struct pick *pick_all(struct core *core, const char *id, const Hold *hold)
{
    struct arena *arena = core->arena;
    struct pick *picks = ARENA_ARRAY(arena, struct pick, hold->n_wants);
    struct view view = offers_view(core, id, hold->kind, hold->seniority, admission_of(core, hold));
    struct applicant applicant = {id, hold->caller, hold->booker, view.admission};
    for (size_t i = 0; i < hold->n_wants; i++) {
        Want *want = memcpy(&picks[i].want, hold->wants[i], sizeof *want);
        /* A peer of protocol 1 names the accounts only in the hold. */
        want->accounts = guard_accounts(
            &applicant, text_join(arena, hold->access->accounts, hold->access->n_accounts, ","));
        struct vacancy vacancy = offers_vacancy(core, &view, want);
        if (!(picks[i].nodes = pick_nodes(core, &view, want, &vacancy)))
            return NULL;
        picks[i].queues =
            queues_cover(arena, &vacancy.queues, picks[i].nodes,
                         want->adopts[0] ? adoption_queues(core, want) : PB_WORDS(want, queues));
    }
    return picks;
}

/* The offer to a peer of an older protocol ignored which queues the users may use. Asking again
 * would give the same offer, so such a peer is denied instead. */
static Held *refuse_nodes(struct core *core, const struct peer *from, const Hold *hold)
{
    const Admission *admission = admission_of(core, hold);
    return from->protocol < PROTOCOL_WITH_QUEUES && admission && admission->n_closed
               ? refusal(core, HELD__VERDICT__DENIED,
                         "too few nodes are free in the queues that its users may use")
               : refusal(core, HELD__VERDICT__TAKEN, "");
}

/* Returns NULL if the scheduler accepts the users. */
static Held *refuse_access(struct core *core, const Hold *hold)
{
    const Admission *admission = admission_of(core, hold);
    if (!admission || !admission->refusal[0])
        return NULL;
    return refusal(core, admission->failed ? HELD__VERDICT__DENIED : HELD__VERDICT__NEVER,
                   admission->refusal);
}

static Held *forbid(struct core *core, char *code, const char *why)
{
    Held *held = refusal(core, HELD__VERDICT__NEVER, why);
    held->code = code;
    return held;
}

/* Returns NULL if the partition's rules allow the hold. */
static Held *refuse_applicant(struct core *core, const char *id, const Hold *hold)
{
    struct applicant applicant = {id, hold->caller, hold->booker, admission_of(core, hold)};
    const char *why = guard_refusal(core, &applicant, hold->wants, hold->n_wants, true);
    return why ? forbid(core, "not_allowed", why) : NULL;
}

/* Returns the name for the reservation's natives, or NULL if they are named by their tags. */
static const char *name_for(struct core *core, const char *id, const Hold *hold)
{
    return names_choose(core, id, hold->name, hold->exact_name, hold->wants[0]->slot > 0);
}

/* Refuses the hold if its name is still contended, or if the natives must have that name and
 * cannot. Otherwise returns NULL. */
static Held *refuse_name(struct core *core, const char *id, const Hold *hold)
{
    const Want *want = hold->wants[0];
    if (!hold->dry_run && names_is_undecided(core, id, hold->name))
        return refusal(core, HELD__VERDICT__TAKEN, "");
    const char *why = hold->exact_name && hold->name[0] && !core->config->calendar_only &&
                              !core->config->capabilities.chooses_names && !want->adopts[0] &&
                              !text_equal(want->native, hold->name)
                          ? names_refusal(core, id, hold->name)
                          : NULL;
    return why ? refusal(core, HELD__VERDICT__NEVER, why) : NULL;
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

static Held *dry_run(struct core *core, const struct peer *from, const char *id, const Hold *hold)
{
    const struct pick *picks = pick_all(core, id, hold);
    if (!picks)
        return refuse_nodes(core, from, hold);
    const struct entry *entry = entry_find(core, id);
    const char *name = entry && entry->partition->claims ? entry->partition->native_name
                                                         : name_for(core, id, hold);
    Held *held = PB_NEW(core->arena, held);
    for (size_t i = 0; i < hold->n_wants; i++) {
        const Want *want = hold->wants[i];
        const nodeset *nodes = picks[i].nodes;
        Shard *shard = PB_NEW(core->arena, shard);
        shard->nodes = machine_fold(core->arena, core->partition->machine, nodes);
        shard->node_count = nodeset_count(nodes);
        shard->price = hold->kind == KIND__MAINTENANCE
                           ? 0
                           : machine_total(core->partition->machine, nodes).price;
        if (want->adopts[0] || core->config->capabilities.chooses_names)
            shard->native = want->adopts;
        else if (name || id[0])
            shard->native = name ? pb_text(name) : record_native_tag(core->arena, id, want->slot);
        PB_SET_WORDS(shard, queues, picks[i].queues);
        shard->largest_job = queues_largest_job(core->partition->machine, picks[i].queues, nodes);
        PB_ADD(core->arena, held, shards, shard);
        if (hold->kind == KIND__MAINTENANCE)
            impacts_find(core, want->start, want->end, nodes, held);
    }
    return held;
}

/* A job inside a reservation ends with it, so a longer one stays outside. */
static char *jobs_to_attach(struct core *core, const Want *want)
{
    struct words asked = text_split(core->arena, want->job, ","), ids = {0};
    for (size_t i = 0; i < asked.count; i++) {
        const Job *job = inventory_find_job(core, asked.items[i]);
        if (job && job->end <= want->end && want->start <= core->clock->now + 1)
            words_add(core->arena, &ids, job->id);
    }
    return text_join(core->arena, ids.items, ids.count, ",");
}

/* Returns the refusal, or NULL if the claims were made. */
static Held *make_claims(struct core *core, const struct peer *from, const char *id,
                         const Hold *hold)
{
    struct entry *entry = entry_find(core, id);
    bool is_new = !entry || !entry->partition->has_natives;
    bool holds_again = is_new && core->identity->replaces_lost && hold->stamp->round > 0;
    /* TAKEN makes a new reservation try again under another id. */
    if (is_new && !holds_again && inventory_has_lookalike(core, id))
        return refusal(core, hold->stamp->round ? HELD__VERDICT__DENIED : HELD__VERDICT__TAKEN,
                       "someone else's reservation has the same name");
    PB_EACH (Want, want, hold, wants) {
        const char *why = want->adopts[0] ? adoption_check(core, want) : NULL;
        if (why)
            return refusal(core, HELD__VERDICT__NEVER, why);
    }
    struct pick *picks = pick_all(core, id, hold);
    if (!picks)
        return refuse_nodes(core, from, hold);
    entry = entry_get(core, id);
    entry->partition->kind = hold->kind;
    if (!entry->partition->claims && !entry->partition->native_state)
        text_keep(&entry->partition->native_name, name_for(core, id, hold));
    entry->partition->lists_names |= is_new && !holds_again;
    for (size_t i = 0; i < hold->n_wants; i++) {
        Want *want = &picks[i].want;
        want->job = want->adopts[0] ? "" : jobs_to_attach(core, want);
        PB_SET_WORDS(want, queues, picks[i].queues);
        claims_add(core, entry, stamp_from(hold->stamp), want, picks[i].nodes);
    }
    bookers_index(core, entry, hold->booker[0] ? hold->booker : NULL);
    offers_withdraw(core, hold->seniority);
    register_note_juries(core, entry, JURIES_OF(hold), stamp_from(hold->stamp));
    reconcile_track(core, entry);
    if (holds_again)
        recall_name(core, entry, hold->wants[0]);
    persist_entry(core, entry, URGENT);
    return NULL;
}

static struct claim *first_claim(struct entry *entry, struct stamp stamp)
{
    struct claim *claim = entry ? entry->partition->claims : NULL;
    while (claim && !stamp_equal(claim->stamp, stamp))
        claim = claim->next;
    return claim;
}

/* Returns the answer to the hold, or NULL while the scheduler has not decided. */
static Held *report(struct core *core, struct entry *entry, const Hold *hold)
{
    struct stamp stamp = stamp_from(hold->stamp);
    const struct claim *first = first_claim(entry, stamp);
    for (const struct claim *claim = first; claim && stamp_equal(claim->stamp, stamp);
         claim = claim->next)
        if (claim->verdict != HELD__VERDICT__YES)
            return refusal(core, (Held__Verdict)claim->verdict,
                           native_state_last_refusal(core, entry));
    if (!reconcile_has_held(core, entry, hold->access)) {
        const char *trouble = polling_trouble(core);
        return trouble[0] ? refusal(core, HELD__VERDICT__DENIED, trouble) : NULL;
    }
    Held *held = PB_NEW(core->arena, held);
    held->calendar_only = core->config->calendar_only;
    for (const struct claim *claim = first; claim && stamp_equal(claim->stamp, stamp);
         claim = claim->next) {
        const struct occupant *occupant = &claim->occupant;
        PB_ADD(core->arena, held, shards, shard_report_of(core, claim));
        if (occupant->maintenance)
            impacts_find(core, occupant->start, occupant->end, occupant->nodes, held);
    }
    return held;
}

static bool is_valid(const struct peer *from, const Message *message)
{
    const Hold *hold = message->hold;
    struct error error;
    if (!offers_wants_are_valid(hold->wants, hold->n_wants) ||
        !spec_check_access(hold->access, &error))
        return false;
    return hold->dry_run ||
           (id_parse(message->id, NULL) && message->id[0] == kind_letter(hold->kind) &&
            text_equal(hold->stamp->peer, from->name) && hold->stamp->version &&
            juries_are_valid(JURIES_OF(hold)));
}

void holds_on_hold(struct core *core, const struct peer *from, const Message *message)
{
    const Hold *hold = message->hold;
    if (!is_valid(from, message))
        return;
    struct entry *entry = entry_find(core, message->id);
    struct stamp stamp = stamp_from(hold->stamp);
    if (!hold->dry_run && (tombstones_have(core, message->id) ||
                           !stamp_before(register_chosen_stamp(entry), stamp))) {
        path_note(core, PATH_HOLD_TOO_OLD);
        answer(core, from, message, refusal(core, HELD__VERDICT__TAKEN, ""));
        return;
    }
    Held *held = NULL;
    if (hold->dry_run || !first_claim(entry, stamp)) {
        if (!core->partition->scheduler.seen) {
            held = refusal(core, HELD__VERDICT__TAKEN, "");
        } else if (admission_defer(core, from, message, access_to_check(core, hold), hold->booker,
                                   0, holds_on_hold)) {
            return;
        } else if (!(held = refuse_applicant(core, message->id, hold)) &&
                   !(held = refuse_access(core, hold)) &&
                   !(held = refuse_name(core, message->id, hold))) {
            const char *objection;
            if (guard_awaits_hook(core, from, message, holds_on_hold, &objection))
                return;
            held = objection
                       ? forbid(core, "not_admitted", objection)
                       : (hold->dry_run ? dry_run : make_claims)(core, from, message->id, hold);
        }
    }
    if (!held) {
        entry = entry_get(core, message->id);
        /* The proposer repeats the hold while it is alive, so there is no need to ask the jury
         * yet. */
        register_ask_later(core, entry);
        held = report(core, entry, hold);
    }
    if (held)
        answer(core, from, message, held);
    else
        deferred_add(core, &entry->partition->deferred, from, message, 0, holds_on_hold);
}

static void answer_applied(struct core *core, const struct peer *to, const Message *question,
                           struct entry *entry)
{
    const Record *record = entry ? register_chosen(core, entry) : NULL;
    Message *message = message_answer(core, question, MESSAGE__BODY_APPLIED);
    message->applied =
        record && !core->config->calendar_only ? shard_report_trouble(core, entry, record) : NULL;
    message->applied = message->applied ? message->applied : PB_NEW(core->arena, trouble);
    outbox_send(core, to, message);
}

void holds_on_await(struct core *core, const struct peer *from, const Message *message)
{
    struct entry *entry = entry_find(core, message->id);
    bool involved = entry && (entry->partition->claims || register_chosen_bytes(entry).len ||
                              entry->partition->is_final);
    if (involved && !polling_trouble(core)[0] &&
        (native_state_is_busy(entry) ||
         (!entry->partition->is_final &&
          stamp_before(register_chosen_stamp(entry), stamp_from(message->await)))))
        deferred_add(core, &entry->partition->deferred, from, message, 0, holds_on_await);
    else
        answer_applied(core, from, message, entry);
}
