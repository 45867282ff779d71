/* Reading PBS, planning its steps, and its budget of ports. The poll is a recording. */
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/limits.h"
#include "cli/submit/child.h"
#include "sched/pbs/plan.h"
#include "sched/pbs/ports.h"
#include "sched/pbs/rows.h"
#include "unit.h"

struct poll {
    struct pbs_server *server;
    struct pbs_listing listing;
    Inventory *inventory;
};

static struct error error;

static char *recorded(struct arena *arena, const char *name)
{
    struct text bytes = {.arena = arena};
    assert_true(child_read_file(arena_printf(arena, FIXTURES "/pbs/poll/%s", name), &bytes));
    return text_string(&bytes);
}

static char *rows(struct arena *arena, const char *text)
{
    return text_replace(arena, text, "|", PBS_DELIMITER);
}

static char *joined(struct arena *arena, struct words words)
{
    return text_join(arena, words.items, words.count, " ");
}

static struct poll *start_poll(struct arena *arena, const char *server, const char *nodes)
{
    struct poll *poll = ARENA_NEW(arena, struct poll);
    poll->server = pbs_server_create("root", "here");
    poll->inventory = PB_NEW(arena, inventory);
    arena_adopt(arena, poll->server->arena);
    assert_true(pbs_read_server(arena, poll->server, server, &error));
    assert_true(pbs_read_nodes(arena, poll->server, nodes, poll->inventory, &error));
    return poll;
}

static struct poll *read_poll(struct arena *arena)
{
    struct poll *poll = start_poll(arena, recorded(arena, "server"), recorded(arena, "nodes"));
    poll->listing.depth = PBS_EVERYTHING;
    assert_true(pbs_read_reservations(arena, poll->server, recorded(arena, "reservations"),
                                      recorded(arena, "shifted"), &poll->listing, &error));
    assert_true(
        pbs_read_jobs(arena, arena, poll->server, recorded(arena, "jobs"), &poll->listing, &error));
    pbs_describe(arena, &poll->listing, PB_NEW(arena, inventory), poll->inventory);
    return poll;
}

static struct pbs_server *server_with(struct arena *arena, const char *settings, const char *nodes)
{
    return start_poll(
               arena,
               rows(arena, arena_printf(arena, "Server: head|server_state=Active|%s", settings)),
               rows(arena, nodes))
        ->server;
}

TEST(vnodes_make_one_node_and_no_node_is_in_a_queue)
{
    const Inventory *inventory = read_poll(arena)->inventory;
    assert_int_equal(inventory->n_groups, 2);
    assert_string_equal(inventory->groups[0]->nodes, "p2n[01-02,04]");
    assert_int_equal(inventory->groups[0]->cpus, 4);
    assert_int_equal(inventory->groups[0]->memory_mb, 16384);
    assert_string_equal(inventory->groups[1]->unusable, "drained");
    assert_int_equal(inventory->groups[0]->n_queues + inventory->groups[1]->n_queues, 0);
    assert_string_equal(inventory->default_queue, "");
}

TEST(a_users_text_makes_no_job_and_changes_none)
{
    struct text seen = {.arena = arena};
    const Inventory *inventory = read_poll(arena)->inventory;
    PB_EACH (Job, job, inventory, jobs)
        text_addf(&seen, "%s %s %s %u%s %s %.3s\n", job->id, job->state, job->native,
                  job->node_count, job->stuck ? " stuck" : "", job->nodes, job->account);
    assert_string_equal(seen.bytes, "6[] pending R1.a 1 stuck  \n"
                                    "6[1] running R1.a 1 stuck p2n01 \n"
                                    "7 running R2.a 1 stuck p2n04 lab\n"
                                    "8 held R2.a 2  a\\\\\n"
                                    "9[] held R2.a 1  \n"
                                    "10 running  1 stuck p2n03 \n");
}

TEST(a_users_text_makes_no_reservation_and_another_sites_is_not_ours)
{
    struct text seen = {.arena = arena};
    struct poll *poll = read_poll(arena);
    PB_EACH (Native, native, poll->inventory, natives)
        text_addf(&seen, "%s=%s %s%s\n", native->name, native->tag, native->nodes,
                  native->of_other_site ? " other" : "");
    assert_string_equal(seen.bytes,
                        "R0=R1.a p2n01\nR1=R2.a p2n[02,04]\nR3= p2n01 other\nR4= p2n02\n");
    assert_false(pbs_may_hold_forgeries(arena, poll->server, recorded(arena, "reservations")));
    poll->server->user = "resv";
    assert_true(pbs_may_hold_forgeries(arena, poll->server, recorded(arena, "reservations")));
}

