#include "placement/budget_check.h"

#include "base/moment.h"
#include "base/quantity.h"
#include "placement/state.h"
#include "plan/amount.h"
#include "plan/budget.h"
#include "plan/record.h"
#include "runtime/fanout.h"
#include "runtime/outbox.h"
#include "runtime/reply.h"

#define ASK_MS 4000

struct budget_check {
    struct task task;
    struct booking *booking;
    void (*done)(struct booking *booking, const Reply *refusal);
    SpendingQuery *query;
    const Reply *refusal; /* if it is known without asking */
};

static bool is_valid(const Budget *budget)
{
    return budget->node_seconds && budget->days && budget->days <= BUDGET_DAYS_MAX;
}

/* NULL unless the partition gives nodes. */
static const Offer *taken_offer(const struct booking *booking, const struct bidder *bidder)
{
    for (size_t i = 0; i < booking->plan_count; i++)
        if (plan_part(&booking->plans[i], bidder->name))
            return bidder->offer;
    return NULL;
}

bool budget_check_is_needed(const struct booking *booking)
{
    const Caller *caller = booking->caller;
    if (!caller || caller->is_operator || !booking_booker(booking)[0] ||
        booking->draft->granted_by[0] || booking->is_delegated)
        return false;
    bool has_budget = is_valid(caller->budget);
    for (size_t i = 0; i < booking->bidder_count; i++) {
        const Offer *offer = taken_offer(booking, &booking->bidders[i]);
        has_budget |= offer && is_valid(offer->budget);
    }
    return has_budget;
}

static uint64_t weight_of(const struct booking *booking, const struct slot_plan *plan,
                          const struct part *part)
{
    const struct bidder *bidder = bidders_find(booking, part->partition);
    const SlotOffer *offer = bidder ? bidders_offer(booking, plan, bidder) : NULL;
    const Shard *shard = slot_shard(plan->slot, part->partition);
    /* After the holds, and for a part that stays as it is, the shard has the exact weight. */
    if (shard && (part->unchanged || booking->attempts->has_shards))
        return shard_weight(shard);
    return part->count * (offer && offer->node_weight ? offer->node_weight : NODE_WEIGHT);
}

/* What the draft will have from now on, in that partition or with NULL in all. */
static struct daily planned(const struct booking *booking, const Spending *days,
                            const char *partition)
{
    struct core *core = booking->task.core;
    struct daily daily = daily_new(core->arena, days->first_day, days->day_count);
    const struct slot_plan *plan = booking->plans;
    PB_EACH (Slot, slot, booking->draft, slots) {
        bool is_planned = plan < booking->plans + booking->plan_count && plan->slot == slot;
        uint64_t weight = 0;
        for (size_t i = 0; is_planned && i < plan->part_count; i++)
            weight += !partition || text_equal(plan->parts[i].partition, partition)
                          ? weight_of(booking, plan, &plan->parts[i])
                          : 0;
        for (size_t i = 0; !is_planned && i < slot->n_shards; i++)
            weight += !partition || text_equal(slot->shards[i]->partition, partition)
                          ? shard_weight(slot->shards[i])
                          : 0;
        daily_add(daily, weight, MAX(slot->start, core->clock->now), slot->end);
        plan += is_planned;
    }
    return daily;
}

static void add_report(const Reply *reply, const Spending *asked, struct daily others,
                       struct daily had)
{
    PB_EACH (Spending, spending, reply, spending) {
        if (!text_equal(spending->payer, asked->payer) ||
            spending->n_node_seconds != asked->day_count || spending->n_own != asked->day_count)
            continue;
        for (uint32_t day = 0; day < asked->day_count; day++) {
            others.node_seconds[day] += spending->node_seconds[day];
            had.node_seconds[day] += spending->own[day];
        }
    }
}

static char *node_hours(struct arena *arena, uint64_t node_seconds)
{
    uint64_t tenths = (node_seconds + HOUR / 20) / (HOUR / 10);
    return arena_printf(arena, "%.12g", (double)tenths / 10);
}

