#include "placement/booking.h"

#include "base/quantity.h"
#include "partition/offers.h"
#include "placement/allocate.h"
#include "placement/budget_check.h"
#include "placement/hold_fanout.h"
#include "placement/maintenance_impact.h"
#include "placement/refusal.h"
#include "placement/resolve_request.h"
#include "placement/search.h"
#include "placement/state.h"
#include "placement/wave.h"
#include "plan/access.h"
#include "plan/fit.h"
#include "plan/record.h"
#include "plan/spec.h"
#include "runtime/fanout.h"
#include "runtime/intake.h"
#include "runtime/outbox.h"
#include "runtime/reply.h"

#define CONTENTION_MS 15000
#define INQUIRY_MS 8000
#define WAIT_FOR_DOWN_MS 700
#define DELAY_MS_MAX 200
#define DENIALS_MAX 3
#define SEARCHES_MAX 50

/* A window that begins sooner would probably meet jobs that the last poll has not seen. */
#define FIRST_TRY_AHEAD (10 * MINUTE)

/* A partition that keeps refusing holds is left out of later attempts. */
struct denial {
    char *partition, *why, *code;
    uint32_t count;
};

static void inquire(void *task);

static void unlink_booking(void *task)
{
    struct booking *booking = task;
    struct core *core = booking->task.core;
    Message *withdraw = message_new(core, "", MESSAGE__BODY_WITHDRAW);
    withdraw->withdraw = booking->attempts->seniority;
    for (size_t i = 0; booking->attempts->contending && i < booking->bidder_count; i++)
        outbox_send(core, peers_find(core, booking->bidders[i].name), withdraw);
    arena_adopt(booking->task.arena, booking->attempts->arena);
}

struct booking *booking_start(struct task *parent, const Record *draft,
                              void (*report)(void *parent, enum booking_result result))
{
    struct core *core = parent->core;
    struct booking *booking = task_start(core, parent, sizeof *booking);
    struct arena *arena = booking->task.arena;
    booking->task.unlink = unlink_booking;
    booking->report = report;
    booking->draft = pb_copy(arena, draft);
    booking->outcome = PB_NEW(arena, reply);
    booking->attempts = ARENA_NEW(arena, struct attempts);
    booking->attempts->arena = arena_create();
    booking->attempts->seniority = PB_NEW(arena, seniority);
    booking->attempts->seniority->born_ms = (uint64_t)core->clock->wall_ms;
    booking->attempts->seniority->token = random_draw(core);
    booking->attempts->deadline_ms = core->clock->now_ms + CONTENTION_MS;
    return booking;
}

static void report(struct booking *booking, enum booking_result result)
{
    booking->report(booking->task.parent, result);
}

static void refuse(struct booking *booking, const Reply *reply)
{
    booking->outcome = pb_copy(booking->task.arena, reply);
    report(booking, BOOKING_REFUSED);
}

static struct denial *denial_of(struct booking *booking, const char *partition)
{
    for (size_t i = 0; i < booking->attempts->denial_count; i++)
        if (text_equal(booking->attempts->denials[i].partition, partition))
            return &booking->attempts->denials[i];
    return NULL;
}

static bool is_left_out(struct booking *booking, const char *partition)
{
    const struct denial *denial = denial_of(booking, partition);
    return denial && denial->count >= DENIALS_MAX;
}

static void note_denial(struct booking *booking, const char *partition, const char *why,
                        const char *code, bool for_good)
{
    struct arena *arena = booking->task.arena;
    if (!denial_of(booking, partition))
        ARENA_PUSH(arena, booking->attempts->denials, booking->attempts->denial_count,
                   ((struct denial){arena_strdup(arena, partition), "", "", 0}));
    struct denial *denial = denial_of(booking, partition);
    denial->why = arena_strdup(arena, why);
    denial->code = arena_strdup(arena, code);
    denial->count += for_good ? DENIALS_MAX : 1;
}

