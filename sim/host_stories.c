#include "sim/host_stories.h"

#include "base/invariant.h"
#include "base/limits.h"
#include "sim/checker.h"
#include "sim/cloud.h"
#include "sim/network.h"
#include "sim/requests.h"
#include "sim/scheduler.h"
#include "sim/settled.h"
#include "sim/story.h"

#define YEAR_MS (INT64_C(366) * 24 * 3600 * 1000)

/* Books that many nodes of alpha and of beta, at alpha. Never returns NULL. */
static const Record *book(struct world *world, uint32_t of_alpha, uint32_t of_beta, int64_t start,
                          int64_t length)
{
    Request *request = request_create(world, 0, start, length);
    request_add_share(world, request->create->spec->need, "alpha", of_alpha, "");
    if (of_beta)
        request_add_share(world, request->create->spec->need, "beta", of_beta, "");
    const Reply *reply = finish(world, host_call(&world->hosts[ALPHA], request));
    return reply->n_records ? PB_UNPACK(world->arena, record, reply->records[0])
                            : PB_NEW(world->arena, record);
}

static bool is_in(struct world *world, const Record *booked, Phase phase)
{
    const Record *record = booked->id[0] ? checker_newest(world, booked->id) : NULL;
    return record && record->phase == phase;
}

static uint64_t times_taken(const struct world *world, enum path path)
{
    uint64_t paths[PATH_COUNT] = {0};
    world_add_paths(world, paths);
    return paths[path];
}

static void step_clock_for(struct world *world, size_t host, int64_t step_ms, int64_t duration_ms)
{
    world->hosts[host].step_ms = step_ms;
    world_run_for(world, duration_ms);
    world->hosts[host].step_ms = 0;
    world_run_for(world, 10000);
}

void a_wrong_clock_ends_nothing(struct world *world)
{
    const Record *local = book(world, 1, 0, 0, 5000);
    const Record *spanning = book(world, 1, 1, 4000, 1000);
    step_clock_for(world, ALPHA, YEAR_MS, 3000);
    step_clock_for(world, ALPHA, -YEAR_MS, 3000);
    /* The others contradict it, so no patience runs out. */
    step_clock_for(world, ALPHA, YEAR_MS, 3 * world->settings.clock_patience_ms);
    connect_only(world, "");
    step_clock_for(world, ALPHA, YEAR_MS, 3000);
    EXPECT(world, is_in(world, local, PHASE__LIVE) && is_in(world, spanning, PHASE__LIVE));
    EXPECT(world, times_taken(world, PATH_CLOCK_DOUBTED) == 4);
}

void a_peer_may_start_with_a_wrong_clock(struct world *world)
{
    struct host *alpha = &world->hosts[ALPHA];
    const Record *local = book(world, 1, 0, 0, 5000);
    for (int is_alone = 0; is_alone <= 1; is_alone++) {
        connect_only(world, is_alone ? "" : "abg");
        host_crash(alpha, false);
        alpha->boots++;
        alpha->step_ms = YEAR_MS;
        host_start(alpha);
        step_clock_for(world, ALPHA, YEAR_MS, 60000);
        EXPECT(world, is_in(world, local, PHASE__LIVE));
    }
}

void a_wrong_clock_destroys_no_instance(struct world *world)
{
    const struct sim_cloud *cloud = world->hosts[ALPHA].cloud;
    book(world, 4, 0, 0, 5000);
    world_run_for(world, 30000);
    step_clock_for(world, ALPHA, YEAR_MS, 3000);
    step_clock_for(world, ALPHA, -YEAR_MS, 3000);
    EXPECT(world, cloud->count == 3 && cloud->instances[1].ended_at == NEVER &&
                      cloud->instances[2].ended_at == NEVER);
}

void clocks_that_are_set_right_are_accepted(struct world *world)
{
    const Record *spanning = book(world, 1, 1, 0, 5000);
    world->correction_ms = 6000000;
    world_run_for(world, 15000);
    EXPECT(world, is_in(world, spanning, PHASE__FINISHED));
}

