/* Maintenance of the whole site, over every reservation that it has. */
#include <time.h>

#include "base/invariant.h"
#include "base/quantity.h"
#include "bench/crowd.h"
#include "bench/large_requests.h"
#include "bench/trials.h"
#include "client/create.h"
#include "plan/record.h"

struct cost {
    double cpu_ms;                /* until every reservation is degraded */
    double delete_ms, restore_ms; /* CPU until a delete is answered, and until all is repaired */
    double unrelated_ms, messages;
    struct site_load load;
};

static Record *expect_record(struct arena *arena, Reply *reply)
{
    Record *record = client_record_in(arena, reply);
    if (!record)
        child_give_up("%s", reply->failure->message);
    return record;
}

static const char *book_maintenance(const struct client *client, struct arena *arena, int64_t start,
                                    int64_t end)
{
    struct order order = {PB_NEW(arena, patch), true};
    order.patch->need->whole = true;
    order.patch->start = start;
    order.patch->end = end;
    return expect_record(arena, client_book(client, arena, &order, time(NULL), false))->id;
}

static void delete (const struct client *client, struct arena *arena, const char *id)
{
    expect_record(arena, client_delete(client, arena, id, JOB_POLICY__REFUSE, "", false));
}

static void expect_degraded(const struct client *client, size_t expected)
{
    struct arena *arena = arena_create();
    struct site_list list = client_list(client, arena, false, time(NULL));
    size_t count = 0;
    for (size_t i = 0; i < list.records.count; i++)
        count += record_trouble(arena, list.records.items[i])[0] != '\0';
    if (!list.records.count || count != expected)
        child_give_up("%zu of %zu reservations are degraded, and not %zu", count,
                      list.records.count, expected);
    arena_destroy(arena);
}

static struct cost measure(struct bench *bench, size_t count)
{
    struct arena *arena = bench->arena;
    struct site *site = site_start(
        bench, (struct site_plan){3, LARGE_PARTITION_NODES, .memory_bytes = TRIAL_MEMORY_BYTES});
    struct client client = site_client(site);
    struct cost cost;
    int64_t start = site->next_start;
    crowd_run((struct crowd){site, 4}, count - count / 10);
    crowd_run((struct crowd){site, 3 * LARGE_PARTITION_NODES}, count / 10);
    int64_t end = site->next_start;
    const char *unrelated =
        expect_record(arena, client_send(&client, arena, site_next_request(site, arena, 4)))->id;

    double before_ms = site_await_rest(site);
    uint64_t messages = site_messages(site, arena);
    const char *id = book_maintenance(&client, arena, start, end);
    cost.cpu_ms = site_await_rest(site) - before_ms;
    cost.messages = (double)(site_messages(site, arena) - messages);
    expect_degraded(&client, count);

    before_ms = site_await_rest(site);
    delete (&client, arena, unrelated);
    cost.unrelated_ms = site_await_rest(site) - before_ms;

    before_ms = site_await_rest(site);
    delete (&client, arena, id);
    cost.restore_ms = site_await_rest(site) - before_ms;
    expect_degraded(&client, 0);

    /* This delete arrives while the owners are still at work on the maintenance. */
    id = book_maintenance(&client, arena, start, end);
    before_ms = site_cpu_ms(site);
    delete (&client, arena, id);
    cost.delete_ms = site_cpu_ms(site) - before_ms;
    site_await_rest(site);
    expect_degraded(&client, 0);
    cost.load = site_load(site, arena);
    site_stop(site);
    return cost;
}

static void report(struct bench *bench, const char *size, size_t count, struct cost cost)
{
    const struct {
        const char *key, *label;
        double figure;
    } figures[] = {{"cpu_ms", "ms of CPU", cost.cpu_ms},
                   {"messages", "messages between peers", cost.messages},
                   {"unrelated_ms", "an unrelated delete, ms of CPU", cost.unrelated_ms},
                   {"restore_ms", "undoing it, ms of CPU", cost.restore_ms},
                   {"delete_ms", "deleted at once, ms of CPU", cost.delete_ms},
                   {"stall_ms", "longest stall, ms of CPU", cost.load.stall_ms},
                   {"peak_mb", "peak MB", cost.load.peak_mb}};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        figures_add(bench, arena_printf(bench->arena, "maintenance_%s_%s", size, figures[i].key),
                    arena_printf(bench->arena, "maint over %zu: %s", count, figures[i].label),
                    figures[i].figure);
}

void trial_maintenance(struct bench *bench)
{
    size_t count = 5 * bench->samples;
    /* The short run is the noisier, so it is made before and after the long one. */
    struct cost few = measure(bench, count), many = measure(bench, 10 * count),
                again = measure(bench, count);
    few.cpu_ms = (few.cpu_ms + again.cpu_ms) / 2;
    few.load.stall_ms = MAX(few.load.stall_ms, again.load.stall_ms);
    few.load.peers_lost += again.load.peers_lost;
    report(bench, "few", count, few);
    report(bench, "many", 10 * count, many);
    figures_mark(bench, "maint over ten times as many reservations, against over few",
                 many.cpu_ms / few.cpu_ms, 12);
    figures_mark(bench, "maint: the wait of a delete right after it, against all its work",
                 many.delete_ms / many.cpu_ms, 0.2);
    figures_mark(bench, "maint: longest stall, ms of CPU",
                 MAX(few.load.stall_ms, many.load.stall_ms), TRIAL_STALL_MS_MAX);
    figures_mark(bench, "maint: peers counted as dead", few.load.peers_lost + many.load.peers_lost,
                 0);
}
