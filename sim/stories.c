#include "sim/stories.h"

#include "base/invariant.h"
#include "base/limits.h"
#include "sim/checker.h"
#include "sim/cloud.h"
#include "sim/cloud_stories.h"
#include "sim/host.h"
#include "sim/host_stories.h"
#include "sim/job_history.h"
#include "sim/ledger.h"
#include "sim/load_stories.h"
#include "sim/network.h"
#include "sim/request_stories.h"
#include "sim/requests.h"
#include "sim/resource_stories.h"
#include "sim/scheduler.h"
#include "sim/settled.h"
#include "sim/site_stories.h"
#include "sim/story.h"
#include "sim/update_stories.h"

/* Keeps every message of the protocol, so that a story can deliver it again. */
struct recorder {
    Message__BodyCase muted;
    struct kept {
        size_t from, to;
        Message__BodyCase body;
        Bytes envelope;
    } * kept;
    size_t kept_count;
};

static bool record_message(void *context, const struct host *from, const struct host *to,
                           const Message *message)
{
    struct recorder *recorder = context;
    Envelope envelope = ENVELOPE__INIT;
    envelope.protocol = envelope.oldest_protocol = PROTOCOL_VERSION;
    envelope.messages = (Message *[]){(Message *)message};
    envelope.n_messages = 1;
    if (message->body_case > MESSAGE__BODY_PONG)
        ARENA_PUSH(from->world->arena, recorder->kept, recorder->kept_count,
                   ((struct kept){from->index, to->index, message->body_case,
                                  pb_pack(from->world->arena, &envelope)}));
    return message->body_case != recorder->muted;
}

static struct recorder *recorder_of(struct world *world)
{
    return world->filter_context;
}

/* Delivers again the first message of that kind that was sent to the host, from `from` or, if that
 * is NULL, from its sender. */
static void deliver_again(struct world *world, struct host *from, size_t to, Message__BodyCase body)
{
    const struct recorder *recorder = recorder_of(world);
    for (size_t i = 0; i < recorder->kept_count; i++) {
        if (recorder->kept[i].to == to && recorder->kept[i].body == body) {
            Envelope *envelope = PB_UNPACK(world->arena, envelope, recorder->kept[i].envelope);
            from = from ? from : &world->hosts[recorder->kept[i].from];
            envelope->incarnation = from->incarnation;
            envelope->run = from->run;
            network_deliver(from, &world->hosts[to], pb_pack(world->arena, envelope));
            return;
        }
    }
    world_violate(world, "the story has no such message to deliver again");
}

static size_t count_sent(struct world *world, Message__BodyCase body)
{
    size_t count = 0;
    for (size_t i = 0; i < recorder_of(world)->kept_count; i++)
        count += recorder_of(world)->kept[i].body == body;
    return count;
}

static void run_until_sent(struct world *world, Message__BodyCase body, size_t more)
{
    size_t goal = count_sent(world, body) + more;
    int64_t until_ms = world->now_ms + 10000;
    while (count_sent(world, body) < goal && world_advance(world, until_ms))
        continue;
    EXPECT(world, count_sent(world, body) >= goal);
}

/* One node in each of these partitions. */
static void set_shards(struct world *world, Need *need, const char *letters)
{
    need->n_shares = 0;
    for (size_t i = 0; i < world->host_count; i++)
        if (strchr(letters, world->hosts[i].name[0]))
            request_add_share(world, need, world->hosts[i].name, 1, "");
}

static Request *creation(struct world *world, const char *letters)
{
    Request *request = request_create(world, 0, 100000, 100);
    set_shards(world, request->create->spec->need, letters);
    return request;
}

static Request *alteration(struct world *world, const char *letters)
{
    Request *request = request_alter(world, checker_newest(world, ID));
    set_shards(world, request->alter->spec->need, letters);
    return request;
}

/* Its jury is alpha, beta and gamma, and alpha owns it. */
static void create_with_jury(struct world *world, const char *letters)
{
    EXPECT(world, succeeds(world, ALPHA, creation(world, "abg")));
    EXPECT(world, succeeds(world, ALPHA, alteration(world, letters)));
    world_run_for(world, 100);
}

