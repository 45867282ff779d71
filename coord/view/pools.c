#include "view/pools.h"

#include <stdlib.h>

#include "base/invariant.h"
#include "base/quantity.h"

static int ascending(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

struct boot_times pool_boot_times(struct arena *arena, const PoolReport *pool)
{
    size_t count = pool->n_boot_ms;
    if (!count)
        return (struct boot_times){0};
    uint32_t *times = arena_memdup(arena, pool->boot_ms, count * sizeof *times);
    qsort(times, count, sizeof *times, ascending);
    return (struct boot_times){times[count / 2], times[count - 1]};
}

struct words pool_warnings(struct arena *arena, const PoolReport *pool)
{
    struct words warnings = {0};
    int64_t longest = (pool_boot_times(arena, pool).longest_ms + 999) / 1000;
    if (pool->shortage[0])
        words_add(arena, &warnings,
                  pool->is_halted
                      ? arena_printf(arena, "%s; mend that, then run 'systemctl reload resvd'",
                                     pool->shortage)
                      : pool->shortage);
    if (pool->error[0])
        words_add(arena, &warnings, pool->error);
    words_add_copies(arena, &warnings, PB_WORDS(pool, errors));
    if (pool->leaked)
        words_add(arena, &warnings,
                  arena_printf(arena, "%u of its instances should be gone, and cost money",
                               pool->leaked));
    if (longest > pool->lead && pool->nodes[0])
        words_add(arena, &warnings,
                  arena_printf(arena,
                               "its lead, %s, is too short: a boot took %s, so resv starts "
                               "earlier. Make \"lead\" %s or more",
                               duration_format(arena, pool->lead), duration_format(arena, longest),
                               duration_format(arena, longest + longest / 4 + 1)));
    return warnings;
}

json_object *render_pool(struct arena *arena, const PoolReport *pool)
{
    json_object *json = json_object_new_object();
    struct boot_times boots = pool_boot_times(arena, pool);
    struct words warnings = pool_warnings(arena, pool);
    json_put_text(json, "partition", pool->partition);
    json_put_text(json, "pool", pool->name);
    json_put_text(json, "hosts", pool->nodes);
    json_put_number(json, "node_count", pool->node_count);
    json_put_text(json, "mode", pool->observes ? "observe" : "active");
    json_put_number(json, "lead_seconds", (uint64_t)pool->lead);
    json_put_decimal(arena, json, "price", (double)pool->price / MONEY_UNIT);
    json_object *measured = json_put_object(json, "boots");
    json_put_number(measured, "count", pool->n_boot_ms);
    json_put_decimal(arena, measured, "median_seconds", (double)boots.median_ms / 1000);
    json_put_decimal(arena, measured, "longest_seconds", (double)boots.longest_ms / 1000);
    json_put_number(json, "leaked", pool->leaked);
    json_put_number(json, "late", pool->late);
    json_put_flag(json, "halted", pool->is_halted);
    json_put_number(json, "full_lead_seconds", (uint64_t)MAX(pool->full_lead, pool->lead));
    if (pool->capacity->id[0]) {
        json_object *capacity = json_put_object(json, "capacity_reservation");
        json_put_text(capacity, "id", pool->capacity->id);
        json_put_number(capacity, "count", pool->capacity->count);
        json_put_flag(capacity, "active", pool->capacity->is_active);
    }
    json_object *checks = pool->n_findings ? json_put_array(json, "checks") : NULL;
    PB_EACH (Finding, finding, pool, findings) {
        json_object *item = json_add_object(checks);
        json_put_text(item, "check", finding->what);
        json_put_flag(item, "ok", !finding->problem[0]);
        json_put_text(item, "problem", finding->problem[0] ? finding->problem : NULL);
        json_put_text(item, "note", finding->note[0] ? finding->note : NULL);
    }
    json_put(json, "warnings", render_texts(warnings.items, warnings.count));
    json_object *nodes = json_put_array(json, "nodes");
    PB_EACH (CloudNodeReport, node, pool, busy) {
        json_object *item = json_add_object(nodes);
        const char *const texts[][2] = {
            {"why", node->wanted},        {"reservation", node->reservation},
            {"cloud", node->cloud},       {"scheduler", node->scheduler},
            {"instance", node->instance}, {"type", node->choice},
            {"address", node->address},   {"note", node->note}};
        json_put_text(item, "node", node->node);
        json_put_flag(item, "wanted", node->wanted[0]);
        json_put_flag(item, "ready", node->ready);
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            json_put_text(item, texts[i][0], texts[i][1][0] ? texts[i][1] : NULL);
    }
    return json;
}

json_object *render_pools(struct arena *arena, const Reply *cloud, struct words partitions)
{
    json_object *json = json_object_new_array();
    PB_EACH (PoolReport, pool, cloud, pools)
        if (filter_allows(partitions, pool->partition))
            json_object_array_add(json, render_pool(arena, pool));
    return json;
}
