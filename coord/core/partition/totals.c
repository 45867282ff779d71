#include "partition/totals.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/quantity.h"
#include "partition/state.h"
#include "runtime/persist.h"

#define ACCOUNTS_LENGTH_MAX 400
/* These keep one report under some tens of milliseconds. */
#define WORK_MAX 400000
#define ROWS_MAX 30000
/* A day counts 1 as work, or this if its row had to be looked up. */
#define LOOKUP_WORK 4

#define DETAILS (USAGE_QUERY__DETAIL__RESERVATIONS + 1)
/* The table for what earlier releases have charged. */
#define RELEASED USAGE_QUERY__DETAIL__RESERVED_ONLY

struct total {
    UT_hash_handle hh;
    uint64_t key;
    UsageRow row;
};

struct day_totals {
    UT_hash_handle hh;
    int64_t day;
    struct total *tables[DETAILS];
};

struct rows {
    UsageRow **items;
    size_t count;
};

struct tally {
    struct core *core;
    const UsageQuery *query;
    const char *only_user;
    struct total *totals;
    /* Stored rows that go into the reply as they are. The use of the second kind is not known. */
    struct rows whole, released;
    size_t work;
    struct total *last; /* claims come in the order of their starts, so it is often the next too */
};

/* Hashes all that tells rows apart, but for the day. */
static uint64_t key_of(const UsageRow *row)
{
    uint64_t key =
        hash_text(hash_text(hash_text(row->booked != 0, row->id), row->user), row->accounts);
    return row->license[0] ? hash_text(key, row->license) : key;
}

/* Clears what rows of that detail are not told apart by. */
static UsageRow reduce(UsageRow row, UsageQuery__Detail detail)
{
    if (detail != USAGE_QUERY__DETAIL__RESERVATIONS)
        row.id = row.name = row.creator = "";
    if (detail < USAGE_QUERY__DETAIL__USERS)
        row.user = "";
    return row;
}

/* The part of the charge from `start` to the end of that day. */
static UsageRow day_of(const struct charge *charge, int64_t start)
{
    UsageRow row = USAGE_ROW__INIT;
    int64_t seconds = MIN(charge->end, (start / DAY + 1) * DAY) - start;
    uint64_t amount = weight_seconds(charge->weight, seconds);
    row.day = start / DAY * DAY;
    row.id = pb_text(charge->id);
    row.name = pb_text(charge->name);
    row.creator = pb_text(charge->creator);
    row.user = pb_text(charge->user);
    row.accounts = pb_text(charge->accounts);
    row.booked = charge->kind == CHARGE_BOOKED;
    row.cost = money_for(charge->price, seconds);
    row.license = pb_text(text_or_empty(charge->license));
    *(charge->license               ? &row.license_seconds
      : charge->kind <= CHARGE_LEAD ? &row.node_seconds
                                    : &row.used_node_seconds) = amount;
    row.lead_node_seconds = charge->kind == CHARGE_LEAD ? amount : 0;
    row.polled_node_seconds = charge->kind == CHARGE_POLLED ? amount : 0;
    return row;
}

static void add_amounts(UsageRow *sum, const UsageRow *more)
{
    sum->node_seconds += more->node_seconds;
    sum->cost += more->cost;
    sum->license_seconds += more->license_seconds;
    sum->lead_node_seconds += more->lead_node_seconds;
    sum->used_node_seconds += more->used_node_seconds;
    sum->polled_node_seconds += more->polled_node_seconds;
}

static void take_back_use(UsageRow *sum, const UsageRow *less)
{
    sum->used_node_seconds -= MIN(sum->used_node_seconds, less->used_node_seconds);
    sum->polled_node_seconds -= MIN(sum->polled_node_seconds, less->polled_node_seconds);
}

static char *append_text(char **space, const char *text)
{
    char *copy = *space;
    *space = stpcpy(copy, text) + 1;
    return copy;
}

/* It has the row's labels, on the heap, and no amounts. */
static struct total *new_total(const UsageRow *row)
{
    struct total *total =
        must_alloc(sizeof *total + strlen(row->id) + strlen(row->name) + strlen(row->creator) +
                   strlen(row->user) + strlen(row->accounts) + strlen(row->license) + 6);
    char *space = (char *)(total + 1);
    usage_row__init(&total->row);
    total->key = key_of(row);
    total->row.day = row->day;
    total->row.id = append_text(&space, row->id);
    total->row.name = append_text(&space, row->name);
    total->row.creator = append_text(&space, row->creator);
    total->row.user = append_text(&space, row->user);
    total->row.accounts = append_text(&space, row->accounts);
    total->row.license = append_text(&space, row->license);
    return total;
}

