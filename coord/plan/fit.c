#include "plan/fit.h"

#include <inttypes.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "plan/amount.h"
#include "plan/selector.h"

#define PRICE_BITS 40
#define MISSED_BITS 16
#define TAINTS_COUNTED_MAX 63

enum rarity {
    RARE_QUEUE = 1,
    RARE_MEMORY = 2,
    RARE_GPUS = 4,
};

struct matcher {
    struct arena *arena;
    const Filter *filter;
    bool applies_taints;
    const struct amount *amount;
    struct demand {
        struct selector selector;
        const Rule *rule; /* NULL for the request's own */
    } * demands;
    struct preference {
        struct selector selector;
        uint32_t weight;
    } * preferences;
    struct taint *tolerations;
    size_t demand_count, preference_count, toleration_count;
    bool understood; /* false for a later version's syntax, which must match no node */
};

static void add_demands(struct matcher *matcher, const Rule *rule, const char *require,
                        struct words tolerate, struct error *error)
{
    struct demand demand = {.rule = rule};
    matcher->understood &= selector_parse(matcher->arena, require, &demand.selector, error);
    if (demand.selector.count)
        ARENA_PUSH(matcher->arena, matcher->demands, matcher->demand_count, demand);
    for (size_t i = 0; i < tolerate.count; i++) {
        struct taint toleration;
        matcher->understood &=
            toleration_parse(matcher->arena, tolerate.items[i], &toleration, error);
        ARENA_PUSH(matcher->arena, matcher->tolerations, matcher->toleration_count, toleration);
    }
}

static struct words facts_of(struct arena *arena, const Filter *filter)
{
    struct words facts =
        text_split(arena,
                   arena_printf(arena, "cpus=%u gpus=%u memory_mb=%" PRIu64 " memory_gb=%" PRIu64,
                                filter->cpus, filter->gpus, filter->memory_mb,
                                (filter->memory_mb + 1023) / 1024),
                   " ");
    if (filter->queue[0])
        words_add(arena, &facts, arena_printf(arena, "queue=%s", filter->queue));
    return facts;
}

/* A node must have at least what is booked of it, and rules and ranks go by that too. */
static const Filter *with_amount(struct arena *arena, const Filter *filter,
                                 const struct amount *amount)
{
    Filter *raised = arena_memdup(arena, filter, sizeof *filter);
    raised->cpus = MAX(filter->cpus, MAX(amount->cpus, amount->cores));
    raised->gpus = MAX(filter->gpus, amount->gpus);
    raised->memory_mb = MAX(filter->memory_mb, amount->memory_mb);
    return raised;
}

static struct matcher prepare(struct arena *arena, const Policy *policy, const Filter *filter,
                              Kind kind, struct error *error)
{
    const struct amount *amount = amount_read(arena, filter->amount);
    filter = amount ? with_amount(arena, filter, amount) : filter;
    struct matcher matcher = {arena, filter, kind != KIND__MAINTENANCE && kind != KIND__JOB, amount,
                              .understood = amount || !filter->amount[0]};
    add_demands(&matcher, NULL, filter->require, PB_WORDS(filter, tolerate), error);
    PB_EACH (char, text, filter, prefer) {
        struct preference preference = {0};
        matcher.understood &=
            preference_parse(arena, text, &preference.weight, &preference.selector, error);
        ARENA_PUSH(arena, matcher.preferences, matcher.preference_count, preference);
    }
    for (size_t i = 0; policy && matcher.applies_taints && i < policy->n_rules; i++) {
        const Rule *rule = policy->rules[i];
        struct selector when;
        if (selector_parse(arena, rule->when, &when, error) &&
            !selector_unmet(&when, facts_of(arena, filter)))
            add_demands(&matcher, rule, rule->require, PB_WORDS(rule, tolerate), error);
    }
    return matcher;
}

bool fit_check_size(const Filter *filter, struct error *error)
{
    size_t bytes = 0;
    PB_EACH (char, text, filter, prefer)
        bytes += strlen(text);
    PB_EACH (char, text, filter, tolerate)
        bytes += strlen(text);
    if (bytes > PREFERENCE_BYTES_MAX)
        return error_set(error,
                         "preferences and tolerations have at most %d bytes together; shorten them",
                         PREFERENCE_BYTES_MAX);
    return true;
}

bool fit_check(struct arena *arena, const Filter *filter, struct error *error)
{
    if (strlen(filter->require) > REASON_LENGTH_MAX || filter->n_prefer > PREFERENCES_MAX ||
        filter->n_tolerate > PREFERENCES_MAX)
        return error_set(error,
                         "a selector has at most %d bytes, and there can be %d preferences and as "
                         "many tolerations",
                         REASON_LENGTH_MAX, PREFERENCES_MAX);
    return amount_check(arena, filter->amount, error) &&
           prepare(arena, NULL, filter, KIND__ADVANCE, error).understood;
}

