#include "plan/budget.h"

#include <ctype.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "plan/amount.h"

struct words budget_payers(struct arena *arena, const char *accounts, const char *booker)
{
    struct words payers = text_split(arena, accounts, ",");
    for (size_t i = 0; i < payers.count; i++) {
        payers.items[i] = arena_printf(arena, "account %s", payers.items[i]);
        /* Slurm takes an account's name in any case. */
        for (char *at = payers.items[i]; *at; at++)
            *at = (char)tolower((unsigned char)*at);
    }
    words_sort(&payers);
    payers.count = MIN(payers.count, PAYERS_MAX + 1);
    if (!payers.count)
        words_add(arena, &payers, arena_printf(arena, "user %s", booker));
    return payers;
}

struct daily daily_new(struct arena *arena, uint32_t first_day, uint32_t day_count)
{
    return (struct daily){first_day, day_count, ARENA_ARRAY(arena, uint64_t, day_count)};
}

void daily_add(struct daily daily, uint64_t weight, int64_t start, int64_t end)
{
    start = MAX(start, daily.first_day * DAY);
    end = MIN(end, ((int64_t)daily.first_day + daily.day_count) * DAY);
    for (int64_t next; start < end; start = next) {
        next = MIN(end, (start / DAY + 1) * DAY);
        daily.node_seconds[start / DAY - daily.first_day] += weight_seconds(weight, next - start);
    }
}

struct overrun budget_find_overrun(const Budget *budget, struct daily others, struct daily own,
                                   struct daily had)
{
    struct overrun worst = {0};
    uint64_t of_others = 0, of_own = 0, of_had = 0;
    for (uint32_t day = 0; day < own.day_count; day++) {
        of_others += others.node_seconds[day];
        of_own += own.node_seconds[day];
        of_had += had.node_seconds[day];
        if (day >= budget->days) {
            of_others -= others.node_seconds[day - budget->days];
            of_own -= own.node_seconds[day - budget->days];
            of_had -= had.node_seconds[day - budget->days];
        }
        if (of_own > of_had && of_others + of_own > MAX(budget->node_seconds, worst.total))
            worst = (struct overrun){of_others + of_own, of_own,
                                     own.first_day + day + 1 - budget->days};
    }
    return worst;
}