static bool fits_here(struct booking *booking, const struct slot_plan *plan)
{
    struct core *core = booking->task.core;
    return offers_fit_here(core, booking_want(booking, plan, core->self->name),
                           booking->draft->spec->kind, booking->attempts->seniority);
}

/* Returns the partitions that may give nodes. Unless `asks_all`, it tries only this one, or those
 * that have shards already. */
static struct words whom_to_ask(struct booking *booking, bool asks_all)
{
    struct core *core = booking->task.core;
    struct words names = {0};
    for (const struct peer *peer = peers_first(core); peer; peer = peers_next(peer)) {
        for (const struct slot_plan *plan = booking->plans;
             !peer->retired && plan < booking->plans + booking->plan_count; plan++) {
            const Need *need = slot_need(booking->draft, plan->slot);
            bool likely = asks_all || !need->max_nodes || need->spread ||
                          slot_shard(plan->slot, peer->name) ||
                          (peer == core->self && plan == booking->plans && !plan->slot->n_shards &&
                           fits_here(booking, plan));
            if (likely && need_allows(need, peer->name)) {
                words_add(core->arena, &names, peer->name);
                break;
            }
        }
    }
    return names;
}

/* A partition that is left out still has free nodes, and would make every start seem to fit. */
static struct words where_to_search(struct booking *booking)
{
    struct words all = whom_to_ask(booking, true), names = {0};
    for (size_t i = 0; i < all.count; i++)
        if (!is_left_out(booking, all.items[i]))
            words_add(booking->task.core->arena, &names, all.items[i]);
    return names;
}

/* Returns why the peer's version would misread the inquiry, or NULL if it would not. */
static const char *too_new_for(const struct booking *booking, const struct question *question)
{
    const Inquiry *inquiry = question->message->inquiry;
    const Need *need = booking->draft->spec->need;
    if (inquiry->kind == KIND__MAINTENANCE && question->peer->protocol < PROTOCOL_WITH_QUEUES &&
        (booking->earliest || inquiry->is_update ||
         (need->whole && fit_is_selective(need->filter))))
        return "its resvd is too old for maintenance with --earliest, --queue or --when-idle";
    PB_EACH (Want, want, inquiry, wants)
        if ((want->filter->require[0] || want->adopts[0]) &&
            question->peer->protocol < PROTOCOL_WITH_SELECTORS)
            return "its resvd is too old for --require and adopt";
    if (record_has_resource_extensions(booking->draft) &&
        question->peer->protocol < PROTOCOL_WITH_RESOURCES)
        return "its resvd is too old for " RESOURCE_EXTENSIONS "; upgrade it";
    if (inquiry->approves && question->peer->protocol < PROTOCOL_WITH_QUEUES)
        return "its resvd is too old for requests; upgrade it, or book with --for";
    if (access_needs_operator(inquiry->access) && question->peer->protocol < PROTOCOL_WITH_QUEUES)
        return "its resvd is too old for " ACCESS_EXTENSIONS;
    PB_EACH (char, user, inquiry->access, users)
        if (user[0] == '@' && question->peer->protocol < PROTOCOL_WITH_QUEUES)
            return "its resvd is too old for groups; upgrade it, or name the users";
    return NULL;
}

static void take_offers(struct booking *booking, const struct fanout *fanout)
{
    arena_reset(booking->attempts->arena);
    booking->bidders = ARENA_ARRAY(booking->attempts->arena, struct bidder, fanout->count);
    booking->bidder_count = fanout->count;
    for (size_t i = 0; i < fanout->count; i++) {
        const struct question *question = &fanout->questions[i];
        const Offer *offer =
            question->answer ? pb_copy(booking->attempts->arena, question->answer->offer) : NULL;
        const struct denial *denial = denial_of(booking, question->name);
        bool left_out = is_left_out(booking, question->name);
        struct bidder *bidder = &booking->bidders[i];
        bidder->name = arena_strdup(booking->attempts->arena, question->name);
        if (offer)
            peers_note_size(question->peer, offer->node_count);
        bidder->denied = offer && (offer->refusal[0] ? offer->refuses_access : left_out);
        bidder->code = left_out ? denial->code : offer ? offer->code : "";
        if (left_out)
            bidder->why_not = denial->why;
        else if (offer && too_new_for(booking, question))
            bidder->why_not = too_new_for(booking, question);
        else if (offer && offer->n_slots == booking->plan_count)
            bidder->offer = offer;
        else
            bidder->why_not = offer && offer->refusal[0] ? offer->refusal : "does not answer";
    }
}

