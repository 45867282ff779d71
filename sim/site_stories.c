#include "sim/site_stories.h"

#include "base/limits.h"
#include "sim/checker.h"
#include "sim/network.h"
#include "sim/outsiders.h"
#include "sim/requests.h"
#include "sim/story.h"

/* The nodes of the first slot's shard there. */
static nodemask nodes_in(struct world *world, const char *id, size_t host)
{
    const Record *record = checker_newest(world, id);
    for (size_t i = 0; record && i < record->slots[0]->n_shards; i++)
        if (text_equal(record->slots[0]->shards[i]->partition, world->hosts[host].name))
            return host_mask(&world->hosts[host], record->slots[0]->shards[i]->nodes);
    return 0;
}

static struct scheduler *scheduler_of(struct world *world, size_t host)
{
    return world->hosts[host].scheduler;
}

/* Never returns NULL, since a story goes on after a violation. */
static struct native *native_in(struct world *world, size_t host, const char *tag)
{
    scheduler_advance(scheduler_of(world, host));
    struct native *native = scheduler_find(scheduler_of(world, host), tag);
    EXPECT(world, native != NULL);
    return native ? native : ARENA_NEW(world->arena, struct native);
}

static void set_down(struct world *world, size_t host, nodemask nodes)
{
    scheduler_of(world, host)->down = nodes;
    world->hosts[host].ever_impaired |= nodes;
    world_run_for(world, 5000);
}

static void configure(struct world *world, int64_t repair_ahead)
{
    world->settings.names_natives = true;
    world->settings.repair_ahead = repair_ahead;
    for (size_t i = 0; i < world->host_count; i++)
        host_reconfigure(&world->hosts[i]);
}

static Request *for_user(struct world *world, uint32_t nodes, int64_t start, char *user)
{
    Request *request = request_create(world, nodes, start, 1000);
    PB_ADD(world->arena, request->create->spec->access, users, user);
    return request;
}

static bool has_history_entry(struct world *world, const char *id, const char *action,
                              const char *words)
{
    const Record *record = checker_newest(world, id);
    for (size_t i = 0; record && i < record->n_history; i++)
        if (text_equal(record->history[i]->action, action) &&
            strstr(record->history[i]->detail, words))
            return true;
    return false;
}

void a_shard_uses_only_queues_open_to_its_user(struct world *world)
{
    EXPECT(world, succeeds(world, ALPHA, for_user(world, 6, 1000, "bob")));
    EXPECT(world, nodes_in(world, ID, ALPHA) == 0x0F && nodes_in(world, ID, GAMMA) == 0x03);
    EXPECT(world, !succeeds(world, ALPHA, for_user(world, 3, 1000, "bob")));
    EXPECT(world, succeeds(world, ALPHA, for_user(world, 6, 1000, "ana")));
    EXPECT(world, nodes_in(world, "R2.alpha", ALPHA) == 0xC0);
}

void a_split_is_the_last_resort(struct world *world)
{
    configure(world, 100000);
    EXPECT(world, succeeds(world, ALPHA, for_user(world, 4, 1000, "ana")));
    struct job *job =
        outsiders_queue_job(scheduler_of(world, ALPHA), native_in(world, ALPHA, ID), 4);
    struct job *oversized =
        &scheduler_of(world, ALPHA)->jobs[job == scheduler_of(world, ALPHA)->jobs];
    *oversized = *job;
    oversized->waits_for = 6;
    set_down(world, ALPHA, 0x04);
    EXPECT(world, nodes_in(world, ID, ALPHA) == 0x0F);
    *job = *oversized = (struct job){0};
    world_run_for(world, 30000);
    EXPECT(world, nodes_in(world, ID, ALPHA) == 0x0B);
    set_down(world, ALPHA, 0);
    EXPECT(world, nodes_in(world, ID, ALPHA) == 0x0F && !nodes_in(world, ID, BETA) &&
                      !nodes_in(world, ID, GAMMA));
}

