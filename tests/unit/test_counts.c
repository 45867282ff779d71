/* What each operation costs, counted on the real core in the simulator. A change that adds to a
 * count must say why. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/invariant.h"
#include "base/quantity.h"
#include "sim/host.h"
#include "sim/quiet.h"
#include "sim/requests.h"

struct counts {
    uint64_t syncs, messages, scheduler_calls;
};

static const Reply *call(struct world *world, const Request *request)
{
    const struct call *made = host_call(world->hosts, request);
    while (!made->reply && world_advance(world, world->now_ms + 10000))
        continue;
    assert_non_null(made->reply);
    assert_string_equal(made->reply->failure->message, "");
    return made->reply;
}

/* Once what is left to write has been written. */
static struct counts totals(struct world *world)
{
    struct counts sum = {0};
    world_run_for(world, 400);
    const Reply *reply = call(world, request_read(world, REQUEST__BODY_STATUS, ""));
    PB_EACH (PeerStatus, peer, reply, peers)
        sum = (struct counts){sum.syncs + peer->syncs, sum.messages + peer->messages,
                              sum.scheduler_calls + peer->scheduler_calls};
    return sum;
}

/* For all peers together. Reading the counts has a cost of its own, which is taken off. */
static void expect_cost(struct world *world, const Request *request, struct counts expected)
{
    struct counts first = totals(world), before = totals(world);
    call(world, request);
    struct counts after = totals(world);
    assert_int_equal(after.syncs - before.syncs, expected.syncs);
    assert_int_equal(after.messages - before.messages - (before.messages - first.messages),
                     expected.messages);
    assert_int_equal(after.scheduler_calls - before.scheduler_calls, expected.scheduler_calls);
}

static struct world *start(const char *layout)
{
    struct world *world = world_create(1, layout);
    world->settings.poll_ms = world->settings.audit_ms = DAY * 1000;
    world->settings.history = DAY;
    for (size_t i = 0; i < world->host_count; i++)
        host_start(&world->hosts[i]);
    world_run_for(world, 3000);
    call(world, request_create(world, 1, 9000, 10)); /* The first sets a block of ids aside. */
    return world;
}

static Request *over_three(struct world *world)
{
    Request *request = request_create(world, 0, 1000, 100);
    for (size_t i = 0; i < 3; i++)
        request_add_share(world, request->create->spec->need, world->hosts[i].name, 1, "");
    return request;
}

static void local_operations(void **state)
{
    (void)state;
    struct world *world = start("alpha:4 beta:4 gamma:4");
    expect_cost(world, request_create(world, 2, 1000, 100), (struct counts){1, 0, 0});
    expect_cost(world, request_read(world, REQUEST__BODY_SHOW, "R2.alpha"),
                (struct counts){0, 0, 0});
    expect_cost(world, request_delete(world, "R2.alpha"), (struct counts){1, 0, 0});
    world_destroy(world);
}

static void spanning_operations_cost_the_same_at_any_size_of_site(void **state)
{
    (void)state;
    const char *layouts[] = {"alpha:4 beta:4 gamma:4",
                             "alpha:4 beta:4 gamma:4 d:4 e:4 f:4 g:4 h:4 i:4 j:4 k:4 l:4"};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        struct world *world = start(layouts[i]);
        expect_cost(world, over_three(world), (struct counts){9, 16, 0});
        expect_cost(world, request_read(world, REQUEST__BODY_SHOW, "R2.alpha"),
                    (struct counts){0, 4, 0});
        expect_cost(world, request_delete(world, "R2.alpha"), (struct counts){12, 32, 0});
        world_destroy(world);
    }
}

static void a_booking_by_count_asks_few_of_many_peers(void **state)
{
    (void)state;
    struct text layout = {.arena = arena_create()};
    for (int i = 0; i < 40; i++)
        text_addf(&layout, "p%d:4 ", i);
    struct world *world = start(layout.bytes);
    call(world, request_create(world, 11, 5000, 100)); /* It learns how large they are. */
    expect_cost(world, request_create(world, 11, 1000, 100), (struct counts){9, 22, 0});
    world_destroy(world);
    arena_destroy(layout.arena);
}

static size_t count_listed(struct world *world, List list)
{
    Request *request = request_read(world, REQUEST__BODY_LIST, "");
    request->list->with_past = true;
    request->list->during = list.during ? list.during : request->list->during;
    request->list->only_counts = list.only_counts;
    PB_SHARE(request->list, &list, since);
    return call(world, request)->n_records;
}

static void a_week_news_and_tallies_take_no_list_of_all(void **state)
{
    (void)state;
    struct world *world = start("alpha:4");
    for (int64_t day = 1; day <= 300; day++)
        call(world, request_create(world, 1, day * DAY, 100));
    Request *request = request_read(world, REQUEST__BODY_LIST, "");
    request->list->with_past = true;
    const Reply *all = call(world, request);
    assert_int_equal(all->n_records, 301);

    Period week = PERIOD__INIT;
    week.start = host_now(world->hosts) + 100 * DAY;
    week.end = week.start + 7 * DAY;
    assert_in_range(count_listed(world, (List){.during = &week}), 7, 10);
    assert_int_equal(count_listed(world, (List){.only_counts = true}), 0);
    assert_int_equal(count_listed(world, (List){.since = all->marks, .n_since = 1}), 0);
    call(world, request_delete(world, "R7.alpha"));
    assert_int_equal(count_listed(world, (List){.since = all->marks, .n_since = 1}), 1);
    world_destroy(world);
}

static void operations_on_schedulers(void **state)
{
    (void)state;
    struct world *world = start("alpha:4s beta:4s gamma:4s");
    expect_cost(world, over_three(world), (struct counts){9, 20, 12});
    expect_cost(world, request_delete(world, "R2.alpha"), (struct counts){15, 32, 6});
    world_destroy(world);
}

static bool drop_one_offer(void *context, const struct host *from, const struct host *to,
                           const Message *message)
{
    bool *has_dropped = context;
    if (*has_dropped || from == to || message->body_case != MESSAGE__BODY_OFFER)
        return true;
    *has_dropped = true;
    return false;
}

static void a_repeated_inquiry_causes_no_second_poll(void **state)
{
    (void)state;
    struct world *world = start("alpha:4s beta:4s gamma:4s");
    bool has_dropped = false;
    world->filter = drop_one_offer;
    world->filter_context = &has_dropped;
    struct counts before = totals(world);
    call(world, over_three(world));
    assert_true(has_dropped);
    assert_int_equal(totals(world).scheduler_calls - before.scheduler_calls, 12);
    world_destroy(world);
}

static void idle_traffic_does_not_grow_with_the_site(void **state)
{
    (void)state;
    double few = quiet_messages_per_peer_second(10);
    assert_true(few > 0 && few <= 12 && quiet_messages_per_peer_second(100) <= few * 1.05);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(local_operations),
        cmocka_unit_test(spanning_operations_cost_the_same_at_any_size_of_site),
        cmocka_unit_test(a_booking_by_count_asks_few_of_many_peers),
        cmocka_unit_test(a_week_news_and_tallies_take_no_list_of_all),
        cmocka_unit_test(operations_on_schedulers),
        cmocka_unit_test(a_repeated_inquiry_causes_no_second_poll),
        cmocka_unit_test(idle_traffic_does_not_grow_with_the_site)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