static void on_hint(void *task, int64_t start)
{
    struct booking *booking = task;
    refuse(booking, refusal_explain(booking, start));
}

static void give_up(struct booking *booking)
{
    const struct slot_plan *plan = booking->plans;
    bool worth_a_hint = (!booking->draft->id[0] || booking->approval) && booking->plan_count == 1 &&
                        !booking->earliest && !plan->why && !refusal_is_hopeless(booking, plan) &&
                        booking->draft->spec->kind == KIND__ADVANCE;
    if (worth_a_hint)
        search_start(booking, where_to_search(booking), 0, SEARCH_BRIEFLY, on_hint);
    else
        on_hint(booking, 0);
}

static void go_on_to_hold(struct booking *booking, const Reply *refusal)
{
    if (refusal)
        refuse(booking, refusal);
    else if (booking->dry_run && !booking->draft->spec->when_idle)
        booking_hold(booking, booking->draft->id, (struct stamp){.version = 1}, (struct juries){0});
    else
        report(booking, BOOKING_PLACED);
}

static void on_placed(struct booking *booking)
{
    Reply *refusal = NULL;
    if (resolve_request_from_offers(booking, &refusal))
        inquire(booking);
    else if (!refusal && budget_check_is_needed(booking))
        budget_check_start(booking, booking->draft->id, go_on_to_hold);
    else
        go_on_to_hold(booking, refusal);
}

/* Maintenance fits at any time, so its start follows from the offers. */
static bool searches_for_start(const struct booking *booking)
{
    return booking->earliest && booking->draft->spec->kind != KIND__MAINTENANCE;
}

/* A repair hears of nodes that come free, and a search would ask at each of its steps. */
static bool should_ask_afresh(const struct booking *booking, const struct fanout *fanout)
{
    if (booking->attempts->needs_fresh_polls || !booking->caller ||
        (booking->dry_run && booking->earliest))
        return false;
    for (size_t i = 0; i < fanout->count; i++)
        if (fanout->questions[i].answer && fanout->questions[i].answer->offer->may_be_outdated)
            return true;
    return false;
}

static void on_offers(void *task, const struct fanout *fanout)
{
    struct booking *booking = task;
    struct core *core = booking->task.core;
    take_offers(booking, fanout);
    struct allocation result = allocate(booking);
    bool someone_silent = false;
    for (size_t i = 0; i < fanout->count; i++)
        someone_silent |= !fanout->questions[i].answer;

    bool is_best = result.complete && (!booking->attempts->wave_parts ||
                                       booking->plans->part_count <= booking->attempts->wave_parts);
    if (!is_best && !booking->attempts->asks_all &&
        fanout->count < whom_to_ask(booking, true).count) {
        booking->attempts->asks_all = true;
        inquire(booking);
    } else if (!result.complete && should_ask_afresh(booking, fanout)) {
        path_note(core, PATH_ASKED_AFRESH);
        booking->attempts->needs_fresh_polls = true;
        inquire(booking);
    } else if (result.contended &&
               (core->clock->now_ms < booking->attempts->deadline_ms || !result.placed)) {
        path_note(core, PATH_CONTENDED);
        booking->attempts->contending = true;
        booking_plan(booking);
    } else if (result.placed) {
        on_placed(booking);
    } else if (someone_silent && !booking->attempts->waits_for_down) {
        booking->attempts->waits_for_down =
            true; /* A peer that was thought to be down may be back. */
        inquire(booking);
    } else if (searches_for_start(booking) && !booking->attempts->searched_in_vain &&
               !booking->plans->why && !refusal_is_hopeless(booking, booking->plans) &&
               booking->attempts->searches < SEARCHES_MAX) {
        booking_plan(booking);
    } else {
        give_up(booking);
    }
}

