#include "placement/refusal.h"

#include "base/hostset.h"
#include "base/moment.h"
#include "plan/amount.h"
#include "plan/licenses.h"
#include "plan/record.h"
#include "plan/spec.h"
#include "runtime/reply.h"

#define PARTITIONS_SHOWN_MAX 20
#define DATES_SHOWN_MAX 20

/* The first wanted licence of which the partitions together have too few, at all or in the plan's
 * window. Its name is NULL if there is none. */
static struct counted short_license(const struct booking *booking, const struct slot_plan *plan,
                                    bool at_all)
{
    const Need *need = slot_need(booking->draft, plan->slot);
    struct counts wanted = counts_read(booking->task.core->arena, need->licenses);
    for (size_t k = 0; k < wanted.count; k++) {
        uint64_t total = 0;
        for (size_t i = 0; i < booking->bidder_count; i++) {
            const struct bidder *bidder = &booking->bidders[i];
            const SlotOffer *offer = bidders_offer(booking, plan, bidder);
            if (!offer && !bidder->denied && at_all)
                return (struct counted){0};
            if (offer && need_allows(need, bidder->name))
                total += licenses_in(at_all ? offer->all_licenses : offer->hoped_licenses,
                                     wanted.items[k].name, bidder->name);
        }
        if (total < wanted.items[k].count)
            return wanted.items[k];
    }
    return (struct counted){0};
}

bool refusal_is_hopeless(const struct booking *booking, const struct slot_plan *plan)
{
    const Need *need = slot_need(booking->draft, plan->slot);
    if (plan->lacks_licenses)
        return short_license(booking, plan, true).name;
    uint64_t eligible = 0;
    bool ruled_out = false;
    for (size_t i = 0; i < booking->bidder_count; i++) {
        const struct bidder *bidder = &booking->bidders[i];
        if (!bidder->offer && !bidder->denied)
            return false;
        ruled_out |= bidder->denied;
        if (bidder->denied)
            continue;
        const SlotOffer *offer = bidder->offer->slots[plan - booking->plans];
        const Share *share = need_share(need, bidder->name);
        eligible += share && share->count ? MIN(share->count, offer->eligible) : offer->eligible;
        ruled_out |= offer->ruled_out[0] != '\0';
    }
    return ruled_out &&
           eligible < (need->max_nodes ? need->min_nodes
                                       : spec_most_nodes(booking->task.core->arena, need));
}

static char *describe_licenses(struct arena *arena, const Need *need, const struct bidder *bidder,
                               const SlotOffer *offer)
{
    struct counts wanted = counts_read(arena, licenses_for(arena, need->licenses, bidder->name));
    struct text text = {.arena = arena};
    for (size_t i = 0; i < wanted.count; i++) {
        const char *name = wanted.items[i].name;
        text_separate(&text, ", ");
        if (counts_of(offer->all_licenses, name))
            text_addf(&text, "%u of %u %s free", counts_of(offer->hoped_licenses, name),
                      counts_of(offer->all_licenses, name), name);
        else
            text_addf(&text, "no %s", name);
    }
    if (text.length && offer->license_holders[0])
        text_addf(&text, " (%s)", offer->license_holders);
    if (text.length && !need_has_no_nodes(need) && !offer->free)
        text_add(&text, ", but no free node");
    return text.bytes;
}

