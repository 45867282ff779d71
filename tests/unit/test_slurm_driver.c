/* Slurm's rules of access, and the commands that the driver writes, for old and new releases. */
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "plan/burst_buffer.h"
#include "sched/slurm/access.h"
#include "sched/slurm/jobs.h"
#include "sched/slurm/sections.h"
#include "unit.h"

#define NOW 1800000000
#define OLD "22.05.8"
#define NEW "25.11.7"
#define ENFORCING "AccountingStorageEnforce = associations,limits,qos\n" ACCOUNTING
#define ACCOUNTING "AccountingStorageType   = accounting_storage/slurmdbd\n"

static const char PARTITIONS[] =
    "PartitionName=all AllowGroups=ALL AllowAccounts=ALL AllowQos=ALL Default=YES "
    "MaxNodes=UNLIMITED "
    "MaxTime=UNLIMITED MinNodes=0 RootOnly=NO State=UP\n"
    "PartitionName=sci AllowAccounts=science Default=NO MaxNodes=4 MaxTime=1-00:30:00 MinNodes=2 "
    "State=DRAIN SuspendTime=30\n"
    "PartitionName=lab AllowGroups=lab State=UP\n";

/* cy has an association for each of two queues. dan has none. */
static const char ASSOCIATIONS[] =
    "UserName=ana(1) DefAccount=ocean DefWckey= AdminLevel=Operator\n"
    "UserName=bob(2) DefAccount=science DefWckey= AdminLevel=None\n"
    "UserName=dan(4) DefAccount=elsewhere DefWckey= AdminLevel=None\n"
    "ClusterName=c Account=root UserName= Partition= ID=1 ParentAccount= Lft=1\n"
    "ClusterName=c Account=ocean UserName= Partition= ID=2 ParentAccount=science(3) Lft=1\n"
    "ClusterName=c Account=science UserName= Partition= ID=3 ParentAccount=root(1) Lft=1\n"
    "ClusterName=c Account=ocean UserName=ana(1) Partition= ID=4 ParentAccount= Lft=1\n"
    "ClusterName=c Account=science UserName=bob(2) Partition= ID=5 ParentAccount= Lft=1\n"
    "ClusterName=c Account=science UserName=cy(3) Partition=sci ID=6 ParentAccount= Lft=1\n"
    "ClusterName=c Account=science UserName=cy(3) Partition=lab ID=7 ParentAccount= Lft=1\n";

static struct slurm_facts *facts_of(struct arena *arena, const char *version, const char *settings,
                                    Inventory *inventory)
{
    struct slurm_facts *facts = ARENA_NEW(arena, struct slurm_facts);
    struct error error;
    inventory = inventory ? inventory : PB_NEW(arena, inventory);
    slurm_read_partitions(arena, arena_strdup(arena, PARTITIONS), facts, inventory);
    assert_true(slurm_read_config(arena,
                                  arena_printf(arena,
                                               "Configuration data\nBOOT_TIME  = 1700000000\n"
                                               "ClusterName = c\nSlurmUser = slurm(9)\n%s"
                                               "SuspendTime = INFINITE\nSLURM_VERSION = %s\n",
                                               settings, version),
                                  facts, inventory, &error));
    return facts;
}

/* "users/accounts" */
static Access *access_of(struct arena *arena, const char *text)
{
    Access *access = PB_NEW(arena, access);
    size_t length = strcspn(text, "/");
    PB_SET_WORDS(access, users, text_split(arena, arena_strndup(arena, text, length), ","));
    PB_SET_WORDS(access, accounts, text_split(arena, text + length, "/,"));
    return access;
}

static char *join(struct arena *arena, struct words words)
{
    return text_join(arena, words.items, words.count, ",");
}

/* The refusal, or "spelled users/accounts closed queues". The group lab has bob and dan. */
static const char *judged(struct arena *arena, const char *version, const char *settings,
                          const char *text)
{
    static char *const names[] = {"root", "ana", "bob", "cy", "dan", "slurm", "nobody"};
    struct slurm_question question = {facts_of(arena, version, settings, NULL),
                                      access_of(arena, text)};
    struct words lab = text_split(arena, "lab", ","), closed = {0};
    for (size_t uid = 0; uid < COUNT_OF(names); uid++) {
        bool is_member = uid == 2 || uid == 4;
        struct slurm_person person = {names[uid], (int64_t)uid, NULL,
                                      is_member ? lab : (struct words){0}};
        if (words_have(question.access->users, question.access->n_users, person.name))
            ARENA_PUSH(arena, question.people, question.count, person);
        person.group = "lab";
        if (is_member && words_have(question.access->users, question.access->n_users, "@lab"))
            ARENA_PUSH(arena, question.people, question.count, person);
    }
    if (slurm_asks_for_associations(&question))
        question.accounting = slurm_read_accounting(arena, arena_strdup(arena, ASSOCIATIONS));
    struct slurm_verdict verdict = slurm_judge(arena, &question);
    if (verdict.admission->refusal[0])
        return verdict.admission->refusal;
    PB_EACH (ClosedQueue, queue, verdict.admission, closed)
        words_add(arena, &closed, queue->name);
    return arena_printf(arena, "%s/%s closed:%s", join(arena, PB_WORDS(verdict.translated, users)),
                        join(arena, PB_WORDS(verdict.translated, accounts)), join(arena, closed));
}