/* Whether the hold itself would find any job in the way, and would seldom meet one. */
static bool is_first_try(const struct booking *booking)
{
    const Spec *spec = booking->draft->spec;
    return !booking->attempts->needs_fresh_polls && !booking->draft->id[0] && !booking->dry_run &&
           !booking->earliest && (spec->kind == KIND__ADVANCE || spec->kind == KIND__STANDING) &&
           !record_has_resource_extensions(booking->draft) &&
           booking->plans->slot->start >= booking->task.core->clock->now + FIRST_TRY_AHEAD;
}

static void inquire(void *task)
{
    struct booking *booking = task;
    struct core *core = booking->task.core;
    struct words names = whom_to_ask(booking, booking->attempts->asks_all);
    booking->attempts->wave_parts = 0;
    if (!names.count)
        names = wave_choose(booking, whom_to_ask(booking, true), &booking->attempts->wave_parts);
    path_note_if(core, PATH_WAVE, booking->attempts->wave_parts > 0);
    struct fanout *fanout = fanout_new(&booking->task, MESSAGE__BODY_OFFER, INQUIRY_MS, on_offers);
    fanout->waits_for_down_until_ms =
        booking->attempts->waits_for_down ? core->clock->now_ms + WAIT_FOR_DOWN_MS : 0;
    for (size_t i = 0; i < names.count; i++) {
        Message *message = booking_inquiry(booking);
        Inquiry *inquiry = message->inquiry;
        inquiry->contending = booking->attempts->contending;
        inquiry->notify = !booking->caller;
        inquiry->is_first_try = is_first_try(booking);
        inquiry->needs_fresh_poll = booking->attempts->needs_fresh_polls;
        for (size_t k = 0; k < booking->plan_count; k++)
            PB_ADD(core->arena, inquiry, wants,
                   booking_want(booking, &booking->plans[k], names.items[i]));
        fanout_add(fanout, names.items[i], message);
    }
    fanout_start(fanout);
}

static void on_found(void *task, int64_t start)
{
    struct booking *booking = task;
    Slot *slot = booking->plans->slot;
    booking->attempts->searched_in_vain = !start;
    if (start) {
        slot->end += start - slot->start;
        slot->start = start;
    }
    inquire(booking);
}

static bool is_too_large(const struct booking *booking)
{
    const Record *draft = booking->draft;
    size_t peers = booking->task.core->config->member_count, weight = 0;
    size_t usual = spec_weight(draft->spec, draft->spec->need, peers);
    for (size_t i = 0; i < booking->plan_count; i++) {
        const Slot *slot = booking->plans[i].slot;
        weight += slot->has_own_need ? spec_weight(draft->spec, slot->own_need, peers) : usual;
    }
    return booking->caller && weight > INTAKE_WEIGHT_MAX;
}

static void attempt(void *task)
{
    struct booking *booking = task;
    struct core *core = booking->task.core;
    if (core->clock->now_ms >= booking->attempts->deadline_ms + CONTENTION_MS / 5) {
        refuse(booking,
               reply_failure(core, FAILURE__STATUS__REFUSED, "contended",
                             "other requests that are not decided yet hold the nodes; nothing "
                             "was changed. Try again, and see 'resv status' if it lasts"));
    } else if (is_too_large(booking)) {
        refuse(booking,
               reply_failure(core, FAILURE__STATUS__BAD_INPUT, "too_large",
                             "placing %zu window%s of that kind would take over %zu MB; book fewer "
                             "occurrences at once, write hosts as ranges, or name the partitions",
                             booking->plan_count, text_plural(booking->plan_count),
                             INTAKE_WEIGHT_MAX >> 20));
    } else if (searches_for_start(booking)) {
        booking->attempts->searches++;
        search_start(booking, where_to_search(booking), booking->before, SEARCH_FULLY, on_found);
    } else {
        inquire(booking);
    }
}

