#include "partition/guard.h"

#include "base/hash.h"
#include "partition/bookers.h"
#include "partition/inventory.h"
#include "partition/self_service.h"
#include "partition/state.h"
#include "plan/amount.h"
#include "plan/counts.h"
#include "plan/vacancy.h"
#include "runtime/deferred.h"
#include "runtime/shell_call.h"

/* A booking that is placed again asks the same question, so the answer is cached. */
#define HOOK_ANSWER_KEPT_MS 30000

struct hook_question {
    struct task task;
    struct link link;
    uint64_t key;
    struct deferred *deferred;
    bool is_answered;
    const char *refusal;
};

/* The user whose limits apply; NULL if none does. A repair counts as its booker's, and what came in
 * at this peer has been checked against the same limits as a whole. */
static const char *limited_user(struct core *core, const struct applicant *applicant)
{
    const Caller *caller = applicant->caller;
    if (!caller->user[0])
        return applicant->booker[0] && !applicant->is_granted ? applicant->booker : NULL;
    return caller->is_operator || text_equal(caller->peer, core->self->name) ? NULL : caller->user;
}

/* Returns the slot's committed claim, or with `or_held` any; NULL if there is none. */
static const struct claim *find_claim(const struct entry *entry, uint32_t slot, bool or_held)
{
    for (const struct claim *claim = entry ? entry->partition->claims : NULL; claim;
         claim = claim->next)
        if (claim->occupant.slot == slot && (or_held || claim_is_committed(claim)))
            return claim;
    return NULL;
}

static uint32_t count_nodes(struct core *core, const char *list)
{
    const struct machine *machine = core->partition->machine;
    return nodeset_count(nodeset_and(core->arena, machine_parse(core->arena, machine, list),
                                     machine_present(machine)));
}

/* A slot may keep what it already has here, even if that exceeds the limits. */
static char *check_limits(struct core *core, const struct applicant *applicant, const Want *want,
                          bool is_hold)
{
    const char *user = limited_user(core, applicant);
    if (!user)
        return NULL;
    const struct claim *had = find_claim(entry_find(core, applicant->id), want->slot, false);
    bool keeps_window = want->keep[0] && !applicant->caller->user[0];
    uint32_t nodes = is_hold ? want->count : count_nodes(core, want->hosts);
    char *why =
        nodes > count_nodes(core, want->keep) ? self_service_check_nodes(core, user, nodes) : NULL;
    if (!why && !keeps_window &&
        !(had && want->end - want->start <= had->occupant.end - had->occupant.start))
        why = self_service_check_length(core, user, want->end - want->start);
    if (!why && !keeps_window &&
        !(had && (want->start <= had->occupant.start || want->end <= had->occupant.end)))
        why = self_service_check_start(core, user, want->start);
    if (!why && is_hold && applicant->caller->user[0] &&
        !counts_cover(core->arena, had ? text_or_empty(had->occupant.licenses) : "",
                      want->licenses))
        why = self_service_check_licenses(core, user, want->licenses);
    bool adds =
        !had || nodes > nodeset_count(had->occupant.nodes) ||
        !amount_covers(had->occupant.amount, amount_read(core->arena, want->filter->amount)) ||
        (is_hold &&
         !counts_cover(core->arena, text_or_empty(had->occupant.licenses), want->licenses));
    if (!why && applicant->caller->user[0])
        why = self_service_check_notice(
            core, user, (struct span){want->start, want->end},
            adds ? (struct span){0} : (struct span){had->occupant.start, had->occupant.end});
    return why;
}

/* In PBS a job's owner can turn the job into a reservation. Any other reservation that a job is in
 * may be meant for more than that job, or may not be the user's to end. */
static bool is_made_from_job(struct core *core, const char *name, const char *user)
{
    PB_EACH (Native, native, inventory_foreign(core), natives) {
        if (!text_equal(native->name, name))
            continue;
        bool is_own = core->config->capabilities.chooses_names && !native->access->n_accounts &&
                      !native->maintenance;
        PB_EACH (char, admitted, native->access, users)
            is_own &= text_equal(admitted, user);
        return is_own;
    }
    return true; /* Adopting it will fail. */
}