TEST(queues_and_settings_are_read)
{
    Inventory *inventory = PB_NEW(arena, inventory);
    const struct slurm_facts *facts = facts_of(arena, "24.05.0-0rc1", ENFORCING, inventory);
    const Queue *all = inventory->queues[0], *sci = inventory->queues[1];
    assert_int_equal(facts->release, SLURM_RELEASE(24, 5, 0));
    assert_int_equal(inventory->started_at, 1700000000);
    assert_int_equal(inventory->idle_limit, 30);
    assert_string_equal(inventory->default_queue, "all");
    assert_true(!all->stopped && !all->max_nodes && !all->max_time);
    assert_true(sci->stopped && sci->min_nodes == 2 && sci->max_nodes == 4);
    assert_int_equal(sci->max_time, DAY + 30 * MINUTE);
    struct slurm_accounting accounting =
        slurm_read_accounting(arena, arena_strdup(arena, ASSOCIATIONS));
    assert_int_equal(slurm_level_of(facts, &accounting, "ana"), SLURM_LEVEL_OPERATOR);
    assert_int_equal(slurm_level_of(facts, &accounting, "slurm"), SLURM_LEVEL_ADMINISTRATOR);
    assert_int_equal(slurm_level_of(facts, &accounting, "bob"), SLURM_LEVEL_NONE);
}

TEST(the_time_that_jobs_may_overrun_is_read)
{
    Inventory *inventory = PB_NEW(arena, inventory);
    facts_of(arena, "22.05.8", "ResvOverRun = 60 min\n", inventory);
    assert_int_equal(inventory->overrun, 3600);
    facts_of(arena, "22.05.8", "ResvOverRun = UNLIMITED\n", inventory);
    assert_int_equal(inventory->overrun, TIME_MAX);
}