void booking_plan(struct booking *booking)
{
    INVARIANT(booking->plan_count > 0);
    task_end_child(&booking->task);
    task_wake_in(&booking->task,
                 random_draw_between(booking->task.core, booking->attempts->delay_ms / 2,
                                     booking->attempts->delay_ms),
                 attempt);
    booking->attempts->delay_ms = MIN(booking->attempts->delay_ms * 2 + 2, DELAY_MS_MAX);
}

struct words booking_holders(const struct booking *booking)
{
    struct arena *arena = booking->task.core->arena;
    Record *sketch = PB_NEW(arena, record);
    Slot *slot = PB_NEW(arena, slot);
    PB_ADD(arena, sketch, slots, slot);
    for (const struct slot_plan *plan = booking->plans; plan < booking->plans + booking->plan_count;
         plan++) {
        for (size_t i = 0; i < plan->part_count; i++) {
            Shard *shard = PB_NEW(arena, shard);
            shard->partition = arena_strdup(arena, plan->parts[i].partition);
            shard->node_count = plan->parts[i].count;
            shard->claim->version = part_needs_hold(&plan->parts[i]);
            PB_ADD(arena, slot, shards, shard);
        }
    }
    return record_partitions(arena, sketch);
}

static void report_held(struct booking *booking)
{
    report(booking, BOOKING_HELD);
}

/* Bookings that were placed at the same time see each other's holds by now. */
static void on_budget_checked_again(struct booking *booking, const Reply *refusal)
{
    path_note_if(booking->task.core, PATH_BUDGET_RACE, refusal != NULL);
    if (refusal)
        refuse(booking, refusal);
    else
        report_held(booking);
}

static void on_held(void *task, const struct fanout *fanout)
{
    struct booking *booking = task;
    bool failed = false, refused = hold_fanout_has_refusal(booking, fanout);
    for (const struct question *question = fanout->questions;
         fanout->count && question < fanout->questions + fanout->count; question++) {
        const Held *held = question->answer ? question->answer->held : NULL;
        if (hold_fanout_is_yes(question))
            continue;
        failed = true;
        booking->attempts->needs_fresh_polls |= held && held->verdict == HELD__VERDICT__DENIED;
        booking->attempts->contending |= held && held->verdict == HELD__VERDICT__TAKEN;
        booking->attempts->is_cautious |= held && held->verdict == HELD__VERDICT__DENIED;
        if (held && held->verdict != HELD__VERDICT__TAKEN)
            note_denial(booking, question->name, held->why, held->code,
                        held->verdict != HELD__VERDICT__DENIED);
        else if (!held && !refused)
            note_denial(booking, question->name, "does not answer", "", peer_is_up(question->peer));
    }
    if (failed && booking->dry_run) {
        booking_plan(booking);
    } else if (failed) {
        path_note(booking->task.core, PATH_PLACED_AGAIN);
        report(booking, BOOKING_HOLD_FAILED);
    } else {
        hold_fanout_take_shards(booking, fanout);
        if (booking->dry_run && booking->outcome->n_impacts)
            maintenance_impact_start(booking, report_held);
        else if (!booking->dry_run && fanout->count && budget_check_is_needed(booking))
            budget_check_start(booking, fanout->questions[0].message->id, on_budget_checked_again);
        else
            report_held(booking);
    }
}

void booking_hold(struct booking *booking, const char *id, struct stamp stamp,
                  struct juries in_force)
{
    hold_fanout_start(booking, id, stamp, in_force, booking_holders(booking), on_held);
}