/* Returns NULL if the partition is irrelevant to the request. */
static char *describe_bidder(const struct booking *booking, const struct slot_plan *plan,
                             const struct bidder *bidder)
{
    struct arena *arena = booking->task.core->arena;
    const Need *need = slot_need(booking->draft, plan->slot);
    if (!need_allows(need, bidder->name))
        return NULL;
    if (!bidder->offer)
        return pb_text(bidder->why_not);
    const SlotOffer *offer = bidder->offer->slots[plan - booking->plans];
    if (plan->lacks_licenses)
        return describe_licenses(arena, need, bidder, offer);
    const Share *share = need_share(need, bidder->name);
    uint32_t total = need_is_named(need)
                         ? (uint32_t)hostset_count(hostset_parse(arena, offer->hosts))
                         : bidder->offer->node_count;
    if (!total)
        return share ? "it has no nodes" : NULL;
    struct text text = {.arena = arena};
    text_addf(&text, need->filter->amount[0] ? "%u of %u have room" : "%u of %u free",
              offer->free + offer->undecided, total);
    uint32_t busy = 0;
    PB_EACH (Victim, victim, offer, victims)
        busy += victim->node_count;
    if (busy)
        text_addf(&text, ", and %u more could be taken", busy);
    if (share && share->count)
        text_addf(&text, ", %u wanted", share->count);
    if (offer->ruled_out[0])
        text_addf(&text, " (%s)", offer->ruled_out);
    else if (offer->eligible < total)
        text_addf(&text, " (%u do not meet what is asked)", total - offer->eligible);
    if (offer->why[0])
        text_addf(&text, " (%s)", offer->why);
    return text.bytes;
}

char *refusal_of_plan(const struct booking *booking, const struct slot_plan *plan)
{
    struct text text = {.arena = booking->task.core->arena};
    for (size_t i = 0; !plan->why && i < booking->bidder_count; i++) {
        const char *line = describe_bidder(booking, plan, &booking->bidders[i]);
        if (line) {
            text_separate(&text, "; ");
            text_addf(&text, "%s: %s", booking->bidders[i].name, line);
        }
    }
    return text_shorten(text.arena,
                        plan->why     ? plan->why
                        : text.length ? text.bytes
                                      : "no partition has nodes",
                        400);
}

void refusal_note_missed(const struct booking *booking, Record *draft)
{
    for (const struct slot_plan *plan = booking->plans; plan < booking->plans + booking->plan_count;
         plan++)
        if (plan->failure_code)
            record_slot(draft, plan->slot->number)->problem = refusal_of_plan(booking, plan);
}

static void explain_series(const struct booking *booking, struct text *text)
{
    size_t failed = 0, shown = 0;
    for (size_t i = 0; i < booking->plan_count; i++)
        failed += booking->plans[i].failure_code != NULL;
    text_addf(text, "%zu of %zu occurrences %s not fit", failed, booking->plan_count,
              failed == 1 ? "does" : "do");
    for (const struct slot_plan *plan = booking->plans; plan < booking->plans + booking->plan_count;
         plan++)
        if (plan->failure_code && shown++ < DATES_SHOWN_MAX)
            text_addf(text, "\n  %s: %s",
                      moment_window(text->arena, plan->slot->start, plan->slot->end),
                      refusal_of_plan(booking, plan));
    if (failed > DATES_SHOWN_MAX)
        text_addf(text, "\n  and %zu more", failed - DATES_SHOWN_MAX);
    text_add(text, "\nTry another time of day, fewer nodes, or a rule that leaves these out.");
}

static void suggest(const struct booking *booking, const struct slot_plan *plan, int64_t earliest,
                    struct text *text, Failure *failure)
{
    Suggestion *later = PB_NEW(text->arena, suggestion), *smaller = PB_NEW(text->arena, suggestion);
    const Need *need = slot_need(booking->draft, plan->slot);
    struct text fewer = {.arena = text->arena};
    uint64_t free = 0;
    for (const struct bidder *bidder = booking->bidders;
         bidder < booking->bidders + booking->bidder_count; bidder++) {
        const SlotOffer *offer =
            bidder->offer && need_allows(need, bidder->name) && !plan->lacks_licenses
                ? bidder->offer->slots[plan - booking->plans]
                : NULL;
        const Share *share = need_share(need, bidder->name);
        free += offer ? offer->free : 0;
        if (offer && offer->free && share && share->count) {
            text_separate(&fewer, ",");
            Share *less = PB_NEW(text->arena, share);
            less->partition = bidder->name;
            less->count = MIN(share->count, offer->free);
            PB_ADD(text->arena, smaller, shares, less);
            text_addf(&fewer, "%s:%u", less->partition, less->count);
        }
    }
    smaller->nodes = need->max_nodes ? (uint32_t)free : 0;
    if (smaller->nodes)
        text_addf(&fewer, "%u", smaller->nodes);
    later->start = earliest;
    if (earliest > plan->slot->start)
        PB_ADD(text->arena, failure, suggestions, later);
    if (fewer.length)
        PB_ADD(text->arena, failure, suggestions, smaller);
    if (earliest > plan->slot->start)
        text_addf(text, "\nTry --start %s%s%s.", moment_iso(text->arena, earliest),
                  fewer.length ? ", or --nodes " : "", text_string(&fewer));
    else if (fewer.length)
        text_addf(text, "\nTry --nodes %s.", fewer.bytes);
}