/* `partition` is NULL for the whole site. */
static Reply *check_one(const struct budget_check *check, const struct fanout *fanout,
                        const Spending *asked, const Budget *budget, const char *partition)
{
    struct core *core = check->task.core;
    struct arena *arena = core->arena;
    struct daily others = daily_new(arena, asked->first_day, asked->day_count),
                 had = daily_new(arena, asked->first_day, asked->day_count);
    for (const struct question *question = fanout->questions;
         question < fanout->questions + fanout->count; question++)
        if (question->answer && (!partition || text_equal(question->name, partition)))
            add_report(question->answer->reply, asked, others, had);
    struct overrun overrun =
        budget_find_overrun(budget, others, planned(check->booking, asked, partition), had);
    if (!overrun.total)
        return NULL;
    bool is_private =
        check->booking->caller->sees_only_own && text_starts(asked->payer, "account ");
    Reply *refusal = reply_failure(
        core, FAILURE__STATUS__REFUSED, "not_allowed",
        "%s may book %s node-hours%s%s in any %u day%s (self_service budget). In those up to %.10s "
        "%sthis reservation needs %s in all; ask for less, or ask an operator",
        asked->payer, node_hours(arena, budget->node_seconds), partition ? " of " : "",
        text_or_empty(partition), budget->days, text_plural(budget->days),
        moment_iso(arena, ((int64_t)overrun.first_day + budget->days - 1) * DAY),
        is_private ? "too few are left, and "
                   : arena_printf(arena, "it has booked %s, and ",
                                  node_hours(arena, overrun.total - overrun.own)),
        node_hours(arena, overrun.own));
    refusal->failure->is_limit = true;
    return refusal;
}

static void on_spending(void *task, const struct fanout *fanout)
{
    struct budget_check *check = task;
    struct booking *booking = check->booking;
    const Reply *refusal = check->refusal ? pb_copy(check->task.core->arena, check->refusal) : NULL;
    PB_EACH (Spending, asked, check->query, payers) {
        if (!refusal && is_valid(booking->caller->budget))
            refusal = check_one(check, fanout, asked, booking->caller->budget, NULL);
        for (size_t i = 0; !refusal && i < booking->bidder_count; i++) {
            const Offer *offer = taken_offer(booking, &booking->bidders[i]);
            if (offer && is_valid(offer->budget))
                refusal = check_one(check, fanout, asked, offer->budget, booking->bidders[i].name);
        }
    }
    booking->outcome->silent = NULL;
    booking->outcome->n_silent = 0;
    for (size_t i = 0; i < fanout->count; i++)
        if (!fanout->questions[i].answer)
            PB_ADD(booking->task.arena, booking->outcome, silent,
                   arena_strdup(booking->task.arena, fanout->questions[i].name));
    task_end(check);
    check->done(booking, refusal);
}

/* A user's default account may differ between partitions. The booking must then fit each one's
 * budget. */
static struct words payers_of(const struct booking *booking, struct arena *arena)
{
    struct words payers = {0};
    const Access *access = booking->draft->spec->access;
    for (size_t i = 0; i < booking->bidder_count; i++) {
        const Offer *offer = taken_offer(booking, &booking->bidders[i]);
        if (offer)
            words_add_copies(arena, &payers, PB_WORDS(offer, payers));
    }
    words_sort(&payers);
    return payers.count
               ? payers
               : budget_payers(arena, text_join(arena, access->accounts, access->n_accounts, ","),
                               booking_booker(booking));
}

static void prepare_query(struct budget_check *check)
{
    struct core *core = check->task.core;
    struct arena *arena = check->task.arena;
    const Record *draft = check->booking->draft;
    struct words payers = payers_of(check->booking, arena);
    int64_t first = MAX(draft->slots[0]->start, core->clock->now) / DAY,
            last = MAX(record_end(draft) / DAY, first);
    check->query = PB_NEW(arena, spending_query);
    if (payers.count > PAYERS_MAX || last - first >= BUDGET_AHEAD_DAYS_MAX) {
        check->refusal =
            pb_copy(arena, reply_failure(core, FAILURE__STATUS__REFUSED, "not_allowed",
                                         "where there is a budget, a booking names at most %d "
                                         "accounts and spans at most %d days; ask an operator",
                                         PAYERS_MAX, BUDGET_AHEAD_DAYS_MAX));
        return;
    }
    for (size_t i = 0; i < payers.count; i++) {
        Spending *asked = PB_NEW(arena, spending);
        asked->payer = payers.items[i];
        asked->first_day = (uint32_t)MAX(first - BUDGET_DAYS_MAX, 0);
        asked->day_count = (uint32_t)(last + BUDGET_DAYS_MAX - asked->first_day);
        PB_ADD(arena, check->query, payers, asked);
    }
}

void budget_check_start(struct booking *booking, const char *id,
                        void (*done)(struct booking *booking, const Reply *refusal))
{
    struct core *core = booking->task.core;
    struct budget_check *check = task_start(core, &booking->task, sizeof *check);
    check->booking = booking;
    check->done = done;
    prepare_query(check);
    Message *message = message_new(core, id, MESSAGE__BODY_LOCAL);
    message->local = PB_NEW(core->arena, request);
    message->local->body_case = REQUEST__BODY_SPENDING;
    message->local->spending = check->query;
    struct words partitions = peers_active(core);
    struct fanout *fanout = fanout_new(&check->task, MESSAGE__BODY_REPLY, ASK_MS, on_spending);
    fanout_add_all(fanout, partitions, message);
    fanout_start(fanout);
}