/* Returns the first requirement that the group does not meet, or NULL. Taints are not checked. */
static const char *first_unmet(const struct matcher *matcher, const NodeGroup *group)
{
    struct arena *arena = matcher->arena;
    const Filter *filter = matcher->filter;
    if (!matcher->understood)
        return "a selector that this version cannot read";
    if (matcher->amount && amount_lacking_on(matcher->amount, group))
        return arena_printf(arena, "the %s of --share", amount_lacking_on(matcher->amount, group));
    if (group->cpus < filter->cpus)
        return arena_printf(arena, "--cpus %u", filter->cpus);
    if (group->memory_mb < filter->memory_mb)
        return arena_printf(arena, "--memory %s", memory_format(arena, filter->memory_mb));
    if (group->gpus < filter->gpus)
        return arena_printf(arena, "--gpus %u", filter->gpus);
    if (filter->queue[0] && !words_have(group->queues, group->n_queues, filter->queue))
        return arena_printf(arena, "--queue %s", filter->queue);
    for (size_t i = 0; i < matcher->demand_count; i++) {
        const Rule *rule = matcher->demands[i].rule;
        const struct requirement *unmet =
            selector_unmet(&matcher->demands[i].selector, PB_WORDS(group, labels));
        if (unmet)
            return rule ? arena_printf(arena, "%s, which the rule for '%s' requires", unmet->text,
                                       rule->when)
                        : arena_printf(arena, "--require '%s'", unmet->text);
    }
    return NULL;
}

/* The worst of a group's taints that are not tolerated, and their number. */
struct untolerated {
    enum taint_effect worst;
    const char *taint;
    uint64_t count;
};

static struct untolerated untolerated_taints(const struct matcher *matcher, const NodeGroup *group)
{
    struct untolerated untolerated = {TAINT_ANY, "", 0};
    PB_EACH (char, text, group, taints) {
        struct taint taint;
        struct error error;
        bool tolerated =
            !matcher->applies_taints || !taint_parse(matcher->arena, text, &taint, &error);
        for (size_t i = 0; !tolerated && i < matcher->toleration_count; i++)
            tolerated = toleration_matches(&matcher->tolerations[i], &taint);
        untolerated.count += !tolerated;
        if (!tolerated && taint.effect > untolerated.worst)
            untolerated = (struct untolerated){taint.effect, text, untolerated.count};
    }
    return untolerated;
}

/* Returns the memory of the largest group that is not in the cloud. */
static uint64_t usual_memory(const struct machine *machine)
{
    uint64_t memory_mb = 0;
    uint32_t most = 0;
    for (size_t i = 0; i < machine_group_count(machine); i++) {
        const nodeset *nodes;
        const NodeGroup *group = machine_group(machine, i, &nodes);
        if (!group->pool[0] && nodeset_count(nodes) > most) {
            memory_mb = group->memory_mb;
            most = nodeset_count(nodes);
        }
    }
    return memory_mb;
}

/* GPU nodes that the request prefers count as asked for, so they are not saved for others. */
static unsigned rarity_of(const struct matcher *matcher, const NodeGroup *group,
                          const char *default_queue, uint64_t usual_mb)
{
    const Filter *filter = matcher->filter;
    for (size_t i = 0; i < matcher->preference_count; i++)
        if (!selector_unmet(&matcher->preferences[i].selector, PB_WORDS(group, labels)) &&
            group->gpus)
            return 0;
    bool is_elsewhere = default_queue[0] && !filter->queue[0] && !filter->gpus &&
                        !words_have(group->queues, group->n_queues, default_queue);
    bool is_large = usual_mb && group->memory_mb / 2 >= MAX(usual_mb, filter->memory_mb);
    return (is_elsewhere ? RARE_QUEUE : 0U) | (is_large ? RARE_MEMORY : 0U) |
           (group->gpus && !filter->gpus ? RARE_GPUS : 0U);
}

static uint64_t rank_of(const struct matcher *matcher, const NodeGroup *group, uint64_t taints,
                        unsigned rarity)
{
    uint64_t missed = 0, cost = rarity;
    if (group->pool[0])
        cost = MIN(group->price + (1U << RANK_MINOR_BITS), (UINT64_C(1) << PRICE_BITS) - 1);
    for (size_t i = 0; i < matcher->preference_count; i++)
        if (selector_unmet(&matcher->preferences[i].selector, PB_WORDS(group, labels)))
            missed += matcher->preferences[i].weight;
    return (MIN(taints, TAINTS_COUNTED_MAX) << MISSED_BITS | MIN(missed, UINT16_MAX))
               << PRICE_BITS |
           cost;
}

static nodeset *tier_of(struct arena *arena, struct fit *fit, uint64_t rank)
{
    size_t at = 0;
    while (at < fit->tier_count && fit->tiers[at].rank < rank)
        at++;
    if (at == fit->tier_count || fit->tiers[at].rank != rank) {
        ARENA_PUSH(arena, fit->tiers, fit->tier_count, (struct tier){0});
        memmove(fit->tiers + at + 1, fit->tiers + at,
                (fit->tier_count - 1 - at) * sizeof *fit->tiers);
        fit->tiers[at] = (struct tier){rank, nodeset_new(arena)};
    }
    return fit->tiers[at].nodes;
}