static char *check_ownership(struct core *core, const struct applicant *applicant, const Want *want)
{
    const char *user = applicant->caller->user;
    struct words jobs = text_split(core->arena, want->job, ",");
    for (size_t i = 0; i < jobs.count; i++) {
        const Job *job = inventory_find_job(core, jobs.items[i]);
        if (job && !text_equal(job->user, user))
            return arena_printf(core->arena, "job %s belongs to %s; ask an operator", job->id,
                                peers_are_private(core) ? "another user" : job->user);
    }
    if (want->adopts[0] && !is_made_from_job(core, want->adopts, user))
        return arena_printf(core->arena, "only operators adopt a reservation such as %s",
                            want->adopts);
    return NULL;
}

/* An operator may have added an account, and that does not lock the user out of later changes. One
 * who approves a request cannot be expected to know who belongs to the account that it names. */
static char *check_accounts(struct core *core, const struct applicant *applicant, const Want *want)
{
    const Admission *admission = applicant->admission;
    if ((applicant->caller->is_operator && !applicant->approves) ||
        (!applicant->caller->user[0] && (want->keep[0] || applicant->is_granted)) || !admission ||
        !admission->n_foreign_accounts)
        return NULL;
    const struct claim *had = find_claim(entry_find(core, applicant->id), want->slot, false);
    struct words kept =
        text_split(core->arena, had ? text_or_empty(had->occupant.accounts) : "", ",");
    for (size_t i = 0; i < admission->n_foreign_accounts; i++)
        if (!words_have(kept.items, kept.count, admission->foreign_accounts[i]))
            return arena_printf(
                core->arena, "%s is not a member of the account %s; %s", applicant->booker,
                admission->foreign_accounts[i],
                applicant->approves
                    ? "approve it with other --accounts, and alter them afterwards if you mean it"
                    : "name one of your own, or ask an operator");
    return NULL;
}

/* Only windows that are new here count. An inquiry about a reservation that is here already also
 * lists windows that will stay elsewhere, so that is left to the hold. */
static char *check_active(struct core *core, const char *user, const struct entry *entry,
                          Want *const *wants, size_t count, bool is_hold)
{
    if (!is_hold && entry && entry->partition->claims)
        return NULL;
    size_t more = 0;
    for (size_t i = 0; i < count; i++)
        more += !find_claim(entry, wants[i]->slot, true);
    return more ? self_service_check_active(core, user, bookers_count_windows(core, user), more)
                : NULL;
}

char *guard_refusal(struct core *core, const struct applicant *applicant, Want *const *wants,
                    size_t count, bool is_hold)
{
    const Caller *caller = applicant->caller;
    char *why = caller->has_no_account && !core->config->calendar_only
                    ? arena_printf(core->arena, "%s has no account at this site", caller->user)
                    : NULL;
    for (size_t i = 0; i < count && !why; i++) {
        if (wants[i]->displaces && !caller->is_operator)
            return "only operators book over jobs and reservations";
        why = caller->user[0] && !caller->is_operator ? check_ownership(core, applicant, wants[i])
                                                      : NULL;
        why = why ? why : check_accounts(core, applicant, wants[i]);
        why = why ? why : check_limits(core, applicant, wants[i], is_hold);
    }
    const char *user = caller->user[0] ? limited_user(core, applicant) : NULL;
    const struct entry *entry = entry_find(core, applicant->id);
    if (!why && user && core->config->self_service.max_active)
        why = check_active(core, user, entry, wants, count, is_hold);
    path_note_if(core, PATH_LIMITED_ELSEWHERE, why && user);
    return why;
}