/* Whether the cause is a scheduler's refusal, rather than a lack of nodes. */
static bool is_denied(const struct booking *booking, const struct slot_plan *plan)
{
    const Need *need = slot_need(booking->draft, plan->slot);
    bool any = false, all = true;
    for (size_t i = 0; i < booking->bidder_count; i++) {
        const struct bidder *bidder = &booking->bidders[i];
        if (bidder->denied && need_share(need, bidder->name))
            return true;
        any |= bidder->denied;
        all &= bidder->denied || !describe_bidder(booking, plan, bidder);
    }
    return any && all;
}

/* The failure's code if a partition's own rules keep the user from nodes that are needed; else
 * NULL. */
static char *blocking_rule_code(const struct booking *booking, const struct slot_plan *plan)
{
    const Need *need = slot_need(booking->draft, plan->slot);
    char *code = NULL;
    bool has_others = false;
    for (const struct bidder *bidder = booking->bidders;
         bidder < booking->bidders + booking->bidder_count; bidder++) {
        const SlotOffer *offer = bidders_offer(booking, plan, bidder);
        char *own = offer && offer->is_limited ? "not_allowed" : bidder->code;
        if (!need_allows(need, bidder->name))
            continue;
        if (own[0] && (need_share(need, bidder->name) ||
                       (!offer && (slot_shard(plan->slot, bidder->name) || need->whole))))
            return own;
        code = own[0] ? own : code;
        has_others |= !own[0] && describe_bidder(booking, plan, bidder);
    }
    return has_others && !text_equal(plan->failure_code, "partition_unavailable") ? NULL : code;
}

static bool has_any_answer(const struct booking *booking)
{
    for (size_t i = 0; i < booking->bidder_count; i++)
        if (booking->bidders[i].offer || booking->bidders[i].denied)
            return true;
    return !booking->bidder_count;
}

static void add_headline(const struct booking *booking, const struct slot_plan *plan,
                         struct text *text)
{
    struct arena *arena = text->arena;
    const Need *need = slot_need(booking->draft, plan->slot);
    uint32_t count = need->max_nodes ? need->min_nodes : spec_most_nodes(arena, need);
    if (blocking_rule_code(booking, plan) || is_denied(booking, plan)) {
        const char *code = blocking_rule_code(booking, plan);
        text_add(text, code && !text_equal(code, "has_jobs") ? "a partition's rules do not allow it"
                                                             : "the scheduler refuses it");
        return;
    }
    if (!has_any_answer(booking)) {
        text_add(text, "it is not known what is free; try again when a partition answers");
        return;
    }
    bool hopeless = refusal_is_hopeless(booking, plan);
    struct counted license = short_license(booking, plan, hopeless);
    const char *share = amount_describe(arena, need->filter->amount);
    if (plan->lacks_licenses && license.name)
        text_addf(text, "%u %s licence%s not fit", license.count, license_name(license.name),
                  license.count == 1 ? " does" : "s do");
    else if (plan->lacks_licenses)
        text_add(text, "a job can use only its own partition's licences, and those that can give "
                       "the nodes have too few");
    else if (need_is_named(need))
        text_addf(text, "the hosts %s%s%s", share[0] ? "do not all have " : "are not all free",
                  share, share[0] ? " free" : "");
    else if (share[0])
        text_addf(text, "%u share%s of %s %s not fit", count, text_plural(count), share,
                  count == 1 ? "does" : "do");
    else
        text_addf(text, "%u %s not fit", count, count == 1 ? "node does" : "nodes do");
    if (hopeless)
        text_add(text, plan->lacks_licenses
                           ? " at any time: there are not so many. See 'resv nodes'"
                           : " at any time: too few nodes meet what is asked");
    else if (booking->earliest && booking->before)
        text_addf(text, " at any start before %s UTC; nor", moment_short(arena, booking->before));
    else if (booking->earliest)
        text_add(text, " at any time; nor");
    if (!hopeless)
        text_addf(text, " from %s", moment_window(arena, plan->slot->start, plan->slot->end));
}

