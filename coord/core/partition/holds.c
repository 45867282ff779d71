#include "partition/holds.h"

#include "partition/admission.h"
#include "partition/guard.h"
#include "partition/hold_nodes.h"
#include "partition/hold_refusal.h"
#include "partition/impacts.h"
#include "partition/names.h"
#include "partition/native_state.h"
#include "partition/offers.h"
#include "partition/polling.h"
#include "partition/reconcile.h"
#include "partition/shard_report.h"
#include "partition/slices.h"
#include "partition/state.h"
#include "paxos/register.h"
#include "plan/spec.h"
#include "runtime/clock.h"
#include "runtime/deferred.h"
#include "runtime/outbox.h"
#include "runtime/tombstones.h"

static void send_held(struct core *core, const struct peer *to, const Message *question, Held *held)
{
    Message *message = message_answer(core, question, MESSAGE__BODY_HELD);
    message->held = held;
    outbox_send(core, to, message);
}

static const Access *access_to_check(struct core *core, const Hold *hold)
{
    return hold->access_optional ? PB_NEW(core->arena, access) : hold->access;
}

static const Admission *admission_of(struct core *core, const Hold *hold)
{
    return admission_find(core, access_to_check(core, hold), hold->booker);
}

/* Returns NULL if the scheduler accepts the users. */
static Held *refuse_access(struct core *core, const Hold *hold)
{
    const Admission *admission = admission_of(core, hold);
    if (!admission || !admission->refusal[0])
        return NULL;
    return hold_refusal(core, admission->failed ? HELD__VERDICT__DENIED : HELD__VERDICT__NEVER,
                        admission->refusal);
}

/* Returns NULL if the partition's rules allow the hold. */
static Held *refuse_applicant(struct core *core, const char *id, const Hold *hold)
{
    struct applicant applicant = APPLICANT_OF(id, hold, admission_of(core, hold));
    const char *why = guard_refusal(core, &applicant, hold->wants, hold->n_wants, true);
    return why ? hold_prohibition(core, "not_allowed", why) : NULL;
}

/* Refuses the hold if its name is still contended, or if the natives must have that name and
 * cannot. Otherwise returns NULL. */