static size_t claims_at(struct world *world, size_t host)
{
    return ledger_replica(world->checker, ledger_track(world->checker, ID), &world->hosts[host])
        ->claims.count;
}

static void restart(struct world *world, size_t host)
{
    host_crash(&world->hosts[host], false);
    host_start(&world->hosts[host]);
}

/* The owner dies before it has told a shard of the delete, and no one else knows whom to tell. */
static void a_committed_claim_audits_its_record(struct world *world)
{
    create_with_jury(world, "ad");
    connect_only(world, "abg");
    EXPECT(world, succeeds(world, ALPHA, request_delete(world, ID)));
    restart(world, ALPHA);
    EXPECT(world, claims_at(world, DELTA) == 1);
}

static void old_holds_and_records_are_ignored(struct world *world)
{
    create_with_jury(world, "ad");
    EXPECT(world, succeeds(world, ALPHA, request_delete(world, ID)));
    world_run_for(world, 100);
    connect_only(world, "");
    deliver_again(world, NULL, DELTA, MESSAGE__BODY_HOLD);
    world_run_for(world, 100);
    deliver_again(world, NULL, DELTA, MESSAGE__BODY_CHOSEN);
    deliver_again(world, NULL, DELTA, MESSAGE__BODY_HOLD);
    world_run_for(world, 100);
    EXPECT(world, claims_at(world, DELTA) == 0);
}

/* A majority has accepted the change, but the proposer never hears so, and its client gives up. */
static void a_sent_write_is_never_undone(struct world *world)
{
    create_with_jury(world, "ad");
    const struct call *call = host_call(&world->hosts[ALPHA], alteration(world, "ab"));
    run_until_sent(world, MESSAGE__BODY_HOLD, 1);
    recorder_of(world)->muted = MESSAGE__BODY_ACCEPTED;
    EXPECT(world, finish(world, call)->failure->status == FAILURE__STATUS__UNKNOWN);
    world_run_for(world, 100);
    EXPECT(world, checker_newest(world, ID)->revision == 3);
}

/* Another juror's election drops what the owner had held, before the owner could write. */
static void holds_serve_only_their_stamp(struct world *world)
{
    create_with_jury(world, "ab");
    const struct call *call = host_call(&world->hosts[ALPHA], alteration(world, "abg"));
    run_until_sent(world, MESSAGE__BODY_HELD, 1);
    network_isolate(&world->hosts[ALPHA]);
    world_run_for(world, 3000);
    EXPECT(world, claims_at(world, GAMMA) == 0);
    network_heal(world);
    EXPECT(world, finish(world, call)->n_records == 1);
    world_run_for(world, 100);
    EXPECT(world, claims_at(world, GAMMA) == 1);
}

/* The candidate's own disk hangs while the others promise and accept, so after a crash it picks the
 * same round again. The old promises then arrive. */
static void a_ballot_is_not_reused_after_a_restart(struct world *world)
{
    create_with_jury(world, "abg");
    recorder_of(world)->kept_count = 0;
    host_call(&world->hosts[ALPHA], request_delete(world, ID));
    run_until_sent(world, MESSAGE__BODY_PREPARE, 2);
    host_crash(&world->hosts[ALPHA], false);
    world_run_for(world, 10);
    connect_only(world, "");
    host_start(&world->hosts[ALPHA]);
    recorder_of(world)->muted = MESSAGE__BODY_PREPARE;
    network_heal(world);
    host_call(&world->hosts[ALPHA], alteration(world, "ab"));
    run_until_sent(world, MESSAGE__BODY_PREPARE, 2);
    size_t writes = count_sent(world, MESSAGE__BODY_WRITE);
    deliver_again(world, NULL, ALPHA, MESSAGE__BODY_PROMISE);
    world_run_for(world, 100);
    EXPECT(world, count_sent(world, MESSAGE__BODY_WRITE) == writes);
}