void a_lone_peer_accepts_its_clock_in_the_end(struct world *world)
{
    const Record *local = book(world, 1, 0, 0, 5000);
    connect_only(world, "");
    world->correction_ms = 6000000;
    world_run_for(world, world->settings.clock_patience_ms - 5000);
    EXPECT(world, is_in(world, local, PHASE__LIVE));
    world_run_for(world, 10000);
    EXPECT(world, is_in(world, local, PHASE__FINISHED));
}

/* The jurors hear no clock but their own. Alpha hears none either, and so accepts its wrong one. */
static bool drop_clock_readings(void *context, const struct host *from, const struct host *to,
                                const Message *message)
{
    (void)context;
    (void)from;
    return to->index != ALPHA || message->body_case != MESSAGE__BODY_PONG;
}

void jurors_refuse_what_their_clocks_contradict(struct world *world)
{
    const Record *spanning = book(world, 1, 1, 100, 100);
    world_filter_fn *filter = world->filter;
    world->filter = drop_clock_readings;
    world->hosts[ALPHA].step_ms = 250000;
    world_run_for(world, world->settings.clock_patience_ms + 20000);
    EXPECT(world, times_taken(world, PATH_CLOCK_CONTRADICTED) > 0);
    EXPECT(world, is_in(world, spanning, PHASE__LIVE));
    world->filter = filter;
    world->hosts[ALPHA].step_ms = 0;
    world_run_for(world, 200000);
}

/* Any peer may reach it first, whatever that peer knows. */
static void roll_back(struct world *world, size_t host)
{
    for (size_t i = 0; i < world->host_count; i++)
        world->hosts[i].knows_rollback = true;
    host_crash(&world->hosts[host], false);
    host_replace_disk(&world->hosts[host], DISK_ROLLED_BACK);
    host_start(&world->hosts[host]);
}

/* The request comes before the first message from any peer. */
void an_old_disk_books_nothing_twice(struct world *world)
{
    host_back_up(&world->hosts[ALPHA]);
    const Record *first = book(world, 3, 1, 100000, 100);
    world_run_for(world, 100);
    roll_back(world, ALPHA);
    EXPECT(world, !book(world, 3, 0, 100000, 100)->id[0]);
    EXPECT(world, times_taken(world, PATH_OLD_STORE_FOUND) == 1);
    EXPECT(world, is_in(world, book(world, 1, 0, 100000, 100), PHASE__LIVE));
    EXPECT(world, is_in(world, first, PHASE__LIVE));
}

/* Beta has no part in the reservation, and keeps only a pointer to its jury. */
void an_issuer_with_an_old_disk_hears_of_the_deletion(struct world *world)
{
    EXPECT(world, succeeds(world, BETA, all_of_alpha(world, 100000, 100)));
    world_run_for(world, 5000);
    host_back_up(&world->hosts[BETA]);
    EXPECT(world, succeeds(world, ALPHA, request_delete(world, "R1.beta")));
    world_run_for(world, 5000);
    roll_back(world, BETA);
    world_run_for(world, 1000 * world->settings.history + 60000);
    EXPECT(world, !settled_empty(world));
}

static nodemask nodes_of_alpha(struct world *world, const Record *booked)
{
    const Record *record = booked->id[0] ? checker_newest(world, booked->id) : NULL;
    nodemask nodes = 0;
    for (size_t i = 0; record && i < record->slots[0]->n_shards; i++)
        nodes |= host_mask(&world->hosts[ALPHA], record->slots[0]->shards[i]->nodes);
    return nodes;
}