void guard_limit_offer(struct core *core, const struct applicant *applicant, const Want *want,
                       SlotOffer *offer, Availability *availability)
{
    const char *user = limited_user(core, applicant);
    uint32_t most = core->config->self_service.max_nodes;
    if (!user || !most || want_is_named(want))
        return;
    most = MAX(most, count_nodes(core, want->keep));
    offer->is_limited = want->count > most;
    if (offer->is_limited)
        offer->why = self_service_check_nodes(core, user, want->count);
    uint32_t excess = offer->free - MIN(offer->free, most);
    for (size_t i = offer->n_tiers; i--;) {
        uint32_t cut = MIN(excess, offer->tiers[i]->free);
        offer->tiers[i]->free -= cut;
        excess -= cut;
    }
    uint32_t *counts[] = {&offer->free, &offer->in_one_queue, &offer->plain, &offer->like};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        *counts[i] = MIN(*counts[i], most);
    offer->undecided = MIN(offer->undecided, most - offer->free);
    for (size_t i = 0; availability && i < availability->n_free; i++)
        availability->free[i] = MIN(availability->free[i], most);
    if (availability && offer->is_limited)
        availability->out_of_reach = MAX(availability->out_of_reach, want->count - most);
}

void guard_limit_view(struct core *core, const struct applicant *applicant, struct view *view)
{
    const Caller *caller = applicant->caller;
    if (applicant->booker[0] && !applicant->is_granted && !caller->is_operator)
        view->max_share = core->config->self_service.max_share;
}

char *guard_accounts(const struct applicant *applicant, char *named)
{
    return named[0] || !applicant->admission ? named : applicant->admission->default_account;
}

/* The hook is shown the windows and nodes that the reservation would have here. */
static AdmitCall *admit_call(struct core *core, const Message *message)
{
    const Hold *hold = message->hold;
    struct arena *arena = core->arena;
    AdmitCall *call = PB_NEW(arena, admit_call);
    call->caller = hold->caller;
    call->dry_run = hold->dry_run;
    call->creates = hold->approves || (hold->dry_run ? !message->id[0] : !hold->stamp->round);
    call->result->creator = hold->booker;
    call->result->id = call->creates ? "" : message->id;
    call->result->spec = hold->spec;
    PB_EACH (Want, want, hold, wants) {
        Slot *slot = PB_NEW(arena, slot);
        slot->number = want->slot;
        slot->start = want->start;
        slot->end = want->end;
        slot->has_own_need = true;
        slot->own_need->min_nodes = slot->own_need->max_nodes = want->count;
        slot->own_need->filter->amount = want->filter->amount;
        slot->own_need->licenses = want->licenses;
        PB_ADD(arena, call->result, slots, slot);
    }
    return call;
}

static void unlink_question(void *task)
{
    struct hook_question *question = task;
    link_remove(&question->link);
    deferred_discard(&question->deferred);
}

static void on_hook_answer(void *task, const struct event *answer)
{
    struct hook_question *question = task;
    question->is_answered = true;
    question->refusal = answer->text ? arena_printf(question->task.arena,
                                                    "its admit hook refuses it: %s", answer->text)
                                     : NULL;
    task_wake_in(&question->task, HOOK_ANSWER_KEPT_MS, task_end);
    deferred_resume(question->task.core, &question->deferred, 0);
}

static struct hook_question *ask_hook(struct core *core, const Message *message)
{
    Bytes call = pb_pack(core->arena, admit_call(core, message));
    uint64_t key = hash_bytes(0, call.data, call.len);
    LIST_EACH (struct hook_question, question, &core->partition->hook_questions, link)
        if (question->key == key)
            return question;
    struct hook_question *question = task_start(core, NULL, sizeof *question);
    question->task.unlink = unlink_question;
    question->key = key;
    list_append(&core->partition->hook_questions, &question->link);
    shell_call_start(&question->task, (struct effect){EFFECT_ADMIT, .bytes = call}, on_hook_answer);
    return question;
}

bool guard_awaits_hook(struct core *core, const struct peer *from, const Message *message,
                       handler_fn *resume, const char **refusal)
{
    const Hold *hold = message->hold;
    /* This peer ran the hook when the request came in. It runs it again only for a job's nodes,
     * which were not known then. */
    bool was_asked = text_equal(hold->caller->peer, core->self->name) && !hold->wants[0]->job[0];
    *refusal = NULL;
    if (!core->config->has_admit_hook || !hold->caller->user[0] || was_asked)
        return false;
    struct hook_question *question = ask_hook(core, message);
    if (!question->is_answered)
        deferred_add(core, &question->deferred, from, message, 0, resume);
    *refusal = question->refusal;
    return !question->is_answered;
}
