#include "partition/spending.h"

#include <stdlib.h>

#include "base/quantity.h"
#include "partition/state.h"
#include "plan/budget.h"
#include "runtime/persist.h"

#define REPORTED_DAYS_MAX (BUDGET_AHEAD_DAYS_MAX + 2 * BUDGET_DAYS_MAX)

struct payer {
    UT_hash_handle hh;
    struct link debits;
    Bytes charged; /* a packed StoredSpending, on the heap */
    char name[];
};

/* Puts a claim on one payer's list. A claim's debits end with one that has no payer. */
struct debit {
    struct link link;
    struct payer *payer;
    const struct claim *claim;
};

static struct payer *find(struct core *core, const char *name)
{
    struct payer *payer;
    HASH_FIND_STR(core->partition->payers, name, payer);
    return payer;
}

static struct payer *find_or_add(struct core *core, const char *name)
{
    struct payer *payer = find(core, name);
    if (!payer) {
        payer = must_alloc(sizeof *payer + strlen(name) + 1);
        memcpy(payer->name, name, strlen(name));
        HASH_ADD_STR(core->partition->payers, name, payer);
    }
    return payer;
}

static void remove_payer(struct core *core, struct payer *payer)
{
    HASH_DEL(core->partition->payers, payer);
    free(payer->charged.data);
    free(payer);
}

static void keep(struct payer *payer, Bytes charged)
{
    free(payer->charged.data);
    payer->charged =
        (Bytes){charged.len, charged.len ? must_memdup(charged.data, charged.len) : NULL};
}

static void add_charged(struct core *core, const struct payer *payer, struct daily daily)
{
    const StoredSpending *stored = PB_UNPACK(core->arena, stored_spending, payer->charged);
    for (size_t i = 0; i < stored->n_days; i++)
        if (stored->days[i] - daily.first_day < daily.day_count)
            daily.node_seconds[stored->days[i] - daily.first_day] += stored->node_seconds[i];
}

/* Days that no budget can reach any more are forgotten. */
static void charge(struct core *core, struct payer *payer, uint64_t weight, int64_t start,
                   int64_t end)
{
    uint32_t today = (uint32_t)(core->clock->passed / DAY), count = MIN(today + 1, BUDGET_DAYS_MAX);
    struct daily daily = daily_new(core->arena, today + 1 - count, count);
    StoredSpending *stored = PB_NEW(core->arena, stored_spending);
    add_charged(core, payer, daily);
    daily_add(daily, weight, start, end);
    for (uint32_t i = 0; i < count; i++) {
        if (daily.node_seconds[i]) {
            PB_ADD(core->arena, stored, days, daily.first_day + i);
            PB_ADD(core->arena, stored, node_seconds, daily.node_seconds[i]);
        }
    }
    keep(payer, pb_pack(core->arena, stored));
    persist_item(core, SPENDING_PREFIX, payer->name, stored, LAZY);
}

void spending_add_claim(struct core *core, struct claim *claim, const char *payers)
{
    struct words names = text_split(core->arena, payers, ",");
    claim->occupant.is_self_service = names.count;
    claim->debits = names.count ? must_alloc((names.count + 1) * sizeof *claim->debits) : NULL;
    for (size_t i = 0; i < names.count; i++) {
        claim->debits[i] =
            (struct debit){.payer = find_or_add(core, names.items[i]), .claim = claim};
        list_append(&claim->debits[i].payer->debits, &claim->debits[i].link);
    }
}

void spending_remove_claim(struct core *core, struct claim *claim)
{
    const struct occupant *own = &claim->occupant;
    int64_t start = MAX(own->start, claim->since), end = MIN(own->end, core->clock->passed);
    for (struct debit *debit = claim->debits; debit && debit->payer; debit++) {
        link_remove(&debit->link);
        if (claim_is_committed(claim) && start < end)
            charge(core, debit->payer, claim_weight(core, claim), start, end);
        if (!debit->payer->charged.len && list_is_empty(&debit->payer->debits))
            remove_payer(core, debit->payer);
    }
    free(claim->debits);
    claim->debits = NULL;
}

char *spending_payers(struct core *core, const struct claim *claim)
{
    struct text names = {.arena = core->arena};
    for (const struct debit *debit = claim->debits; debit && debit->payer; debit++) {
        text_separate(&names, ",");
        text_add(&names, debit->payer->name);
    }
    return text_string(&names);
}

static void add_claim(struct core *core, const struct claim *claim, const char *id,
                      struct daily others, struct daily own)
{
    const struct occupant *occupant = &claim->occupant;
    uint64_t weight = claim_weight(core, claim);
    int64_t now = core->clock->now,
            start = MAX(occupant->start, claim_is_committed(claim) ? claim->since : now);
    if (!text_equal(claim->entry->id, id)) {
        daily_add(others, weight, start, occupant->end);
    } else if (claim_is_committed(claim)) {
        daily_add(others, weight, start, MIN(occupant->end, now));
        daily_add(own, weight, MAX(start, now), occupant->end);
    }
}

void spending_report(struct core *core, const char *id, const SpendingQuery *query, Reply *reply)
{
    for (size_t i = 0; i < MIN(query->n_payers, PAYERS_MAX); i++) {
        Spending *spending = pb_copy(core->arena, query->payers[i]);
        struct payer *payer = find(core, spending->payer);
        if (!payer || spending->day_count > REPORTED_DAYS_MAX)
            continue;
        struct daily others = daily_new(core->arena, spending->first_day, spending->day_count),
                     own = daily_new(core->arena, spending->first_day, spending->day_count);
        add_charged(core, payer, others);
        LIST_EACH (struct debit, debit, &payer->debits, link)
            add_claim(core, debit->claim, id, others, own);
        spending->node_seconds = others.node_seconds;
        spending->own = own.node_seconds;
        spending->n_node_seconds = spending->n_own = spending->day_count;
        PB_ADD(core->arena, reply, spending, spending);
    }
}

bool spending_load(struct core *core, const char *payer, Bytes value)
{
    const StoredSpending *stored = PB_UNPACK(core->arena, stored_spending, value);
    if (!stored || stored->n_days != stored->n_node_seconds)
        return false;
    keep(find_or_add(core, payer), value);
    return true;
}

void spending_destroy(struct core *core)
{
    while (core->partition->payers)
        remove_payer(core, core->partition->payers);
}