TEST(a_forgery_under_a_true_id_is_told_from_that_reservation)
{
    const char *form = "Resv ID: R1.x\nreserve_start = %d\nreserve_end = 900\nAccount_Name = a\n"
                       "Resv ID: R2.x\nreserve_start = 200\nreserve_end = 300\n"
                       "reserve_rrule = FREQ=HOURLY\n\n"
                       "Resv ID: R2.x\nreserve_start = %d\nreserve_end = 800\n\n";
    const char *gone = "Resv ID: R3.x\nreserve_start = 1\nreserve_end = 2\n";
    struct pbs_listing *listing = ARENA_NEW(arena, struct pbs_listing);
    char *first = text_replace(arena, form, "%d", "200"),
         *second = text_replace(arena, form, "%d", "260");
    assert_true(pbs_read_reservations(arena, server_with(arena, "", ""),
                                      arena_printf(arena, "%s%s", first, gone), second, listing,
                                      &error));
    assert_int_equal(listing->count, 2);
    assert_int_equal(pbs_find_queue(listing, "R1")->end, 900);
    assert_string_equal(pbs_find_queue(listing, "R1")->rule, "");
    assert_int_equal(pbs_find_queue(listing, "R2")->end, 800);
}

TEST(times_may_lie_beyond_the_calendar)
{
    assert_int_equal(pbs_read_time("Fri Jan 01 08:00:00 2027"), 1798790400);
    assert_int_equal(pbs_read_time("Mon Aug 18 09:40:30 10000"), TIME_MAX);
    assert_int_equal(pbs_read_time("soon"), 0);
}

TEST(dedicated_time_that_is_over_is_left_out)
{
    Inventory *inventory = PB_NEW(arena, inventory);
    pbs_read_dedicated_time(
        arena, "# FROM TO\n04/15/1998 12:00 04/15/1998 15:30\n04/01/2231 08:00 04/01/2231 12:00\n",
        inventory);
    assert_int_equal(inventory->n_natives, 1);
    assert_int_equal(inventory->natives[0]->end - inventory->natives[0]->start, 4 * 3600);
}

TEST(output_of_another_shape_is_an_error)
{
    struct pbs_server *server = server_with(arena, "", "");
    struct pbs_listing *listing = ARENA_NEW(arena, struct pbs_listing);
    const char *text = "usage: something else\n";
    assert_false(pbs_read_server(arena, server, "", &error));
    assert_false(pbs_read_nodes(arena, server, text, PB_NEW(arena, inventory), &error));
    assert_false(pbs_read_reservations(arena, server, text, NULL, listing, &error));
    assert_false(pbs_read_job_lines(arena, server, text, &(struct pbs_job_lines){0}, &error));
    assert_false(pbs_read_jobs(arena, arena, server, text, listing, &error));
    assert_contains(error.text, "usage: something else");
}

TEST(only_jobs_that_run_or_are_in_reservations_are_asked_about)
{
    struct poll *poll = read_poll(arena);
    struct pbs_job_lines lines = {0};
    const char *text = arena_printf(
        arena, "%s%s", recorded(arena, "lines"),
        "11.pbshead                     waits           ana                     0 Q workq\n"
        "12.far                         a\n99 R R1       ana                     0 R workq\n"
        "13.pbsh*                       a b c           ana                     0 W R0\n");
    assert_true(pbs_read_job_lines(arena, poll->server, text, &lines, &error));
    assert_true(lines.arrays_may_run);
    assert_string_equal(
        joined(arena, pbs_jobs_of_interest(arena, poll->server, lines, &poll->listing,
                                           recorded(arena, "running"))),
        "6[] 7 8 9[] 10 12.far@pbshead 13 6[1]");
    assert_string_equal(
        joined(arena, pbs_jobs_of_interest(arena, poll->server, lines, &poll->listing, NULL)),
        "6[] 7 8 9[] 13");
}

