#include "plan/quota.h"

#include <inttypes.h>

#include <strings.h>

#include "base/invariant.h"

/* Slurm takes an account's name in any case. */
static bool names_account(const char *accounts, const char *account)
{
    size_t length = strlen(account);
    for (const char *at = accounts; at; at = strchr(at, ',') ? strchr(at, ',') + 1 : NULL)
        if (strncasecmp(at, account, length) == 0 && (!at[length] || at[length] == ','))
            return true;
    return false;
}

bool quota_applies(const struct view *view, const Want *want)
{
    if (want_is_urgent(want))
        return false;
    for (size_t i = 0; view->policy && i < view->policy->n_quotas; i++)
        if (view->kind != KIND__MAINTENANCE &&
            names_account(want->accounts, view->policy->quotas[i]->account))
            return true;
    return view->max_share > 0;
}

/* Usage rises only where a claim starts. Sets are needed because claims of one reservation may
 * overlap. The front of `claims` is reused for those that have not ended. */
static struct footprint peak_of(const struct view *view, struct occupants claims, int64_t start)
{
    struct footprint peak = {0};
    for (size_t i = 0, open = 0; i < claims.count; i++) {
        int64_t moment = MAX(claims.items[i]->start, start);
        claims.items[open++] = claims.items[i];
        if (i + 1 < claims.count && claims.items[i + 1]->start <= moment)
            continue;
        nodeset *whole = roaring_bitmap_create();
        struct footprint used = {0};
        for (size_t k = open; k--;) {
            const struct occupant *claim = claims.items[k];
            if (claim->end <= moment) {
                claims.items[k] = claims.items[--open];
            } else if (claim->amount) {
                struct footprint part =
                    amount_footprint(claim->amount, view->machine, claim->nodes);
                used = (struct footprint){used.weight + part.weight, used.cpus + part.cpus};
            } else {
                nodeset_add_all(whole, claim->nodes);
            }
        }
        peak = (struct footprint){
            MAX(peak.weight, used.weight + nodeset_count(whole) * NODE_WEIGHT),
            MAX(peak.cpus, used.cpus + machine_total(view->machine, whole).cpus)};
        nodeset_free(whole);
    }
    return peak;
}

static void apply(struct text *why, uint64_t *left, const Quota *quota, uint32_t limit,
                  uint64_t used, uint64_t scale)
{
    if (!limit)
        return;
    *left = MIN(*left, limit * scale - MIN(limit * scale, used));
    text_separate(why, "; ");
    text_addf(why, "the quota of account %s is %u %s, and it has %.10g then", quota->account, limit,
              scale == NODE_WEIGHT ? "nodes" : "CPUs", (double)used / (double)scale);
}

/* A slot may keep as many nodes as it has, for as long as it has them. */
static uint64_t left_of_share(struct text *why, const struct view *view, const Want *want,
                              struct occupants around, struct occurrence window,
                              bool committed_only)
{
    struct occupants claims = {0};
    uint64_t had = 0;
    for (size_t i = 0; i < around.count; i++) {
        struct occupant *claim = around.items[i];
        bool is_own = text_equal(claim->holder, view->id);
        if (is_own && claim->use == USE_COMMITTED && claim->slot == want->slot &&
            claim->start <= window.start && claim->end >= window.end)
            had = MAX(had, amount_footprint(claim->amount, view->machine, claim->nodes).weight);
        if (!is_own && claim->is_self_service && (!committed_only || claim->use == USE_COMMITTED))
            ARENA_PUSH(why->arena, claims.items, claims.count, claim);
    }
    uint64_t open = view_open_share(view, nodeset_count(machine_present(view->machine))),
             used = peak_of(view, claims, window.start).weight;
    text_separate(why, "; ");
    text_addf(why,
              "%" PRIu64 " node%s open to self-service (max_share), of which %.10g %s booked then",
              open, open == 1 ? " is" : "s are", (double)used / NODE_WEIGHT,
              used == NODE_WEIGHT ? "is" : "are");
    return MAX(open * NODE_WEIGHT - MIN(open * NODE_WEIGHT, used), had);
}