void a_short_outage_reshapes_nothing_far_ahead(struct world *world)
{
    configure(world, 900);
    EXPECT(world, succeeds(world, ALPHA, for_user(world, 4, 1000, "ana")));
    set_down(world, ALPHA, 0x04);
    EXPECT(world, nodes_in(world, ID, ALPHA) == 0x0F);
    world_run_for(world, 180000);
    EXPECT(world, !nodes_in(world, ID, ALPHA) && nodes_in(world, ID, BETA) == 0x0F);
}

static Request *request_four_occurrences(struct world *world, int64_t start)
{
    Request *request = request_create(world, 1, start, 20);
    Create *create = request->create;
    create->spec->kind = KIND__STANDING;
    create->spec->series->rule = "EVERY=100";
    for (int64_t i = 1; i < 4; i++) {
        PB_ADD(world->arena, create, slots, pb_copy(world->arena, create->slots[0]));
        create->slots[i]->start += 100 * i;
        create->slots[i]->end += 100 * i;
    }

    return request;
}

void a_job_waits_again_for_a_first_occurrence_that_is_put_back(struct world *world)
{
    struct scheduler *scheduler = scheduler_of(world, ALPHA);
    Request *request = request_four_occurrences(world, 1000);
    request->create->spec->name = "";
    EXPECT(world, succeeds(world, ALPHA, request));
    const struct job *job =
        outsiders_queue_job(scheduler, native_in(world, ALPHA, "S1.alpha.1"), 1);
    scheduler_remove(scheduler, scheduler_find(scheduler, "S1.alpha.1"));
    EXPECT(world, job->is_stranded);
    world_run_for(world, 60000);
    EXPECT(world, text_equal(job->native, "S1.alpha.1") && !job->is_stranded);
}

void queued_jobs_and_the_name_go_on_to_the_next_occurrence(struct world *world)
{
    configure(world, 0);
    Request *request = request_four_occurrences(world, 0);
    const Create *create = request->create;
    EXPECT(world, succeeds(world, ALPHA, request));
    const struct job *job =
        outsiders_queue_job(scheduler_of(world, ALPHA), native_in(world, ALPHA, "S1.alpha.1"), 1);
    world_run_for(world, 19500);
    EXPECT(world, text_equal(job->native, "S1.alpha.2"));
    world_run_for(world, 5000);
    EXPECT(world, text_equal(native_in(world, ALPHA, "S1.alpha.2")->name, create->spec->name) &&
                      text_equal(job->native, create->spec->name) && !job->is_stranded);
    EXPECT(world, !scheduler_of(world, ALPHA)->uncovered_renames &&
                      scheduler_of(world, ALPHA)->natives.count == 3);

    host_crash(&world->hosts[ALPHA], true);
    world_run_for(world, 110000);
    scheduler_advance(scheduler_of(world, ALPHA));
    EXPECT(world, job->is_stranded);
    host_start(&world->hosts[ALPHA]);
    world_run_for(world, 5000);
    EXPECT(world, text_equal(native_in(world, ALPHA, "S1.alpha.3")->name, job->native) &&
                      text_equal(job->native, create->spec->name) && !job->is_stranded);
}

void a_job_keeps_its_nodes_for_as_long_as_it_may_overrun(struct world *world)
{
    struct scheduler *scheduler = scheduler_of(world, ALPHA);
    EXPECT(world, succeeds(world, ALPHA, for_user(world, 4, 0, "ana")));
    scheduler->jobs[0] = (struct job){0x0F, TIME_MAX, ID};
    scheduler->overrun = 600;
    EXPECT(world, !succeeds(world, ALPHA, for_user(world, 4, 1500, "ana")));
    EXPECT(world, succeeds(world, ALPHA, for_user(world, 4, 1700, "ana")));
    scheduler->jobs[0].end = 0;
}

void only_a_default_time_limit_is_fitted_to_the_reservation(struct world *world)
{
    struct job *jobs = scheduler_of(world, ALPHA)->jobs;
    EXPECT(world, succeeds(world, ALPHA, for_user(world, 4, 0, "ana")));
    jobs[0] = (struct job){.end = TIME_MAX, .native = ID, .waits_for = 1};
    jobs[1] = (struct job){.end = TIME_MAX, .native = ID, .waits_for = 1, .limit = 100000};
    world_run_for(world, 5000);
    EXPECT(world, jobs[0].limit == 0);
    EXPECT(world, succeeds(world, ALPHA, for_user(world, 4, 5000, "ana")));
    world_run_for(world, 5000);
    EXPECT(world, jobs[0].limit == 1020 && jobs[1].limit == 100000);
}