/* Finds or adds it. A reservation that was renamed gets its new name. */
static struct total *stored_total(struct core *core, UsageQuery__Detail detail, const UsageRow *row)
{
    struct day_totals *day;
    struct total *found;
    uint64_t key = key_of(row);
    HASH_FIND(hh, core->partition->days, &row->day, sizeof row->day, day);
    if (!day) {
        day = must_alloc(sizeof *day);
        day->day = row->day;
        HASH_ADD(hh, core->partition->days, day, sizeof day->day, day);
    }
    HASH_FIND(hh, day->tables[detail], &key, sizeof key, found);
    if (found && text_equal(found->row.name, row->name))
        return found;
    struct total *total = new_total(row);
    HASH_REPLACE(hh, day->tables[detail], key, sizeof key, total, found);
    if (found)
        add_amounts(&total->row, &found->row);
    free(found);
    return total;
}

static void apply(struct core *core, const struct charge *whole,
                  void (*change)(UsageRow *sum, const UsageRow *part))
{
    struct charge charge = *whole;
    charge.accounts = text_shorten(core->arena, charge.accounts, ACCOUNTS_LENGTH_MAX);
    for (int64_t at = charge.start; at < charge.end; at = (at / DAY + 1) * DAY) {
        for (int detail = USAGE_QUERY__DETAIL__ACCOUNTS; detail < DETAILS; detail++) {
            UsageRow part = reduce(day_of(&charge, at), detail);
            struct total *total = stored_total(core, detail, &part);
            change(&total->row, &part);
            persist_item(core, TOTAL_PREFIX,
                         arena_printf(core->arena, "%" PRId64 "/%d/%016" PRIx64, at / DAY, detail,
                                      total->key),
                         &total->row, LAZY);
        }
    }
}

void totals_charge(struct core *core, const struct charge *charge)
{
    apply(core, charge, add_amounts);
}

void totals_refund(struct core *core, const struct charge *charge)
{
    apply(core, charge, take_back_use);
}

bool tally_is_too_large(const struct tally *tally)
{
    return tally->work > WORK_MAX || HASH_COUNT(tally->totals) > ROWS_MAX;
}

/* Leaves in the row only what the report may show. Returns false if that is nothing. */
static bool make_visible(const struct tally *tally, UsageRow *row)
{
    UsageQuery__Detail detail = tally->query->detail;
    bool by_reservation = detail == USAGE_QUERY__DETAIL__RESERVATIONS;
    if (tally->only_user && !text_equal(row->user, tally->only_user)) {
        if (!by_reservation || !text_equal(row->creator, tally->only_user))
            return false;
        row->accounts = "";
    }
    if (tally->only_user && !text_equal(row->creator, tally->only_user))
        row->id = row->name = row->creator = "";
    *row = reduce(*row, detail);
    row->user = by_reservation ? "" : row->user;
    return true;
}

static bool is_last_for(const struct tally *tally, const UsageRow *row)
{
    const UsageRow *last = tally->last ? &tally->last->row : NULL;
    return last && last->day == row->day && last->booked == row->booked &&
           text_equal(last->accounts, row->accounts) && text_equal(last->id, row->id) &&
           text_equal(last->user, row->user) && text_equal(last->license, row->license);
}

static struct total *tally_total(struct tally *tally, const UsageRow *row)
{
    struct total *total;
    bool by_day = tally->query->detail < USAGE_QUERY__DETAIL__USERS;
    uint64_t key = hash_numbers(key_of(row), &row->day, by_day);
    tally->work += LOOKUP_WORK - 1;
    HASH_FIND(hh, tally->totals, &key, sizeof key, total);
    if (total)
        return total;
    total = ARENA_NEW(tally->core->arena, struct total);
    usage_row__init(&total->row);
    total->key = key;
    total->row.booked = row->booked;
    total->row.id = row->id;
    total->row.user = row->user;
    total->row.license = row->license;
    total->row.accounts = text_shorten(tally->core->arena, row->accounts, ACCOUNTS_LENGTH_MAX);
    HASH_ADD(hh, tally->totals, key, sizeof key, total);
    return total;
}

static void add_row(struct tally *tally, UsageRow row)
{
    tally->work++;
    if (!make_visible(tally, &row))
        return;
    if (!is_last_for(tally, &row))
        tally->last = tally_total(tally, &row);
    UsageRow *sum = &tally->last->row;
    add_amounts(sum, &row);
    if (row.day < sum->day)
        return;
    sum->day = row.day;
    sum->name = row.name;
    sum->creator = row.creator;
}