TEST(access_is_judged_as_each_release_does)
{
    static const char *const cases[][4] = {
        {OLD, ENFORCING, "ana", "ana/ closed:sci,lab"},
        {NEW, ENFORCING, "ana", "ana/ closed:lab"},
        {NEW, ENFORCING, "cy", "cy/ closed:all,lab"},
        {NEW, ENFORCING, "@lab", "@lab/ closed:"},
        {NEW, ENFORCING, "@lab,ana", "ana,bob/ closed:lab"},
        {NEW, ENFORCING, "@lab/Science", "bob/science closed:"},
        {NEW, ENFORCING, "@lab/ocean", "the group lab has no member who can run jobs"},
        {NEW, ENFORCING, "@lab/ocean,science", "bob of the group lab is not in the account ocean"},
        {NEW, ENFORCING, "ana/science", "ana is not in the account science"},
        {NEW, ENFORCING, "bob,dan", "dan has no association on the cluster c"},
        {NEW, ENFORCING, "bob,slurm", "bob/ closed:"},
        {NEW, ENFORCING, "slurm/ocean", "root/ closed:"},
        {NEW, ENFORCING, "/root", "/root closed:sci"},
        {NEW, ENFORCING, "/nosuch", "there is no account nosuch"},
        {NEW, ENFORCING, "cy/science", "cy/science closed:all,lab"},
        {OLD, ENFORCING, "cy/science", "would admit only one of them"},
        {OLD, ACCOUNTING, "ana", "ana/ closed:sci,lab"},
        {OLD, ACCOUNTING, "bob,dan", "bob,dan/ closed:sci"},
        {OLD, ACCOUNTING, "dan/ocean", "dan has no association"},
        {NEW, ACCOUNTING, "dan/ocean", "dan/ocean closed:"},
        {NEW, ACCOUNTING, "/nosuch", "there is no account nosuch"},
        {OLD, "", "@lab,ana/any", "ana,bob,dan/any closed:sci,lab"},
        {OLD, "", "/science", "/science closed:"},
        {OLD, "", "nobody", "nobody/ closed:sci,lab"},
        {NEW, "", "nobody", "no jobs for the user nobody"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *result = judged(arena, cases[i][0], cases[i][1], cases[i][2]);
        if (strchr(cases[i][3], ':') ? !text_equal(result, cases[i][3])
                                     : !strstr(result, cases[i][3]))
            fail_msg("case %zu, %s: %s", i, cases[i][2], result);
    }
}

/* "default account/foreign accounts" */
static char *accounts_of_booker(struct arena *arena, const char *settings, const char *booker,
                                const char *access)
{
    struct slurm_question question = {facts_of(arena, NEW, settings, NULL),
                                      access_of(arena, access), booker};
    if (slurm_asks_for_associations(&question))
        question.accounting = slurm_read_accounting(arena, arena_strdup(arena, ASSOCIATIONS));
    Admission *admission = slurm_judge(arena, &question).admission;
    return arena_printf(arena, "%s/%s", admission->default_account,
                        join(arena, PB_WORDS(admission, foreign_accounts)));
}

TEST(the_booker_has_a_default_account_and_belongs_to_none_above_it)
{
    assert_string_equal(accounts_of_booker(arena, ENFORCING, "ana", "/Ocean,science"),
                        "ocean/science");
    assert_string_equal(accounts_of_booker(arena, ENFORCING, "bob", "/Ocean,science"),
                        "science/Ocean");
    assert_string_equal(accounts_of_booker(arena, ENFORCING, "dan", "/ocean,science"),
                        "/ocean,science");
    assert_string_equal(accounts_of_booker(arena, ENFORCING, "eve", "/ocean"), "/ocean");
    assert_string_equal(accounts_of_booker(arena, ENFORCING, NULL, "/ocean"), "/");
    assert_string_equal(accounts_of_booker(arena, ACCOUNTING, "ana", "bob"), "ocean/");
    assert_string_equal(accounts_of_booker(arena, "", "ana", "/science,any"), "/");
}

TEST(associations_are_read_for_a_booker_only_where_slurm_has_them)
{
    struct slurm_question question = {facts_of(arena, NEW, ACCOUNTING, NULL),
                                      access_of(arena, "ana")};
    assert_false(slurm_asks_for_associations(&question));
    question.booker = "ana";
    assert_true(slurm_asks_for_associations(&question));
    question.facts = facts_of(arena, NEW, "", NULL);
    assert_false(slurm_asks_for_associations(&question));
}

static char *lines_of(struct arena *arena, struct slurm_script script)
{
    struct text text = {.arena = arena};
    for (size_t i = 0; i < script.count; i++) {
        text_separate(&text, "; ");
        text_add(&text, text_join(arena, script.lines[i].items, script.lines[i].count, " "));
    }
    return text_replace(arena, text_string(&text), "scontrol update ReservationName=r ", "");
}

static NativeOp *new_op(struct arena *arena, NativeOp__Action action)
{
    NativeOp *op = PB_NEW(arena, native_op);
    op->action = action;
    op->have->name = op->want->name = "r";
    op->want->tag = "R1.a";
    return op;
}

static char *changing(struct arena *arena, const char *settings, const char *has, const char *gets,
                      struct words job_accounts)
{
    struct slurm_change change = {facts_of(arena, NEW, settings, NULL),
                                  new_op(arena, NATIVE_OP__ACTION__UPDATE),
                                  "site",
                                  NOW,
                                  access_of(arena, has),
                                  access_of(arena, gets),
                                  job_accounts};
    return lines_of(arena, slurm_script_change(arena, &change));
}

TEST(users_pass_through_empty_lists_through_accounts_that_admit_nobody)
{
    struct words none = {0};
    assert_string_equal(changing(arena, ENFORCING, "root", "@g", none),
                        "Users= Groups= Accounts=-root; Groups=g Accounts=");
    assert_string_equal(changing(arena, ENFORCING, "ana/a", "@g/a", none),
                        "Users=root Groups= Accounts=; Users= Groups= Accounts=-root; "
                        "Groups=g Accounts=a");
    assert_string_equal(changing(arena, "", "ana", "@g", none),
                        "Users= Groups= Accounts=resv-admits-nobody; Groups=g Accounts=");
    assert_string_equal(changing(arena, ENFORCING, "ana", "@g", text_split(arena, "a,b", ",")),
                        "Users= Groups= Accounts=a,b; Groups=g Accounts=");
    assert_string_equal(changing(arena, ENFORCING, "/-root", "@g", none), "Groups=g Accounts=");
    assert_string_equal(changing(arena, ENFORCING, "@g", "ana", none),
                        "Users=ana Groups= Accounts=");
    assert_string_equal(changing(arena, ENFORCING, "@g", "@g", none), "");
}

static char *names(struct arena *arena, const char *format, unsigned first, unsigned end)
{
    struct text text = {.arena = arena};
    for (unsigned i = first; i < end; i++) {
        text_separate(&text, ",");
        text_addf(&text, format, i, i % 8, i % 2);
    }
    return text_string(&text);
}

/* Plays the script on `nodes`, and checks that those which stay are never out. */
static void assert_places(struct arena *arena, const char *version, const char *had,
                          const char *wanted, size_t commands)
{
    NativeOp *op = new_op(arena, had[0] ? NATIVE_OP__ACTION__UPDATE : NATIVE_OP__ACTION__CREATE);
    op->have->nodes = pb_text(had);
    op->want->nodes = pb_text(wanted);
    struct slurm_change change = {facts_of(arena, version, "", NULL),
                                  op,
                                  "site",
                                  NOW,
                                  access_of(arena, "ana"),
                                  access_of(arena, "ana")};
    struct slurm_script script = slurm_script_change(arena, &change);
    struct words nodes = hostlist_names(arena, had), goal = hostlist_names(arena, wanted);
    hostlist_sort(&nodes);
    size_t added = hostlist_subtract(arena, goal, nodes).count;
    for (size_t i = 0; i < script.count; i++) {
        const char *last = script.lines[i].items[script.lines[i].count - 1];
        struct words given = hostlist_names(arena, strchr(last, '=') + 1);
        assert_true(strlen(last) < 128 << 10 || text_equal(version, OLD));
        nodes = text_starts(last, "Nodes=") ? given : hostlist_subtract(arena, nodes, given);
        if (text_starts(last, "Nodes+="))
            words_add_copies(arena, &nodes, given);
        assert_true(hostlist_subtract(arena, goal, nodes).count <= added);
    }
    assert_int_equal(script.count, commands);
    assert_int_equal(hostlist_subtract(arena, goal, nodes).count, 0);
    assert_int_equal(nodes.count, goal.count);
}

TEST(long_lists_of_nodes_are_folded_or_given_in_pieces)
{
    static const char unfolding[] = "node-%u-with-a-name-that-is-long-and-ends-in-a-letter-%u%ux";
    assert_places(arena, NEW, "", names(arena, unfolding, 0, 5000), 3);
    assert_places(arena, OLD, "", names(arena, unfolding, 0, 5000), 1);
    assert_places(arena, NEW, names(arena, unfolding, 0, 2500), names(arena, unfolding, 100, 5000),
                  3);
    assert_places(arena, NEW, "a1", names(arena, unfolding, 0, 2500), 2);
    assert_places(arena, NEW, "", "x[1000-1119]c[0-7]s[0-7]b[0-1]n0", 1);

    NodeOp *drain = PB_NEW(arena, node_op);
    drain->action = NODE_OP__ACTION__SET_ADDRESS;
    PB_SET_WORDS(drain, nodes, hostlist_names(arena, "n[1-2500]"));
    PB_SET_WORDS(drain, addresses, hostlist_names(arena, names(arena, unfolding, 1, 2501)));
    struct slurm_script script = slurm_script_nodes(arena, drain);
    assert_int_equal(script.count, 2);
    assert_int_equal(strtol(script.lines[1].items[2] + strlen("NodeName=n"), NULL, 10),
                     strtol(script.lines[1].items[3] + strlen("NodeAddr=node-"), NULL, 10));
}

static const char JOBS[] = "1|ana|a|RUNNING|9|n1|p|r|None|\n"
                           "2|ana|a|RUNNING|9|n9|p|r,x|None|\n"
                           "3_1|bob|b|PENDING|9||p|r|None|\n"
                           "3_2|bob|b|PENDING|0||p|r|JobHeldUser|\n"
                           "3_3|bob|b|PENDING|9||p|x|None|\n"
                           "3_10|bob|b|PENDING|9||p|r|None|\n"
                           "4|ana|a|PENDING|9||p|x,r|None|\n"
                           "5|ana|a|RESV_DEL_HOLD|0||q|(null)|Reservation r was deleted|\n"
                           "6|ana|a|RESV_DEL_HOLD|0||q|s|Reservation r was deleted|\n"
                           "7|ana|a|RESV_DEL_HOLD|0||q|x|Reservation r was deleted|\n"
                           "8|ana|a|RESV_DEL_HOLD|0||q|s|JobHeldAdmin|\n"
                           "9|ana|a|RESV_DEL_HOLD|0||q|(null)|Reservation rr was deleted|\n"
                           "10|ana|a|COMPLETING|9|n1|p|r|None|\n";

static char *swept(struct arena *arena, struct slurm_sweep sweep)
{
    sweep.facts = facts_of(arena, NEW, "", NULL);
    struct slurm_jobs jobs = slurm_jobs_read(arena, arena_strdup(arena, JOBS), "|");
    return text_replace(arena, lines_of(arena, slurm_jobs_sweep(arena, &sweep, jobs).script),
                        "scontrol update JobId=", "");
}

TEST(jobs_are_passed_on_and_evicted_one_by_one)
{
    NativeOp *op = new_op(arena, NATIVE_OP__ACTION__PASS_JOBS);
    Admission *admission = PB_NEW(arena, admission);
    op->have->nodes = "n[1-2]";
    op->have->queue = "p";
    op->want->name = "s";
    op->want->queue = "q";
    assert_string_equal(swept(arena, (struct slurm_sweep){SWEEP_PASS, op}),
                        "scontrol release 6; 5 ReservationName=s; "
                        "3_[1-2,10] ReservationName=s Partition=q; "
                        "4 ReservationName=s,x Partition=q,p");
    op->with_running = true;
    assert_contains(swept(arena, (struct slurm_sweep){SWEEP_PASS, op}), "1,5 ReservationName=s; ");
    assert_contains(swept(arena, (struct slurm_sweep){SWEEP_PASS, op}), "2 ReservationName=x");
    op->job_policy = JOB_POLICY__CANCEL;
    assert_string_equal(swept(arena, (struct slurm_sweep){SWEEP_EVICT, op}),
                        "scancel 1 3_[1-2,10]; 2,4 ReservationName=x");
    op->job_policy = JOB_POLICY__DETACH;
    PB_ADD(arena, admission, accounts, "a");
    assert_string_equal(swept(arena, (struct slurm_sweep){SWEEP_EVICT, op, NULL, admission}),
                        "3_[1-2,10] ReservationName=");
}

TEST(sections_are_cut_with_and_without_readlines_echo)
{
    static const char *const commands[] = {"nodes",  "reservation", "partition",
                                           "config", "licenses",    "burstbuffer"};
    for (int echoes = 0; echoes <= 1; echoes++) {
        struct text output = {.arena = arena};
        char *sections[SECTION_COUNT];
        for (size_t i = 0; i < SECTION_COUNT; i++)
            text_addf(&output, "scontrol: %s%sscontrol: %sm-1\n",
                      echoes ? arena_printf(arena, "show %s\n", commands[i]) : "",
                      i == SECTION_PARTITIONS ? "" : arena_printf(arena, "Line=%zu\n", i),
                      echoes ? "show hostnames m-[1]\n" : "");
        assert_false(slurm_sections_cut(
            arena, arena_strndup(arena, output.bytes, output.length - 2), "m-", sections));
        assert_true(slurm_sections_cut(arena, output.bytes, "m-", sections));
        for (size_t i = 0; i < SECTION_COUNT; i++)
            assert_string_equal(
                sections[i], i == SECTION_PARTITIONS ? "" : arena_printf(arena, "Line=%zu\n", i));
    }
}

TEST(sizes_of_burst_buffers_are_read_as_slurm_reads_them)
{
    assert_int_equal(burst_buffer_bytes("100GB"), 100000000000);
    assert_int_equal(burst_buffer_bytes("2tib FreeSpace=0"), UINT64_C(2) << 40);
    assert_string_equal(burst_buffer_add(arena, "ansys:2", burst_buffer_bytes("1G")),
                        "ansys:2,burst_buffer_gb:2");
    const char *others[] = {"",      "GB",   "fast:1G",       "2Nodes",
                            "1.5GB", "-1GB", "99999999999PB", "1GB,2GB"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_int_equal(burst_buffer_bytes(others[i]), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(queues_and_settings_are_read),
        cmocka_unit_test(sections_are_cut_with_and_without_readlines_echo),
        cmocka_unit_test(sizes_of_burst_buffers_are_read_as_slurm_reads_them),
        cmocka_unit_test(the_time_that_jobs_may_overrun_is_read),
        cmocka_unit_test(access_is_judged_as_each_release_does),
        cmocka_unit_test(the_booker_has_a_default_account_and_belongs_to_none_above_it),
        cmocka_unit_test(associations_are_read_for_a_booker_only_where_slurm_has_them),
        cmocka_unit_test(users_pass_through_empty_lists_through_accounts_that_admit_nobody),
        cmocka_unit_test(long_lists_of_nodes_are_folded_or_given_in_pieces),
        cmocka_unit_test(jobs_are_passed_on_and_evicted_one_by_one)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