/* The copy is of an earlier run, so both runs that start from it would count from the same id. */
void what_an_old_disk_booked_alone_is_repaired(struct world *world)
{
    host_back_up(&world->hosts[ALPHA]);
    host_crash(&world->hosts[ALPHA], false);
    host_start(&world->hosts[ALPHA]);
    const Record *first = book(world, 2, 1, 100000, 100);
    world_run_for(world, 100);
    connect_only(world, "bg");
    roll_back(world, ALPHA);
    const Record *second = book(world, 2, 0, 100000, 100);
    EXPECT(world, !text_equal(first->id, second->id));
    EXPECT(world, nodes_of_alpha(world, first) == nodes_of_alpha(world, second));
    network_heal(world);
    world_run_for(world, 20000);
    EXPECT(world, (nodes_of_alpha(world, first) | nodes_of_alpha(world, second)) ==
                      host_all_nodes(&world->hosts[ALPHA]));
}

/* A machine that is resumed with its memory goes on in the same run, and soon counts more writes
 * than it has lost. Beta's envelope stands for a write of the life that was undone. */
void a_resumed_machine_finds_its_store_old(struct world *world)
{
    struct host *alpha = &world->hosts[ALPHA], *beta = &world->hosts[BETA];
    Envelope *envelope = PB_NEW(world->arena, envelope);
    envelope->protocol = envelope->oldest_protocol = PROTOCOL_VERSION;
    envelope->incarnation = beta->incarnation;
    envelope->run = beta->run;
    envelope->seen->branch = alpha->run;
    envelope->seen->writes = 10;
    connect_only(world, "bg");
    alpha->step_ms = 60000;
    for (int i = 0; i < 20; i++)
        book(world, 1, 0, 100000 + 100 * i, 100);
    checker_on_disk_lost(alpha);
    alpha->step_ms = 0;
    network_deliver(beta, alpha, pb_pack(world->arena, envelope));
    EXPECT(world, times_taken(world, PATH_OLD_STORE_FOUND) == 1);
}

static bool change_succeeds(struct world *world, size_t host)
{
    return succeeds(world, host, request_alter(world, checker_newest(world, ID)));
}

/* Only alpha and beta know of a change. Beta's copy lacks it, and would make a majority with gamma,
 * whose ballot arrives before alpha's word. */
void an_old_disk_does_not_vote(struct world *world)
{
    book(world, 1, 1, 100000, 100);
    world_run_for(world, 100);
    host_back_up(&world->hosts[BETA]);
    const Record *old = checker_newest(world, ID);
    connect_only(world, "ab");
    EXPECT(world, change_succeeds(world, ALPHA));
    const Record *changed = checker_newest(world, ID);
    world_run_for(world, 3000);
    connect_only(world, "bg");
    roll_back(world, BETA);
    const struct call *call = host_call(&world->hosts[GAMMA], request_alter(world, old));
    world_run_for(world, 700);
    network_heal(world);
    finish(world, call);
    EXPECT(world, text_equal(checker_newest(world, ID)->spec->reason, changed->spec->reason));
}

/* Two of three jurors lose their disks at once, so only a smaller quorum can replace them. */
void the_last_juror_carries_on(struct world *world)
{
    book(world, 1, 1, 100000, 100);
    world_run_for(world, 100);
    for (size_t lost = BETA; lost <= GAMMA; lost++) {
        host_crash(&world->hosts[lost], false);
        host_replace_disk(&world->hosts[lost], DISK_DECLARED_LOST);
    }
    host_start(&world->hosts[BETA]);
    host_start(&world->hosts[GAMMA]);
    world_run_for(world, 20000);
    EXPECT(world, change_succeeds(world, GAMMA));
    PB_EACH (Seat, seat, checker_newest(world, ID), jury)
        EXPECT(world, seat->incarnation == world_host(world, seat->peer)->incarnation);
}

void a_lost_claim_is_made_again_beside_a_retired_shard(struct world *world)
{
    book(world, 4, 4, 100000, 100);
    host_crash(&world->hosts[BETA], false);
    world->hosts[BETA].retired = true;
    checker_on_disk_lost(&world->hosts[BETA]);
    for (size_t i = 0; i < world->host_count; i++) {
        world->hosts[i].knows_retirement = true;
        host_reconfigure(&world->hosts[i]);
    }
    world_run_for(world, 5000);
    host_crash(&world->hosts[ALPHA], false);
    host_replace_disk(&world->hosts[ALPHA], DISK_DECLARED_LOST);
    host_start(&world->hosts[ALPHA]);
    EXPECT(world, !book(world, 1, 0, 100000, 100)->id[0]);
}

