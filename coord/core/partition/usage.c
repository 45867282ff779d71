#include "partition/usage.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/quantity.h"
#include "partition/state.h"
#include "runtime/persist.h"
#include "runtime/reply.h"

/* A key must fit the store, so a very long list of accounts is cut. */
#define ACCOUNTS_LENGTH_MAX 400
/* A report looks no further ahead. */
#define AHEAD_MAX (10 * 366 * DAY)
/* These keep one report under some tens of milliseconds. */
#define WORK_MAX 400000
#define ROWS_MAX 30000

struct usage {
    UT_hash_handle hh;
    uint64_t node_seconds, cost;
    char name[]; /* DAY/ACCOUNTS */
};

/* A new item lives in the arena, or on the heap if `arena` is NULL. */
static struct usage *find_or_add(struct arena *arena, struct usage **index, const char *name)
{
    struct usage *usage;
    HASH_FIND_STR(*index, name, usage);
    if (!usage) {
        size_t size = sizeof *usage + strlen(name) + 1;
        usage = arena ? arena_alloc(arena, size) : must_alloc(size);
        memcpy(usage->name, name, strlen(name));
        HASH_ADD_STR(*index, name, usage);
    }
    return usage;
}

/* Where the claims' days are added up. */
struct tally {
    struct usage **index;
    struct arena *arena; /* NULL for what is charged */
    size_t work;         /* a day counts 1, or 4 if its item had to be looked up */
    /* Claims come in the order of their starts, so the next is often for the same item. */
    struct usage *last;
    int64_t last_day;
    const char *last_accounts;
};

static struct usage *item_for(struct core *core, struct tally *tally, int64_t day,
                              const char *accounts)
{
    if (!tally->last || day != tally->last_day || !text_equal(accounts, tally->last_accounts))
        tally->last =
            find_or_add(tally->arena, tally->index,
                        arena_printf(core->arena, "%" PRId64 "/%s", day,
                                     text_shorten(core->arena, accounts, ACCOUNTS_LENGTH_MAX)));
    tally->last_day = day;
    tally->last_accounts = accounts;
    return tally->last;
}

static void add_by_day(struct core *core, struct tally *tally, const struct claim *claim,
                       int64_t from, int64_t to)
{
    const struct occupant *own = &claim->occupant;
    from = MAX(from, MAX(own->start, claim->since));
    to = MIN(to, own->end);
    if (!claim_is_committed(claim) || own->maintenance || from >= to)
        return;
    uint64_t price = machine_total(core->partition->machine, own->nodes).price;
    for (int64_t next; from < to; from = next) {
        next = MIN(to, (from / DAY + 1) * DAY);
        const struct usage *before = tally->last;
        struct usage *usage = item_for(core, tally, from / DAY, text_or_empty(own->accounts));
        StoredUsage stored = STORED_USAGE__INIT;
        stored.node_seconds = usage->node_seconds +=
            nodeset_count(own->nodes) * (uint64_t)(next - from);
        stored.cost = usage->cost += money_for(price, next - from);
        tally->work += usage == before ? 1 : 4;
        if (!tally->arena)
            persist_item(core, USAGE_PREFIX, usage->name, &stored, LAZY);
    }
}

void usage_charge(struct core *core, const struct claim *claim)
{
    add_by_day(core, &(struct tally){.index = &core->partition->usage}, claim, 0,
               core->clock->passed);
}

static void add_rows(struct core *core, const struct usage *usage, const UsageQuery *period,
                     bool booked, Reply *reply)
{
    for (; usage; usage = usage->hh.next) {
        int64_t day = strtoll(usage->name, NULL, 10) * DAY;
        if (day < period->start || day >= period->end)
            continue;
        UsageRow *row = PB_NEW(core->arena, usage_row);
        row->accounts = strchr(usage->name, '/') + 1;
        row->day = day;
        row->node_seconds = usage->node_seconds;
        row->cost = usage->cost;
        row->booked = booked;
        PB_ADD(core->arena, reply, usage, row);
    }
}

void usage_report(struct core *core, const UsageQuery *period, Reply *reply)
{
    struct usage *running = NULL, *booked = NULL;
    struct tally so_far = {&running, core->arena}, to_come = {&booked, core->arena};
    int64_t end = MIN((period->end + DAY - 1) / DAY * DAY, core->clock->now + AHEAD_MAX);
    struct occupants occupants =
        calendar_during(core->arena, core->partition->calendar, period->start, end);
    bool fits = true;
    for (size_t i = 0; i < occupants.count && fits; i++) {
        const struct claim *claim = claim_of(occupants.items[i]);
        if (claim) {
            add_by_day(core, &so_far, claim, period->start, MIN(end, core->clock->now));
            add_by_day(core, &to_come, claim, MAX(period->start, core->clock->now), end);
        }
        fits = so_far.work + to_come.work <= WORK_MAX &&
               HASH_COUNT(running) + HASH_COUNT(booked) <= ROWS_MAX;
    }
    if (fits) {
        add_rows(core, core->partition->usage, period, false, reply);
        add_rows(core, running, period, false, reply);
        add_rows(core, booked, period, true, reply);
    } else {
        reply->failure = reply_failure(core, FAILURE__STATUS__BAD_INPUT, "too_large",
                                       "%s has too much booked in that period for one report; ask "
                                       "for a shorter one with --start and --end",
                                       core->self->name)
                             ->failure;
    }
    HASH_CLEAR(hh, running);
    HASH_CLEAR(hh, booked);
}

bool usage_load(struct core *core, const char *name, Bytes value)
{
    const StoredUsage *stored = PB_UNPACK(core->arena, stored_usage, value);
    size_t digits = strspn(name, "0123456789");
    if (!stored || !digits || digits > 7 || name[digits] != '/')
        return false;
    struct usage *usage = find_or_add(NULL, &core->partition->usage, name);
    usage->node_seconds = stored->node_seconds;
    usage->cost = stored->cost;
    return true;
}

void usage_destroy(struct core *core)
{
    struct usage *usage = core->partition->usage;
    HASH_CLEAR(hh, core->partition->usage);
    for (struct usage *next; usage; usage = next) {
        next = usage->hh.next;
        free(usage);
    }
}