/* The whole jury has forgotten the id by the time that a shard asks. */
static void a_final_id_drops_every_claim(struct world *world)
{
    create_with_jury(world, "ad");
    connect_only(world, "abg");
    EXPECT(world, succeeds(world, ALPHA, request_delete(world, ID)));
    world_run_for(world, 1000 * (world->settings.history + 5));
    EXPECT(world, ledger_track(world->checker, ID)->final && claims_at(world, DELTA) == 1);
}

/* A former juror that missed the jury change starts an election, and the old jurors promise. */
static void an_election_follows_jury_changes(struct world *world)
{
    create_with_jury(world, "abg");
    connect_only(world, "abd");
    EXPECT(world, succeeds(world, ALPHA, alteration(world, "d")));
    world_run_for(world, 100);
    EXPECT(world, succeeds(world, DELTA, alteration(world, "d")));
    host_crash(&world->hosts[ALPHA], false);
    recorder_of(world)->muted = MESSAGE__BODY_REPORT;
    network_heal(world);
    world_run_for(world, 10000);
    host_start(&world->hosts[ALPHA]);
}

static void a_held_claim_waits_for_its_jury(struct world *world)
{
    const struct call *call = host_call(&world->hosts[ALPHA], creation(world, "abgd"));
    run_until_sent(world, MESSAGE__BODY_WRITE, 1);
    connect_only(world, "abg");
    EXPECT(world, finish(world, call)->n_records == 1);
    world_run_for(world, 100000);
    EXPECT(world, claims_at(world, DELTA) == 1);
}

/* Delta passes off alpha's messages as its own, and then beta's answer. */
static void a_peer_speaks_only_for_itself(struct world *world)
{
    recorder_of(world)->muted = MESSAGE__BODY_HOLD;
    host_call(&world->hosts[ALPHA], creation(world, "ab"));
    run_until_sent(world, MESSAGE__BODY_HOLD, 1);
    deliver_again(world, &world->hosts[DELTA], BETA, MESSAGE__BODY_HOLD);
    world_run_for(world, 50);
    EXPECT(world, claims_at(world, BETA) == 0);
    recorder_of(world)->muted = MESSAGE__BODY_HELD;
    run_until_sent(world, MESSAGE__BODY_HELD, 1);
    deliver_again(world, &world->hosts[DELTA], ALPHA, MESSAGE__BODY_HELD);
    world_run_for(world, 50);
    EXPECT(world, count_sent(world, MESSAGE__BODY_WRITE) == 0);
    recorder_of(world)->muted = MESSAGE__BODY_WRITE;
    run_until_sent(world, MESSAGE__BODY_WRITE, 2);
    deliver_again(world, &world->hosts[DELTA], BETA, MESSAGE__BODY_WRITE);
    world_run_for(world, 50);
    EXPECT(world, count_sent(world, MESSAGE__BODY_ACCEPTED) == 0);
}

/* The issuer crashes when its holds have left, and before it has stored anything about the id. */
static void an_id_is_never_used_again(struct world *world)
{
    host_call(&world->hosts[ALPHA], creation(world, "bg"));
    run_until_sent(world, MESSAGE__BODY_HOLD, 2);
    restart(world, ALPHA);
    EXPECT(world, succeeds(world, ALPHA, creation(world, "bg")));
    EXPECT(world, !checker_newest(world, ID) || checker_newest(world, ID)->phase == PHASE__ABORTED);
}

/* Promise 4, for each juror in turn. */
static void any_minority_may_be_lost(struct world *world)
{
    create_with_jury(world, "abg");
    for (size_t lost = ALPHA; lost <= GAMMA; lost++) {
        host_crash(&world->hosts[lost], false);
        world_run_for(world, 2000);
        EXPECT(world, !text_equal(checker_newest(world, ID)->owner, world->hosts[lost].name));
        EXPECT(world, succeeds(world, DELTA, request_alter(world, checker_newest(world, ID))));
        host_start(&world->hosts[lost]);
        world_run_for(world, 1000);
    }
}