struct fit fit_find(struct arena *arena, const struct machine *machine, const Policy *policy,
                    const Filter *filter, Kind kind)
{
    struct error error;
    struct matcher matcher = prepare(arena, policy, filter, kind, &error);
    struct fit fit = {
        nodeset_new(arena), nodeset_new(arena), nodeset_new(arena), nodeset_new(arena), NULL, 0};
    if (amount_why_unsupported(arena, matcher.amount, machine)[0])
        return fit;
    uint64_t usual_mb = usual_memory(machine);
    for (size_t i = 0; i < machine_group_count(machine); i++) {
        const nodeset *nodes;
        const NodeGroup *group = machine_group(machine, i, &nodes);
        struct untolerated untolerated = untolerated_taints(&matcher, group);
        if (untolerated.worst == TAINT_NO_EXECUTE) {
            nodeset_add_all(fit.evicted, nodes);
        } else if (!first_unmet(&matcher, group)) {
            nodeset_add_all(untolerated.worst == TAINT_NO_SCHEDULE ? fit.no_schedule : fit.nodes,
                            nodes);
            unsigned rarity = rarity_of(&matcher, group, machine_default_queue(machine), usual_mb);
            nodeset_add_all(
                tier_of(arena, &fit, rank_of(&matcher, group, untolerated.count, rarity)), nodes);
            if (rarity & RARE_GPUS && !group->pool[0])
                nodeset_add_all(fit.special, nodes);
        }
    }
    return fit;
}

/* The lowest bit is won by counting a rare queue and much memory as the same. */
void fit_prefer(struct arena *arena, struct fit *fit, const nodeset *preferred)
{
    const struct fit before = *fit;
    const uint64_t merged = RARE_QUEUE | RARE_MEMORY;
    fit->tiers = NULL;
    fit->tier_count = 0;
    for (size_t i = 0; i < before.tier_count; i++) {
        const struct tier *tier = &before.tiers[i];
        uint64_t rank = (tier->rank & ~merged) | (tier->rank & merged ? RARE_MEMORY : 0U);
        if (roaring_bitmap_intersect(tier->nodes, preferred))
            nodeset_add_all(tier_of(arena, fit, rank), nodeset_and(arena, tier->nodes, preferred));
        nodeset_add_all(tier_of(arena, fit, rank + 1),
                        nodeset_minus(arena, tier->nodes, preferred));
    }
}

/* NULL if the machine has that queue. */
static char *explain_unknown_queue(struct arena *arena, const struct machine *machine,
                                   const char *queue)
{
    struct words names = {0};
    const nodeset *nodes;
    for (size_t i = 0; i < machine_queue_count(machine); i++)
        words_add(arena, &names, machine_queue(machine, i, &nodes)->name);
    if (words_have(names.items, names.count, queue))
        return NULL;
    const char *nearest = text_nearest(queue, (const char *const *)names.items, names.count);
    return nearest
               ? arena_printf(arena, "no such queue '%s' here; the nearest name is '%s'", queue,
                              nearest)
               : arena_printf(arena, "no such queue '%s' here; its nodes are in no queues", queue);
}

char *fit_explain(struct arena *arena, const struct machine *machine, const Policy *policy,
                  const Filter *filter, Kind kind, const nodeset *nodes)
{
    char *unknown = filter->queue[0] ? explain_unknown_queue(arena, machine, filter->queue) : NULL;
    if (unknown)
        return unknown;
    struct error error;
    struct matcher matcher = prepare(arena, policy, filter, kind, &error);
    char *unsupported = amount_why_unsupported(arena, matcher.amount, machine);
    if (unsupported[0])
        return unsupported;
    struct words causes = {0};
    uint64_t *counts = ARENA_ARRAY(arena, uint64_t, machine_group_count(machine) + 1);
    for (size_t i = 0; i < machine_group_count(machine); i++) {
        const nodeset *members;
        const NodeGroup *group = machine_group(machine, i, &members);
        const char *unmet = first_unmet(&matcher, group);
        struct untolerated untolerated = untolerated_taints(&matcher, group);
        if ((!unmet && untolerated.worst < TAINT_NO_SCHEDULE) ||
            !roaring_bitmap_intersect(members, nodes))
            continue;
        char *cause =
            unmet ? arena_printf(arena, "do not meet %s", unmet)
                  : arena_printf(arena, "have a taint that takes --tolerate %s", untolerated.taint);
        size_t at = 0;
        while (at < causes.count && !text_equal(causes.items[at], cause))
            at++;
        if (at == causes.count)
            words_add(arena, &causes, cause);
        counts[at] += roaring_bitmap_and_cardinality(members, nodes);
    }
    for (size_t i = 0; i < causes.count; i++)
        causes.items[i] = arena_printf(arena, "%" PRIu64 " %s", counts[i], causes.items[i]);
    return text_join(arena, causes.items, causes.count, "; ");
}

bool fit_is_selective(const Filter *filter)
{
    return filter->cpus || filter->memory_mb || filter->gpus || filter->queue[0] ||
           filter->require[0];
}
