#include "sim/request_stories.h"

#include "sim/approvals.h"
#include "sim/checker.h"
#include "sim/requests.h"
#include "sim/story.h"

#define CRASH_MOMENTS 40

static Request *as_user(Request *request)
{
    request->caller->user = "eve";
    request->caller->is_operator = false;
    return request;
}

/* Returns its id. */
static const char *make_request(struct world *world, uint32_t nodes, int64_t start)
{
    Request *request = as_user(request_create(world, nodes, start, 100));
    request->create->is_request = true;
    const Reply *reply = finish(world, host_call(&world->hosts[ALPHA], request));
    EXPECT(world, reply->n_records == 1);
    return reply->n_records ? ((Record *)PB_UNPACK(world->arena, record, reply->records[0]))->id
                            : ID;
}

static bool is_in_phase(struct world *world, const char *id, Phase phase)
{
    return checker_newest(world, id) && checker_newest(world, id)->phase == phase;
}

static struct call *approve(struct world *world, size_t host, const char *id, char *by)
{
    return host_call(&world->hosts[host], approvals_answer(world, id, ANSWER__APPROVE, by));
}

void a_request_approved_twice_is_booked_once(struct world *world)
{
    const char *id = make_request(world, 6, 1000);
    const struct call *one = approve(world, BETA, id, "ana"),
                      *other = approve(world, GAMMA, id, "olga");
    EXPECT(world, finish(world, one)->n_records + finish(world, other)->n_records == 1);
    EXPECT(world, text_equal((one->reply->n_records ? other : one)->reply->failure->code,
                             "not_requested"));
    EXPECT(world, succeeds(world, ALPHA, request_create(world, 6, 1000, 100)));
    EXPECT(world, !succeeds(world, ALPHA, request_create(world, 1, 1000, 100)));
}

void an_approval_survives_a_crash_at_any_step(struct world *world)
{
    for (int64_t moment = 0; moment < CRASH_MOMENTS; moment++) {
        int64_t start = 10000 + 100 * moment;
        const char *id = make_request(world, 12, start);
        const struct call *first = approve(world, BETA, id, "ana");
        world_run_for(world, moment);
        host_crash(&world->hosts[ALPHA], moment % 2);
        world_run_for(world, 3000);
        host_start(&world->hosts[ALPHA]);
        finish(world, first);
        world_run_for(world, 3000);
        finish(world, approve(world, GAMMA, id, "olga"));
        EXPECT(world, is_in_phase(world, id, PHASE__LIVE));
    }
}

void a_request_outlives_its_issuer_and_lapses(struct world *world)
{
    const char *lapsing = make_request(world, 2, 30), *approved = make_request(world, 2, 1000);
    host_crash(&world->hosts[ALPHA], false);
    world_run_for(world, 20000);
    EXPECT(world, finish(world, approve(world, BETA, approved, "ana"))->n_records == 1);
    EXPECT(world, is_in_phase(world, lapsing, PHASE__REQUESTED));
    world_run_for(world, 15000);
    EXPECT(world, is_in_phase(world, lapsing, PHASE__LAPSED));
    EXPECT(world, !finish(world, approve(world, BETA, lapsing, "ana"))->n_records);
    host_start(&world->hosts[ALPHA]);
}

/* Of three peers, the first then has a budget of 600 node-seconds and wants two seconds' notice. */
static void let_users_book(struct world *world)
{
    world->has_users = true;
    for (size_t i = 0; i < world->host_count; i++)
        host_reconfigure(&world->hosts[i]);
}

static Request *in_partition(struct world *world, const char *partition, int64_t start,
                             int64_t length)
{
    Request *request = as_user(request_create(world, 1, start, length));
    request_add_share(world, request->create->spec->need, partition, 1, "");
    return request;
}

static bool is_no_hold(void *context, const struct host *from, const struct host *to,
                       const Message *message)
{
    (void)context;
    (void)from;
    (void)to;
    return message->body_case != MESSAGE__BODY_HOLD;
}

/* Neither holds its nodes until both have found that the budget will do. */
void two_bookings_cannot_share_a_budget(struct world *world)
{
    let_users_book(world);
    world->filter = is_no_hold;
    const struct call *one =
                          host_call(&world->hosts[ALPHA], in_partition(world, "gamma", 1000, 400)),
                      *other =
                          host_call(&world->hosts[ALPHA], in_partition(world, "gamma", 1000, 400));
    world_run_for(world, 100);
    world->filter = NULL;
    size_t booked = finish(world, one)->n_records + finish(world, other)->n_records;
    EXPECT(world, booked <= 1);
    world_run_for(world, 1000);
    EXPECT(world, succeeds(world, ALPHA, in_partition(world, "gamma", 2000, booked ? 200 : 600)));
    EXPECT(world, !succeeds(world, ALPHA, in_partition(world, "alpha", 3000, 1)));
}

void bookings_together_keep_to_the_share(struct world *world)
{
    let_users_book(world);
    uint32_t booked = 0, nodes = world->hosts[ALPHA].node_count;
    for (uint32_t i = 0; i < nodes; i++)
        booked += succeeds(world, ALPHA, in_partition(world, "alpha", 1000, 10));
    EXPECT(world, booked == nodes / 2);
}

void a_booking_needs_the_least_notice(struct world *world)
{
    let_users_book(world);
    EXPECT(world, !succeeds(world, ALPHA, in_partition(world, "gamma", 1, 10)));
    EXPECT(world, !succeeds(world, GAMMA, in_partition(world, "alpha", 1, 10)));
    EXPECT(world, succeeds(world, GAMMA, in_partition(world, "gamma", 1, 10)));
    EXPECT(world, succeeds(world, GAMMA, in_partition(world, "alpha", 5, 10)));
}