/* Promise 5. */
static void a_partition_alone_books_and_ends(struct world *world)
{
    connect_only(world, "");
    EXPECT(world, succeeds(world, ALPHA, request_create(world, 4, 1, 5)));
    world_run_for(world, 7000);
    EXPECT(world, checker_newest(world, ID)->phase == PHASE__FINISHED);
}

/* Small requests keep coming while a large one waits for nodes that an undecided claim holds. */
static void the_oldest_request_wins(struct world *world)
{
    recorder_of(world)->muted = MESSAGE__BODY_HELD;
    host_call(&world->hosts[ALPHA], creation(world, "ab"));
    run_until_sent(world, MESSAGE__BODY_HELD, 1);
    host_crash(&world->hosts[ALPHA], false);
    recorder_of(world)->muted = 0;
    host_start(&world->hosts[ALPHA]);
    recorder_of(world)->muted = MESSAGE__BODY_PREPARE;
    const struct call *large =
        host_call(&world->hosts[GAMMA], request_create(world, 16, 100000, 100));
    for (int i = 0; i < 20; i++) {
        world_run_for(world, 100);
        host_call(&world->hosts[DELTA], request_create(world, 1, 100000, 100));
    }
    recorder_of(world)->muted = 0;
    EXPECT(world, finish(world, large)->n_records == 1);
}

static void a_hold_starts_no_instance(struct world *world)
{
    Request *request = all_of_alpha(world, 0, 1000);
    request_add_share(world, request->create->spec->need, "beta", 1, "");
    recorder_of(world)->muted = MESSAGE__BODY_WRITE;
    host_call(&world->hosts[ALPHA], request);
    world_run_for(world, 1500);
    EXPECT(world, scheduler_find(world->hosts[ALPHA].scheduler, ID) &&
                      world->hosts[ALPHA].cloud->count == 1);
}

static void a_persons_drain_is_never_lifted(struct world *world)
{
    struct host *alpha = &world->hosts[ALPHA];
    alpha->sick = alpha->ever_impaired = 1;
    world_run_for(world, 5000);
    EXPECT(world, alpha->scheduler->drains[0] == NODE_GROUP__DRAIN__HEALTH);
    alpha->scheduler->drains[0] = NODE_GROUP__DRAIN__OTHER;
    alpha->sick = 0;
    world_run_for(world, 10000);
    EXPECT(world, alpha->scheduler->drains[0] == NODE_GROUP__DRAIN__OTHER);
}

static void usage_follows_changes_and_outlasts_the_record(struct world *world)
{
    EXPECT(world, succeeds(world, ALPHA, all_of_alpha(world, 10, 100)));
    world_run_for(world, 50000);
    Request *request = request_alter(world, checker_newest(world, ID));
    request->alter->spec->need->shares[0]->count = 1;
    EXPECT(world, succeeds(world, ALPHA, request));
    world_run_for(world, 500000);
    host_crash(&world->hosts[ALPHA], false);
    host_start(&world->hosts[ALPHA]);
    request = request_read(world, REQUEST__BODY_USAGE, "");
    request->usage = PB_NEW(world->arena, usage_query);
    request->usage->end = TIME_MAX;
    const Reply *reply = finish(world, host_call(&world->hosts[BETA], request));
    EXPECT(world, reply->n_usage == 1 && reply->usage[0]->node_seconds == 4 * 40 + 60);
}

#define STORY_AT(site, play) \
    { \
#play, play, site \
    }
#define THREE_PEERS "alpha:4 beta:4 gamma:4"
#define STORY(play) STORY_AT("alpha:4 beta:4 gamma:4 delta:4", play)