static void stall_repeatedly(struct world *world, size_t host, int times)
{
    for (int i = 0; i < times; i++) {
        world->hosts[host].paused_until = world->now_ms + 2500;
        world_run_for(world, 3000);
    }
}

void a_slow_peer_is_soon_not_taken_for_dead(struct world *world)
{
    book(world, 1, 1, 100000, 100);
    stall_repeatedly(world, ALPHA, 3);
    size_t owner = world_host(world, checker_newest(world, ID)->owner)->index;
    stall_repeatedly(world, owner, 3);
    owner = world_host(world, checker_newest(world, ID)->owner)->index;
    stall_repeatedly(world, owner, 3);
    const Record *before = checker_newest(world, ID);
    for (size_t i = 0; i < 4; i++)
        stall_repeatedly(world, world_host(world, checker_newest(world, ID)->owner)->index, 3);
    EXPECT(world, checker_newest(world, ID)->stamp->round <= before->stamp->round + 1);
}

void heavy_requests_take_turns(struct world *world)
{
    const struct call *calls[30];
    book(world, 1, 1, 100000, 100);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        calls[i] = host_call(&world->hosts[GAMMA], request_read(world, REQUEST__BODY_LIST, ""));
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        EXPECT(world, !finish(world, calls[i])->failure->code[0]);
    EXPECT(world, times_taken(world, PATH_REQUEST_QUEUED) > 0);
}

static bool count_inquiries(void *context, const struct host *from, const struct host *to,
                            const Message *message)
{
    (void)from;
    (void)to;
    *(size_t *)context += message->body_case == MESSAGE__BODY_INQUIRY;
    return true;
}

static size_t inquiries_after_delete(struct world *world, const Record *booked)
{
    size_t count = 0;
    world_filter_fn *filter = world->filter;
    void *context = world->filter_context;
    world->filter = count_inquiries;
    world->filter_context = &count;
    EXPECT(world, succeeds(world, ALPHA, request_delete(world, booked->id)));
    world_run_for(world, 3000);
    world->filter = filter;
    world->filter_context = context;
    return count;
}

void only_repairs_that_could_work_are_retried(struct world *world)
{
    struct host *beta = &world->hosts[BETA];
    const Record *degraded = book(world, 1, 2, 1000, 100);
    const Record *rival = book(world, 1, 2, 1000, 100);
    const Record *unrelated = book(world, 1, 2, 5000, 100);
    beta->scheduler->down = beta->ever_impaired = 1;
    world_run_for(world, 100000);
    EXPECT(world, inquiries_after_delete(world, unrelated) == 0);
    EXPECT(world, inquiries_after_delete(world, rival) > 0);
    EXPECT(world, !checker_newest(world, degraded->id)->slots[0]->shards[0]->impaired[0]);
}

void a_failed_expansion_is_tried_again(struct world *world)
{
    Request *request = request_create(world, 1, 1, 2);
    Spec *spec = request->create->spec;
    spec->kind = KIND__STANDING;
    spec->series->rule = "EVERY=5";
    spec->series->endless = true;
    spec->series->duration = 2;
    spec->series->first_start = request->create->slots[0]->start;
    spec->series->booked_until = spec->series->first_start + 1;
    world->hosts[ALPHA].fails_expansions = true;
    EXPECT(world, succeeds(world, ALPHA, request));
    world_run_for(world, 10000);
    EXPECT(world, checker_newest(world, "S1.alpha")->spec->series->booked_until ==
                      spec->series->booked_until);
    world->hosts[ALPHA].fails_expansions = false;
    world_run_for(world, 30000);
    EXPECT(world, checker_newest(world, "S1.alpha")->spec->series->booked_until >
                      host_now(&world->hosts[ALPHA]));
    EXPECT(world, succeeds(world, ALPHA, request_delete(world, "S1.alpha")));
}