static void explain_one(const struct booking *booking, const struct slot_plan *plan,
                        struct text *text)
{
    add_headline(booking, plan, text);
    int width = 0;
    for (size_t i = 0; i < booking->bidder_count; i++)
        width = MAX(width, (int)strlen(booking->bidders[i].name));
    size_t shown = 0;
    for (const struct bidder *bidder = booking->bidders;
         bidder < booking->bidders + booking->bidder_count; bidder++) {
        const char *line = describe_bidder(booking, plan, bidder);
        if (line && shown++ < PARTITIONS_SHOWN_MAX)
            text_addf(text, "\n  %s:%*s %s", bidder->name, width - (int)strlen(bidder->name), "",
                      line);
    }
    if (shown > PARTITIONS_SHOWN_MAX)
        text_addf(text, "\n  and %zu more partitions", shown - PARTITIONS_SHOWN_MAX);
}

static void add_obstacles(const struct booking *booking, const struct slot_plan *plan, Reply *reply)
{
    for (const struct bidder *bidder = booking->bidders;
         bidder < booking->bidders + booking->bidder_count; bidder++) {
        const SlotOffer *offer = bidders_offer(booking, plan, bidder);
        if (!offer || !need_allows(slot_need(booking->draft, plan->slot), bidder->name))
            continue;
        reply->failure->is_limit |= offer->is_limited || offer->exceeds_share;
        PB_EACH (Impact, impact, offer, in_the_way) {
            impact->partition = bidder->name;
            PB_ADD(booking->task.core->arena, reply, impacts, impact);
        }
    }
}

Reply *refusal_explain(const struct booking *booking, int64_t earliest)
{
    struct core *core = booking->task.core;
    struct text text = {.arena = core->arena};
    const struct slot_plan *plan = booking->plans;
    while (!plan->failure_code)
        plan++;
    Reply *reply = reply_new(core);
    if (plan->why &&
        (booking->plan_count == 1 || !text_equal(plan->failure_code, "does_not_fit"))) {
        text_add(&text, plan->why);
    } else if (booking->plan_count > 1 && !is_denied(booking, plan) &&
               !blocking_rule_code(booking, plan)) {
        explain_series(booking, &text);
    } else {
        explain_one(booking, plan, &text);
        suggest(booking, plan, spec_is_urgent(booking->draft->spec) ? 0 : earliest, &text,
                reply->failure);
    }
    bool is_ambiguous = text_equal(plan->failure_code, "ambiguous_host");
    char *rule_code = is_ambiguous ? NULL : blocking_rule_code(booking, plan);
    reply->failure->code = rule_code ? rule_code : plan->failure_code;
    reply->failure->status = is_ambiguous || text_equal(reply->failure->code, "too_large")
                                 ? FAILURE__STATUS__BAD_INPUT
                                 : FAILURE__STATUS__REFUSED;
    reply->failure->is_limit = text_equal(reply->failure->code, "not_allowed");
    add_obstacles(booking, plan, reply);
    reply->failure->message = text.bytes;
    return reply;
}