void a_reused_name_is_foreign(struct world *world)
{
    struct scheduler *scheduler = scheduler_of(world, ALPHA);
    int64_t later = host_now(&world->hosts[ALPHA]) + 5000;
    scheduler->keeps_lookalikes = true;
    EXPECT(world, succeeds(world, ALPHA, for_user(world, 1, 1000, "ana")));
    EXPECT(world, succeeds(world, ALPHA, request_delete(world, ID)));
    EXPECT(world, outsiders_book(scheduler, ID, 1, later, later + 1));

    /* This name is taken between resv's poll and its operation. */
    configure(world, 0);
    world_run_for(world, 100);
    Request *request = for_user(world, 1, 1000, "ana");
    const char *name = request->create->spec->name;
    const struct call *call = host_call(&world->hosts[ALPHA], request);
    uint64_t polls = scheduler->polls;
    while (scheduler->polls == polls && world_advance(world, NEVER))
        continue;
    EXPECT(world, outsiders_book(scheduler, name, 2, later, later + 1));
    EXPECT(world, finish(world, call)->n_records == 1);
    world_run_for(world, 5000);
    EXPECT(world, scheduler->natives.count == 3 && scheduler_find_key(scheduler, name)->foreign);
}

void a_native_that_cannot_be_removed_stays_its_own(struct world *world)
{
    EXPECT(world, succeeds(world, ALPHA, request_create(world, 1, 5, 1000)));
    world_run_for(world, 4990 - world->now_ms); /* It starts while it is being put off. */
    Request *request = request_alter(world, checker_newest(world, ID));
    request->alter->slots[0]->start += 500;
    scheduler_of(world, ALPHA)->refuses_removals = true;
    host_call(&world->hosts[ALPHA], request);
    world_run_for(world, 5000);
    scheduler_of(world, ALPHA)->refuses_removals = false;
    EXPECT(world, checker_newest(world, ID)->slots[0]->start > host_now(&world->hosts[ALPHA]));
}

void a_rename_that_is_stuck_leaves_no_cover(struct world *world)
{
    struct scheduler *scheduler = scheduler_of(world, ALPHA);
    configure(world, 0);
    EXPECT(world, succeeds(world, ALPHA, request_create(world, 4, 1000, 100)));
    struct native old = *native_in(world, ALPHA, ID);
    Request *request = request_alter(world, checker_newest(world, ID));
    request->alter->spec->name = "renamed";
    host_call(&world->hosts[ALPHA], request);
    int64_t deadline_ms = world->now_ms + 10000;
    while (scheduler_find_key(scheduler, old.name) && world_advance(world, deadline_ms))
        continue;
    strcpy(scheduler->banned, ID);
    EXPECT(world, scheduler->natives.count == 2);
    world_run_for(world, 30000);
    EXPECT(world, scheduler->natives.count == 1 && !scheduler->natives.items[0].maintenance);
    scheduler->banned[0] = '\0';
    world_run_for(world, 30000);
    const struct native *renamed = scheduler_find_key(scheduler, "renamed");
    EXPECT(world, renamed && renamed->start == old.start && renamed->nodes == old.nodes);
}

void a_restart_brings_back_no_name_that_is_long_gone(struct world *world)
{
    struct host *alpha = &world->hosts[ALPHA];
    alpha->scheduler->keeps_lookalikes = true;
    EXPECT(world, succeeds(world, ALPHA, for_user(world, 1, 1000, "ana")));
    EXPECT(world, succeeds(world, ALPHA, request_delete(world, ID)));
    world_run_for(world, 2000);
    host_crash(alpha, true);
    world_run_for(world, 3700000);
    alpha->scheduler->restarts++;
    EXPECT(world,
           outsiders_book(alpha->scheduler, ID, 1, host_now(alpha) + 5000, host_now(alpha) + 5001));
    host_start(alpha);
    world_run_for(world, 5000);
    EXPECT(world, alpha->scheduler->natives.count == 1);
}