static Held *refuse_name(struct core *core, const char *id, const Hold *hold)
{
    const Want *want = hold->wants[0];
    if (!hold->dry_run && names_is_undecided(core, id, hold->name))
        return hold_refusal(core, HELD__VERDICT__TAKEN, "");
    const char *why = hold->exact_name && hold->name[0] && !core->config->calendar_only &&
                              !core->config->capabilities.chooses_names && !want->adopts[0] &&
                              !text_equal(want->native, hold->name)
                          ? names_refusal(core, id, hold->name)
                          : NULL;
    return why ? hold_refusal(core, HELD__VERDICT__NEVER, why) : NULL;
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
            return hold_refusal(core, (Held__Verdict)claim->verdict,
                                clock_trouble(core)[0]
                                    ? arena_printf(core->arena, "%s; %s",
                                                   native_state_last_refusal(core, entry),
                                                   clock_trouble(core))
                                    : native_state_last_refusal(core, entry));
    if (!reconcile_has_held(core, entry, hold->access)) {
        const char *trouble =
            native_state_is_frozen(core, entry) ? clock_trouble(core) : polling_trouble(core);
        return trouble[0] ? hold_refusal(core, HELD__VERDICT__DENIED, trouble) : NULL;
    }
    Held *held = PB_NEW(core->arena, held);
    struct filter_memo memo = {0};
    held->calendar_only = core->config->calendar_only;
    for (const struct claim *claim = first; claim && stamp_equal(claim->stamp, stamp);
         claim = claim->next) {
        const struct occupant *occupant = &claim->occupant;
        PB_ADD(core->arena, held, shards, shard_report_of(core, claim, &memo));
        impacts_find(core, core->arena, occupant, hold->eviction, held);
    }
    /* A hold that failed or was interrupted between two slices has only some of its claims. */
    return held->n_shards == hold->n_wants ? held : hold_refusal(core, HELD__VERDICT__TAKEN, "");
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

static void answer_or_defer(struct core *core, const struct peer *from, const Message *message)
{
    struct entry *entry = entry_get(core, message->id);
    /* The proposer repeats the hold while it is alive, so there is no need to ask the jury yet. */
    register_ask_later(core, entry);
    Held *held = report(core, entry, message->hold);
    if (held)
        send_held(core, from, message, held);
    else
        deferred_add(core, &entry->partition->deferred, from, message, 0, holds_on_hold);
}

static bool refuse_if_too_old(struct core *core, const struct peer *from, const Message *message)
{
    const Hold *hold = message->hold;
    if (hold->dry_run || (!tombstones_have(core, message->id) &&
                          stamp_before(register_chosen_stamp(entry_find(core, message->id)),
                                       stamp_from(hold->stamp))))
        return false;
    path_note(core, PATH_HOLD_TOO_OLD);
    send_held(core, from, message, hold_refusal(core, HELD__VERDICT__TAKEN, ""));
    return true;
}

static bool hold_slice(struct core *core, struct slices *slices)
{
    const Message *message = slices->question;
    if (refuse_if_too_old(core, slices->from, message))
        return true;
    Held *refusal = hold_nodes(core, slices);
    if (!refusal && slices->done < message->hold->n_wants)
        return false;
    if (refusal || message->hold->dry_run)
        send_held(core, slices->from, message, refusal ? refusal : slices->answer->held);
    else
        answer_or_defer(core, slices->from, message);
    return true;
}

static void take_new_hold(struct core *core, const struct peer *from, const Message *message)
{
    const Hold *hold = message->hold;
    const char *objection = NULL;
    Held *refusal =
        core->partition->scheduler.seen ? NULL : hold_refusal(core, HELD__VERDICT__TAKEN, "");
    if (!refusal && admission_defer(core, from, message, access_to_check(core, hold), hold->booker,
                                    0, holds_on_hold))
        return;
    refusal = refusal ? refusal : refuse_applicant(core, message->id, hold);
    refusal = refusal ? refusal : refuse_access(core, hold);
    refusal = refusal ? refusal : refuse_name(core, message->id, hold);
    if (!refusal && guard_awaits_hook(core, from, message, holds_on_hold, &objection))
        return;
    if (refusal || objection) {
        send_held(core, from, message,
                  refusal ? refusal : hold_prohibition(core, "not_admitted", objection));
        return;
    }
    Message *answer = message_answer(core, message, MESSAGE__BODY_HELD);
    answer->held = PB_NEW(core->arena, held);
    slices_start(core, (struct slices){from, message, admission_of(core, hold), answer},
                 hold_slice);
}

void holds_on_hold(struct core *core, const struct peer *from, const Message *message)
{
    if (!is_valid(from, message) || slices_are_running(core, from, message) ||
        refuse_if_too_old(core, from, message))
        return;
    if (message->hold->dry_run ||
        !first_claim(entry_find(core, message->id), stamp_from(message->hold->stamp)))
        take_new_hold(core, from, message);
    else
        answer_or_defer(core, from, message);
}

static void answer_applied(struct core *core, const struct peer *to, const Message *question,
                           struct entry *entry)
{
    const Record *record = entry ? register_chosen(core, entry) : NULL;
    /* A newer record may already have names that the asker's lacks. */
    bool is_newer = record && stamp_before(stamp_from(question->await), stamp_from(record->stamp));
    Message *message = message_answer(core, question, MESSAGE__BODY_APPLIED);
    message->applied = record && !core->config->calendar_only
                           ? shard_report_trouble(core, entry, record, is_newer)
                           : NULL;
    message->applied = message->applied ? message->applied : PB_NEW(core->arena, trouble);
    outbox_send(core, to, message);
}

void holds_on_await(struct core *core, const struct peer *from, const Message *message)
{
    struct entry *entry = entry_find(core, message->id);
    bool involved = entry && (entry->partition->claims || register_chosen_bytes(entry).len ||
                              entry->partition->is_final);
    if (involved && !polling_trouble(core)[0] && !native_state_is_frozen(core, entry) &&
        (native_state_is_busy(entry) ||
         (!entry->partition->is_final &&
          stamp_before(register_chosen_stamp(entry), stamp_from(message->await)))))
        deferred_add(core, &entry->partition->deferred, from, message, 0, holds_on_await);
    else
        answer_applied(core, from, message, entry);
}