struct allowance quota_allowance(struct arena *arena, const struct view *view, const Want *want,
                                 int64_t start, int64_t end, bool committed_only)
{
    struct allowance allowance = {UINT64_MAX, UINT64_MAX, NULL};
    struct text why = {.arena = arena};
    struct occupants around = calendar_during(arena, view->calendar, start, end);
    PB_EACH (Quota, quota, view->policy, quotas) {
        struct occupants claims = {0};
        if (!names_account(want->accounts, quota->account))
            continue;
        for (size_t i = 0; i < around.count; i++) {
            struct occupant *claim = around.items[i];
            if (claim->accounts && !claim->maintenance &&
                (!committed_only || claim->use == USE_COMMITTED) &&
                !text_equal(claim->holder, view->id) &&
                names_account(claim->accounts, quota->account))
                ARENA_PUSH(arena, claims.items, claims.count, claim);
        }
        struct footprint peak = peak_of(view, claims, start);
        apply(&why, &allowance.weight, quota, quota->nodes, peak.weight, NODE_WEIGHT);
        apply(&why, &allowance.cpus, quota, quota->cpus, peak.cpus, 1);
    }
    if (view->max_share > 0) {
        uint64_t left = left_of_share(&why, view, want, around, (struct occurrence){start, end},
                                      committed_only);
        allowance.weight = MIN(allowance.weight, left);
    }
    allowance.why = why.bytes;
    return allowance;
}

static bool is_allowed(const struct view *view, const struct vacancy *vacancy, const nodeset *nodes,
                       struct allowance allowance)
{
    struct footprint used = amount_footprint(vacancy->amount, view->machine, nodes);
    return used.weight <= allowance.weight && used.cpus <= allowance.cpus;
}

static uint64_t most_nodes(const struct vacancy *vacancy, struct allowance allowance)
{
    return vacancy->amount ? allowance.weight : allowance.weight / NODE_WEIGHT;
}

/* The most of `nodes` that are allowed, in the order in which they would be picked. */
static nodeset *best_allowed(struct arena *arena, const struct view *view,
                             const struct vacancy *vacancy, const nodeset *nodes,
                             struct allowance allowance)
{
    uint32_t low = 0, high = (uint32_t)MIN(nodeset_count(nodes), most_nodes(vacancy, allowance));
    while (low < high) {
        uint32_t middle = high - (high - low) / 2;
        if (is_allowed(view, vacancy, vacancy_pick(arena, vacancy, nodes, middle), allowance))
            low = middle;
        else
            high = middle - 1;
    }
    return vacancy_pick(arena, vacancy, nodes, low);
}

/* Where the best nodes are too large for the quota, the largest are left out until enough fit. */
static nodeset *allowed_of(struct arena *arena, const struct view *view, const Want *want,
                           const struct vacancy *vacancy, const nodeset *nodes,
                           struct allowance allowance)
{
    nodeset *best = best_allowed(arena, view, vacancy, nodes, allowance),
            *rest = nodeset_copy(arena, nodes);
    while (!vacancy->amount &&
           nodeset_count(best) < MIN(want->count, most_nodes(vacancy, allowance))) {
        const nodeset *largest = NULL;
        uint32_t most = 0;
        for (size_t i = 0; i < machine_group_count(view->machine); i++) {
            const nodeset *members;
            uint32_t cpus = machine_group(view->machine, i, &members)->cpus;
            const nodeset *spare =
                nodeset_minus(arena, nodeset_and(arena, members, rest), vacancy->keepable);
            if (cpus > most && !nodeset_is_empty(spare)) {
                most = cpus;
                largest = spare;
            }
        }
        if (!largest)
            break;
        nodeset_remove_all(rest, largest);
        nodeset *other = best_allowed(arena, view, vacancy, rest, allowance);
        best = nodeset_count(other) > nodeset_count(best) ? other : best;
    }
    return best;
}

void quota_limit(struct arena *arena, const struct view *view, const Want *want,
                 struct vacancy *vacancy)
{
    if (!quota_applies(view, want))
        return;
    struct allowance sure = quota_allowance(arena, view, want, want->start, want->end, false);
    nodeset *possible = nodeset_copy(arena, vacancy->free);
    nodeset_add_all(possible, vacancy->undecided);
    nodeset *free = allowed_of(arena, view, want, vacancy, vacancy->free, sure);
    uint32_t hoped =
        nodeset_count(allowed_of(arena, view, want, vacancy, possible,
                                 quota_allowance(arena, view, want, want->start, want->end, true)));
    if (hoped < nodeset_count(possible))
        vacancy->quota = sure.why;
    vacancy->free = free;
    roaring_bitmap_and_inplace(vacancy->keepable, free);
    roaring_bitmap_and_inplace(vacancy->sound, free);
    vacancy->undecided = vacancy_pick(arena, vacancy, nodeset_minus(arena, possible, free),
                                      hoped - MIN(hoped, nodeset_count(free)));
}