static void copy_rows(struct arena *arena, struct rows *rows, const struct total *total)
{
    for (; total; total = total->hh.next)
        ARENA_PUSH(arena, rows->items, rows->count,
                   arena_memdup(arena, &total->row, sizeof total->row));
}

static void add_stored_day(struct tally *tally, const struct day_totals *day)
{
    UsageQuery__Detail detail =
        MAX(tally->query->detail,
            tally->only_user ? USAGE_QUERY__DETAIL__USERS : USAGE_QUERY__DETAIL__ACCOUNTS);
    if (!tally->only_user)
        copy_rows(tally->core->arena, &tally->released, day->tables[RELEASED]);
    if (detail == USAGE_QUERY__DETAIL__ACCOUNTS) {
        copy_rows(tally->core->arena, &tally->whole, day->tables[detail]);
        return;
    }
    for (const struct total *total = day->tables[detail]; total && !tally_is_too_large(tally);
         total = total->hh.next)
        add_row(tally, total->row);
}

struct tally *tally_begin(struct core *core, const UsageQuery *query, const char *only_user)
{
    struct tally *tally = ARENA_NEW(core->arena, struct tally);
    *tally = (struct tally){.core = core, .query = query, .only_user = only_user};
    for (const struct day_totals *day = core->partition->days; day; day = day->hh.next)
        if (day->day >= query->start && day->day < query->end)
            add_stored_day(tally, day);
    return tally;
}

void tally_add(struct tally *tally, const struct charge *charge)
{
    for (int64_t at = MAX(charge->start, tally->query->start);
         at < charge->end && at / DAY * DAY < tally->query->end && !tally_is_too_large(tally);
         at = (at / DAY + 1) * DAY)
        add_row(tally, day_of(charge, at));
}

static void add_to_reply(const struct tally *tally, UsageRow *row, UsageSource source, Reply *reply)
{
    bool has_use =
        row->used_node_seconds && tally->query->detail != USAGE_QUERY__DETAIL__RESERVED_ONLY;
    row->source = source;
    if (row->node_seconds || has_use ||
        (row->license_seconds && tally->query->detail != USAGE_QUERY__DETAIL__RESERVED_ONLY))
        PB_ADD(tally->core->arena, reply, usage, row);
}

void tally_end(struct tally *tally, UsageSource source, Reply *reply)
{
    bool fits = !tally_is_too_large(tally);
    for (size_t i = 0; fits && i < tally->released.count; i++)
        add_to_reply(tally, tally->released.items[i], USAGE_SOURCE__NO_SOURCE, reply);
    for (size_t i = 0; fits && i < tally->whole.count; i++)
        add_to_reply(tally, tally->whole.items[i], source, reply);
    for (struct total *total = tally->totals; fits && total; total = total->hh.next)
        add_to_reply(tally, &total->row, source, reply);
    HASH_CLEAR(hh, tally->totals);
}

/* Returns what follows "DAY/", or NULL if the name does not begin so. */
static const char *after_day(const char *name)
{
    size_t digits = strspn(name, "0123456789");
    return digits && digits <= 7 && name[digits] == '/' ? name + digits + 1 : NULL;
}

bool totals_load(struct core *core, const char *name, Bytes value)
{
    const UsageRow *row = PB_UNPACK(core->arena, usage_row, value);
    int detail = after_day(name) ? after_day(name)[0] - '0' : 0;
    if (!row || detail <= RELEASED || detail >= DETAILS)
        return false;
    add_amounts(&stored_total(core, detail, row)->row, row);
    return true;
}

bool totals_load_released(struct core *core, const char *name, Bytes value)
{
    const StoredUsage *stored = PB_UNPACK(core->arena, stored_usage, value);
    if (!stored || !after_day(name))
        return false;
    UsageRow row = USAGE_ROW__INIT;
    row.day = strtoll(name, NULL, 10) * DAY;
    row.accounts = pb_text(after_day(name));
    row.node_seconds = stored->node_seconds;
    row.cost = stored->cost;
    add_amounts(&stored_total(core, RELEASED, &row)->row, &row);
    return true;
}

static void free_table(struct total *table)
{
    struct total *total = table;
    HASH_CLEAR(hh, table);
    for (struct total *next; total; total = next) {
        next = total->hh.next;
        free(total);
    }
}

void totals_destroy(struct core *core)
{
    struct day_totals *day = core->partition->days;
    HASH_CLEAR(hh, core->partition->days);
    for (struct day_totals *next; day; day = next) {
        next = day->hh.next;
        for (size_t i = 0; i < DETAILS; i++)
            free_table(day->tables[i]);
        free(day);
    }
}