const struct story STORIES[] = {
    STORY(a_committed_claim_audits_its_record),
    STORY(old_holds_and_records_are_ignored),
    STORY(a_sent_write_is_never_undone),
    STORY(holds_serve_only_their_stamp),
    STORY(a_ballot_is_not_reused_after_a_restart),
    STORY(a_final_id_drops_every_claim),
    STORY(an_election_follows_jury_changes),
    STORY(a_held_claim_waits_for_its_jury),
    STORY(a_peer_speaks_only_for_itself),
    STORY(an_id_is_never_used_again),
    STORY(any_minority_may_be_lost),
    STORY(a_partition_alone_books_and_ends),
    STORY(the_oldest_request_wins),
    STORY_AT(THREE_PEERS, a_request_approved_twice_is_booked_once),
    STORY_AT(THREE_PEERS, an_approval_survives_a_crash_at_any_step),
    STORY_AT(THREE_PEERS, a_request_outlives_its_issuer_and_lapses),
    STORY_AT(THREE_PEERS, two_bookings_cannot_share_a_budget),
    STORY_AT(THREE_PEERS, bookings_together_keep_to_the_share),
    STORY_AT(THREE_PEERS, a_booking_needs_the_least_notice),
    STORY(usage_follows_changes_and_outlasts_the_record),
    STORY_AT("alpha:4s", use_is_counted_once_through_crashes_and_late_accounting),
    STORY_AT("alpha:4s", an_idle_partition_does_not_read_the_accounting),
    STORY_AT("alpha:4s", a_long_outage_shows_where_there_is_no_accounting),
    STORY_AT("alpha:4sc beta:4 gamma:4", a_hold_starts_no_instance),
    STORY_AT("alpha:4sc", an_instance_stays_until_its_job_has_ended),
    STORY_AT("alpha:4sc", back_to_back_reservations_share_instances),
    STORY_AT("alpha:4s", a_quiet_large_cluster_is_only_checked),
    STORY_AT("alpha:4s", an_old_poll_refuses_no_booking),
    STORY_AT("alpha:4s", a_job_since_the_last_poll_keeps_its_nodes),
    STORY_AT("alpha:4 b:4 c:4 d:4 e:4 f:4 g:4 h:4 i:4 j:4", a_wave_splits_no_more_than_needed),
    STORY_AT("alpha:4sc", rare_polls_lose_no_instance_to_the_idle_limit),
    STORY_AT("alpha:4sc beta:4 gamma:2c", a_pool_without_capacity_is_repaired_elsewhere),
    STORY_AT("alpha:4sc beta:4s", a_failing_listing_degrades_and_is_repaired),
    STORY_AT("alpha:4sc", a_pool_that_never_boots_stops_until_a_reload),
    STORY_AT("alpha:4sc", a_removed_pool_degrades_its_bookings),
    STORY_AT("alpha:4sc", reserved_capacity_outlasts_a_full_cloud_and_goes_back),
    STORY_AT("alpha:4sc", a_batch_is_started_once_whenever_the_daemon_crashes),
    STORY_AT("alpha:4sk", a_persons_drain_is_never_lifted),
    STORY_AT("alpha:8sq beta:4sq gamma:2s", a_shard_uses_only_queues_open_to_its_user),
    STORY_AT("alpha:4sq beta:2s gamma:2s", a_split_is_the_last_resort),
    STORY_AT("alpha:4sq beta:4s", a_short_outage_reshapes_nothing_far_ahead),
    STORY_AT("alpha:4s", queued_jobs_and_the_name_go_on_to_the_next_occurrence),
    STORY_AT("alpha:4s", a_job_waits_again_for_a_first_occurrence_that_is_put_back),
    STORY_AT("alpha:4sp", a_job_waits_again_for_a_first_occurrence_that_is_put_back),
    STORY_AT("alpha:4s", a_job_keeps_its_nodes_for_as_long_as_it_may_overrun),
    STORY_AT("alpha:4sq", only_a_default_time_limit_is_fitted_to_the_reservation),
    STORY_AT("alpha:4s", a_reused_name_is_foreign),
    STORY_AT("alpha:4s", a_native_that_cannot_be_removed_stays_its_own),
    STORY_AT("alpha:4s", a_rename_that_is_stuck_leaves_no_cover),
    STORY_AT("alpha:4s", a_restart_brings_back_no_name_that_is_long_gone),
    STORY_AT("alpha:4s", maintenance_may_be_extended_by_hand_to_its_former_end),
    STORY_AT("alpha:4s", maintenance_that_is_moved_later_by_hand_is_put_back),
    STORY_AT("alpha:4s beta:4s gamma:4s", maintenance_is_extended_without_its_owner),
    STORY_AT("alpha:8s beta:8sk gamma:6sp", an_update_goes_on_after_any_crash),
    STORY_AT("alpha:4s beta:4s gamma:0", an_update_waits_for_jobs_and_reservations),
    STORY_AT("alpha:8sk", an_update_stops_when_nodes_fail),
    STORY_AT("alpha:3sk", a_held_node_returns_only_by_a_persons_word),
    STORY_AT("alpha:4s beta:4s gamma:4", maintenance_starts_when_the_jobs_have_ended),
    STORY_AT("alpha:4s", undone_changes_are_in_the_history),
    STORY_AT("alpha:4s", the_scheduler_is_newer_than_the_backup),
    STORY_AT(THREE_PEERS, a_wrong_clock_ends_nothing),
    STORY_AT(THREE_PEERS, a_peer_may_start_with_a_wrong_clock),
    STORY_AT(THREE_PEERS, clocks_that_are_set_right_are_accepted),
    STORY_AT(THREE_PEERS, a_lone_peer_accepts_its_clock_in_the_end),
    STORY_AT(THREE_PEERS, jurors_refuse_what_their_clocks_contradict),
    STORY_AT(THREE_PEERS, an_old_disk_books_nothing_twice),
    STORY_AT(THREE_PEERS, what_an_old_disk_booked_alone_is_repaired),
    STORY_AT(THREE_PEERS, an_old_disk_does_not_vote),
    STORY_AT(THREE_PEERS, an_issuer_with_an_old_disk_hears_of_the_deletion),
    STORY_AT(THREE_PEERS, a_resumed_machine_finds_its_store_old),
    STORY_AT(THREE_PEERS, the_last_juror_carries_on),
    STORY_AT(THREE_PEERS, a_lost_claim_is_made_again_beside_a_retired_shard),
    STORY_AT(THREE_PEERS, a_slow_peer_is_soon_not_taken_for_dead),
    STORY_AT(THREE_PEERS, heavy_requests_take_turns),
    STORY_AT(THREE_PEERS, a_failed_expansion_is_tried_again),
    STORY_AT("alpha:2s beta:0", shares_are_packed_and_never_overbooked),
    STORY_AT("alpha:1s", a_share_changes_its_cores_and_keeps_its_queued_jobs),
    STORY_AT("alpha:1s", a_share_that_comes_back_under_its_old_name_is_removed),
    STORY_AT("alpha:2s beta:2", licenses_are_booked_in_all_partitions_or_in_none),
    STORY_AT("alpha:2s beta:2", a_running_reservation_does_not_follow_its_licenses),
    STORY_AT("alpha:2s beta:2s", urgent_work_ends_jobs_only_after_the_commit),
    STORY_AT("alpha:3s beta:4s", busy_nodes_are_replaced_as_far_as_others_are_free),
    STORY_AT("alpha:2s beta:2s", floating_maintenance_outlasts_its_window_and_a_lost_disk),
    STORY_AT("alpha:4sc", a_wrong_clock_destroys_no_instance),
    STORY_AT("alpha:4 beta:4s gamma:0", only_repairs_that_could_work_are_retried),
    {0}};

bool stories_play(const struct story *story, bool traces, char violation[512])
{
    struct world *world = world_create(1, story->layout);
    struct recorder recorder = {0};
    world->traces = traces;
    world->settings.history = 300;
    world->filter = record_message;
    world->filter_context = &recorder;
    for (size_t i = 0; i < world->host_count; i++)
        host_start(&world->hosts[i]);
    world_run_for(world, 100);
    story->play(world);

    /* This is far too short for a routine audit to help. */
    recorder.muted = 0;
    network_heal(world);
    world_run_for(world, 30000);
    const char *problem = settled_in_agreement(world);
    if (problem)
        world_violate(world, "%s", problem);
    memcpy(violation, world->violation, sizeof world->violation);
    world_destroy(world);
    return !violation[0];
}