void maintenance_may_be_extended_by_hand_to_its_former_end(struct world *world)
{
    Request *request = request_create(world, 0, 0, 2000);
    request->create->spec->kind = KIND__MAINTENANCE;
    request->create->spec->need->whole = true;
    EXPECT(world, succeeds(world, ALPHA, request));
    request = request_alter(world, checker_newest(world, "M1.alpha"));
    int64_t end = request->alter->slots[0]->end -= 500;
    EXPECT(world, succeeds(world, ALPHA, request));
    world_run_for(world, 70000);
    outsiders_edit(scheduler_of(world, ALPHA), native_in(world, ALPHA, "M1.alpha"), 500);
    world_run_for(world, 5000);
    EXPECT(world, native_in(world, ALPHA, "M1.alpha")->end == end + 500);
}

void maintenance_that_is_moved_later_by_hand_is_put_back(struct world *world)
{
    Request *request = request_create(world, 0, 1000, 100);
    request->create->spec->kind = KIND__MAINTENANCE;
    request->create->spec->need->whole = true;
    EXPECT(world, succeeds(world, ALPHA, request));
    world_run_for(world, 5000);
    struct native *moved = native_in(world, ALPHA, "M1.alpha");
    int64_t end = moved->end;
    moved->start += 5000;
    moved->end += 5000;
    world_run_for(world, 60000);
    EXPECT(world, native_in(world, ALPHA, "M1.alpha")->end == end);
}

void maintenance_is_extended_without_its_owner(struct world *world)
{
    Request *request = request_create(world, 0, 0, 20);
    request->create->spec->kind = KIND__MAINTENANCE;
    request->create->spec->need->whole = true;
    EXPECT(world, succeeds(world, ALPHA, request));
    scheduler_of(world, BETA)->hung_until = world->now_ms + 30000;
    request = request_alter(world, checker_newest(world, "M1.alpha"));
    int64_t end = request->alter->slots[0]->end += 1000;
    EXPECT(world, succeeds(world, ALPHA, request));
    EXPECT(world, native_in(world, GAMMA, "M1.alpha")->end == end);
    network_isolate(&world->hosts[BETA]);
    world_run_for(world, scheduler_of(world, BETA)->hung_until - world->now_ms + 300);
    EXPECT(world, native_in(world, BETA, "M1.alpha")->end == end);

    outsiders_edit(scheduler_of(world, GAMMA), native_in(world, GAMMA, "M1.alpha"), 500);
    world_run_for(world, 5000);
    EXPECT(world, native_in(world, GAMMA, "M1.alpha")->end == end + 500);
}

void undone_changes_are_in_the_history(struct world *world)
{
    EXPECT(world, succeeds(world, ALPHA, for_user(world, 1, 1000, "ana")));
    host_crash(&world->hosts[ALPHA], true);
    outsiders_edit(scheduler_of(world, ALPHA), native_in(world, ALPHA, ID), 0);
    host_start(&world->hosts[ALPHA]);
    world_run_for(world, 2000);
    EXPECT(world, has_history_entry(world, ID, "undo", "admitted outsider"));
}

void the_scheduler_is_newer_than_the_backup(struct world *world)
{
    struct host *alpha = &world->hosts[ALPHA];
    EXPECT(world, succeeds(world, ALPHA, request_create(world, 2, 0, 20)));
    world_run_for(world, 1000);
    host_back_up(alpha);
    Request *request = request_alter(world, checker_newest(world, ID));
    int64_t end = request->alter->slots[0]->end += 1000;
    EXPECT(world, succeeds(world, ALPHA, request));
    world_run_for(world, 30000);
    host_crash(alpha, false);
    host_replace_disk(alpha, DISK_FROM_BACKUP);
    host_start(alpha);
    world_run_for(world, 20000);
    EXPECT(world, native_in(world, ALPHA, ID)->end == end);
    const Reply *shown =
        finish(world, host_call(alpha, request_read(world, REQUEST__BODY_SHOW, ID)));
    const Record *record =
        shown->n_records ? PB_UNPACK(world->arena, record, shown->records[0]) : NULL;
    EXPECT(world, record && record->phase == PHASE__LIVE && record->slots[0]->end == end);
}