TEST(a_chunk_names_all_of_each_resource_that_has_a_default_and_no_other)
{
    const char *nodes =
        text_replace(arena,
                     "Name=a|Mom=a|*ncpus=8|*mem=64gb|*ngpus=2|*scratch=1tb|*kind=gpu|*ib=True\n"
                     "Name=b|Mom=b|*ncpus=0|*mem=0kb|*kind=cpu\n"
                     "Name=b[0]|Mom=b|*host=b|*ncpus=2|*mem=1048577kb|*scratch=@b[1]\n"
                     "Name=b[1]|Mom=b|*host=b|*ncpus=2|*mem=1gb|*scratch=2kw\n",
                     "*", "resources_available.");
    const char *const cases[][3] = {
        {"default_chunk.ncpus=1|resources_default.walltime=01:00:00", "ncpus=8", "ncpus=4"},
        {"default_chunk.mem=2gb", "ncpus=8:mem=67108864kb", "ncpus=4:mem=2097153kb"},
        {"resources_default.scratch=1gb", "ncpus=8:scratch=1073741824kb", "ncpus=4:scratch=16kb"},
        {"default_chunk.ngpus=1", "ncpus=8:ngpus=2", "ncpus=4:ngpus=0"},
        {"default_chunk.mpiprocs=1", "ncpus=8:mpiprocs=8", "ncpus=4:mpiprocs=4"},
        {"default_chunk.kind=cpu|default_chunk.ib=True", "ncpus=8:kind=gpu", "ncpus=4:ib=False"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct pbs_server *server = server_with(arena, cases[i][0], nodes);
        assert_string_equal(pbs_find_host(server, "a")->whole, cases[i][1]);
        assert_string_equal(pbs_find_host(server, "b")->whole, cases[i][2]);
    }
}

TEST(the_servers_lists_decide_who_may_submit)
{
    const char *const cases[][2] = {
        {"acl_users=bob", "ana bob"},
        {"acl_user_enable=True|acl_roots=root@head", "root"},
        {"acl_user_enable=True|acl_users=anabel,bob@*.example.org", "bob"},
        {"acl_user_enable=True|acl_users=+,-ana@login1,-bob@*", "ana"},
        {"acl_user_enable=True|acl_users=-bob|operators=bob@head", "bob"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct pbs_server *server = server_with(arena, cases[i][0], "");
        struct words users = text_split(arena, "ana bob root", " "), taken = {0};
        for (size_t k = 0; k < users.count; k++)
            if (!pbs_why_barred(arena, server, users.items[k]))
                words_add(arena, &taken, users.items[k]);
        assert_string_equal(joined(arena, taken), cases[i][1]);
    }
}

/* For the recording's second native. It has an exclusive job, a held job and a held array. */
static struct pbs_goal goal_in(struct arena *arena, const struct poll *poll,
                               NativeOp__Action action)
{
    NativeOp *op = PB_NEW(arena, native_op);
    op->action = action;
    op->have = poll->inventory->natives[1];
    op->want = pb_copy(arena, op->have);
    return (struct pbs_goal){op, poll->server, hostlist_names(arena, op->want->nodes),
                             .now = op->have->start + 60, .last_failure = "it failed"};
}

static char *planned(struct arena *arena, const struct poll *poll, const struct pbs_goal *goal)
{
    struct pbs_move move = pbs_plan(arena, goal, &poll->listing);
    return move.kind == PBS_RUN      ? joined(arena, move.argv)
           : move.kind == PBS_REFUSE ? move.text
           : move.kind == PBS_DONE   ? "done"
                                     : "not yet";
}

TEST(a_check_needs_jobs_only_for_what_an_exclusive_job_prevents)
{
    struct poll *poll = read_poll(arena);
    struct pbs_goal goal = goal_in(arena, poll, NATIVE_OP__ACTION__CHECK);
    goal.op->want->end -= 60;
    assert_false(pbs_check_needs_jobs(arena, &goal));
    goal.op->want->end += 120;
    assert_true(pbs_check_needs_jobs(arena, &goal));
    assert_contains(planned(arena, poll, &goal), "cannot extend R1 while job 7 runs");
    goal.now = goal.op->have->start - 1;
    assert_false(pbs_check_needs_jobs(arena, &goal));
}

TEST(a_denied_end_is_forced_only_over_free_time)
{
    struct poll *poll = read_poll(arena);
    struct pbs_goal goal = goal_in(arena, poll, NATIVE_OP__ACTION__UPDATE);
    goal.op->want->end += 60;
    assert_contains(planned(arena, poll, &goal), "pbs_ralter -E");
    words_add(arena, &goal.failed, pbs_plan(arena, &goal, &poll->listing).key);
    assert_contains(planned(arena, poll, &goal), "pbs_ralter -W force -E");
    goal.op->want->end = pbs_find_queue(&poll->listing, "R4")->start + 1;
    assert_string_equal(planned(arena, poll, &goal), "it failed");
}

TEST(queued_jobs_pass_to_a_piece_that_fits_and_one_that_fails_holds_up_no_other)
{
    struct poll *poll = read_poll(arena);
    struct pbs_goal goal = goal_in(arena, poll, NATIVE_OP__ACTION__PASS_JOBS);
    goal.op->want->tag = "R3.a";
    goal.op->want->n_pieces = 0;
    assert_contains(planned(arena, poll, &goal), "no R3.a");
    pbs_find_queue(&poll->listing, "R0")->name = pbs_find_queue(&poll->listing, "R4")->name =
        "R3.a";
    assert_string_equal(planned(arena, poll, &goal), "qmove R0 8 9[]");
    pbs_find_queue(&poll->listing, "R1")->queued[1].hosts = hostlist_names(arena, "p2n02");
    assert_string_equal(planned(arena, poll, &goal), "qmove R0 8");
    words_add(arena, &goal.failed, "qmove R0 8");
    assert_string_equal(planned(arena, poll, &goal), "qmove R4 9[]");
    words_add(arena, &goal.failed, "qmove R4 9[]");
    assert_string_equal(planned(arena, poll, &goal), "it failed");
}

TEST(a_removal_that_spares_jobs_changes_nothing_while_there_are_any)
{
    struct poll *poll = read_poll(arena);
    struct pbs_goal goal = goal_in(arena, poll, NATIVE_OP__ACTION__REMOVE);
    NativeOp *op = (NativeOp *)goal.op;
    goal.hosts.count = 0;
    op->job_policy = JOB_POLICY__CANCEL;
    assert_string_equal(planned(arena, poll, &goal), "pbs_rdel R1.pbshead");
    op->spares_jobs = true;
    assert_string_equal(planned(arena, poll, &goal), "R1 still has jobs");
}

TEST(polls_and_operations_together_stay_under_the_ports_and_polls_go_on)
{
    struct pbs_ports ports = {.are_scarce = true};
    uint32_t spent[3000] = {0}, in_use = 0, most = 0;
    size_t last_poll = 0, window = (size_t)PBS_PORT_SECONDS * 10;
    for (size_t tick = 0; tick < COUNT_OF(spent); tick++) {
        int64_t now_ms = (int64_t)tick * 100 + 500000;
        if (!pbs_ports_poll_wait_ms(&ports, now_ms)) {
            pbs_ports_spend_on_poll(&ports, now_ms, 6);
            spent[tick] += 6;
            last_poll = tick;
        }
        if (pbs_ports_left(&ports, now_ms, PBS_PORTS_FOR_OPERATIONS)) {
            pbs_ports_spend_on_operation(&ports, now_ms, 3);
            spent[tick] += 3;
        } else {
            assert_in_range(
                pbs_ports_operation_wait_ms(&ports, now_ms, PBS_PORTS_FOR_OPERATIONS, 0), 1000,
                PBS_PORT_SECONDS * 1000);
            assert_true(pbs_ports_left(&ports, now_ms, PBS_PORTS_FOR_RESCUE));
        }
        in_use += spent[tick] - (tick < window ? 0 : spent[tick - window]);
        most = MAX(most, in_use);
        assert_in_range(tick - last_poll, 0, 30);
    }
    assert_in_range(most, 350, 420);
    ports.are_scarce = false;
    assert_int_equal(pbs_ports_operation_wait_ms(&ports, 800000, PBS_PORTS_FOR_HOLDS, 1000), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vnodes_make_one_node_and_no_node_is_in_a_queue),
        cmocka_unit_test(a_users_text_makes_no_job_and_changes_none),
        cmocka_unit_test(a_users_text_makes_no_reservation_and_another_sites_is_not_ours),
        cmocka_unit_test(a_forgery_under_a_true_id_is_told_from_that_reservation),
        cmocka_unit_test(times_may_lie_beyond_the_calendar),
        cmocka_unit_test(dedicated_time_that_is_over_is_left_out),
        cmocka_unit_test(output_of_another_shape_is_an_error),
        cmocka_unit_test(only_jobs_that_run_or_are_in_reservations_are_asked_about),
        cmocka_unit_test(a_chunk_names_all_of_each_resource_that_has_a_default_and_no_other),
        cmocka_unit_test(the_servers_lists_decide_who_may_submit),
        cmocka_unit_test(a_check_needs_jobs_only_for_what_an_exclusive_job_prevents),
        cmocka_unit_test(a_denied_end_is_forced_only_over_free_time),
        cmocka_unit_test(
            queued_jobs_pass_to_a_piece_that_fits_and_one_that_fails_holds_up_no_other),
        cmocka_unit_test(a_removal_that_spares_jobs_changes_nothing_while_there_are_any),
        cmocka_unit_test(polls_and_operations_together_stay_under_the_ports_and_polls_go_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
