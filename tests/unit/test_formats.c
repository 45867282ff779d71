/* What others wrote: Slurm's output, sbatch's flags, and messages of released versions. */
#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include "../fuzz/tape.h"
#include "base/limits.h"
#include "cli/submit/slurm/slurm_job.h"
#include "plan/record.h"
#include "sched/slurm/text.h"
#include "sched/slurm/tres.h"
#include "unit.h"

TEST(slurm_nodes)
{
    char text[] = "NodeName=n1 CPUTot=8 Gres=gpu:a100:4(S:0,1),gpu:2,mps:100 OS=Linux 6 #1 "
                  "RealMemory=1024 State=IDLE+CLOUD+POWERED_DOWN Partitions=a,b\n"
                  "NodeName=n2 CPUTot=8 Gres=gpu:a100:4(S:0,1),gpu:2,mps:100 RealMemory=1024 "
                  "State=MIXED Partitions=a,b Comment=x State=DOWN\n"
                  "NodeName=n3 CPUTot=8 Gres=(null) RealMemory=1024 State=IDLE+DRAIN Reason=bad "
                  "Partitions=c\nand a second line\n";
    Inventory *inventory = PB_NEW(arena, inventory);
    struct error error;
    assert_true(slurm_read_nodes(arena, text, inventory, &error));
    assert_int_equal(inventory->n_groups, 3);
    const NodeGroup *off = inventory->groups[0], *good = inventory->groups[1],
                    *drained = inventory->groups[2];
    assert_true(text_equal(off->nodes, "n1") && off->power == NODE_GROUP__POWER__OFF &&
                !off->unusable[0]);
    assert_string_equal(good->nodes, "n2");
    assert_true(good->cpus == 8 && good->gpus == 6 && good->memory_mb == 1024 &&
                good->n_queues == 2 && !good->unusable[0]);
    assert_string_equal(good->gpu_types, "a100:4");
    assert_true(text_equal(drained->unusable, "drained") && drained->n_queues == 0);
    assert_false(slurm_read_nodes(arena, (char[]){"slurm_load_node error\n"}, inventory, &error));
}

TEST(slurm_reservations)
{
    char reservations[] =
        "ReservationName=R1.alpha Nodes=x StartTime=1800000000 EndTime=1800003600 Nodes=n[1-2] "
        "Flags=MAINT,HOURLY Users=b,a Groups=(null)\n";
    Inventory *inventory = PB_NEW(arena, inventory);
    struct error error;
    assert_true(slurm_read_reservations(arena, reservations, inventory, &error));
    assert_string_equal(inventory->natives[0]->tag, "R1.alpha Nodes=x");
    assert_string_equal(inventory->natives[0]->nodes, "n[1-2]");
    assert_true(inventory->natives[0]->maintenance &&
                text_equal(inventory->natives[0]->access->users[0], "a"));
    assert_int_equal(inventory->natives[0]->recurrence, NATIVE__RECURRENCE__HOURLY);
}

TEST(slurm_comments_and_names_forge_nothing)
{
    char text[] = "ReservationName=d\ne StartTime=100 EndTime=200 Nodes=n1 PartitionName=gpu "
                  "Flags=OVERLAP Users=a MaxStartDelay=(null) Comment=x Accounts=b\ny Groups=c\n"
                  "ReservationName=R1.alpha StartTime=100 EndTime=200 Nodes=n2 "
                  "PartitionName=(null) Flags= Users=a\n";
    Inventory *inventory = PB_NEW(arena, inventory);
    struct error error;
    assert_true(slurm_read_reservations(arena, text, inventory, &error));
    assert_int_equal(inventory->n_natives, 2);
    const Native *odd = inventory->natives[0], *own = inventory->natives[1];
    assert_string_equal(odd->name, "d\\x0ae");
    assert_string_equal(odd->comment, "x Accounts=b\\x0ay Groups=c");
    assert_true(odd->access->n_users == 1 && !odd->access->n_accounts && odd->overlaps);
    assert_string_equal(odd->queue, "gpu");
    assert_non_null(strstr(odd->description, " Nodes=n1 PartitionName=gpu "));
    assert_true(!own->queue[0] && !own->comment[0] && !own->overlaps);
}

TEST(slurm_nodes_that_never_responded)
{
    static const char *const cases[][2] = {
        {"UNKNOWN+RESERVED+NOT_RESPONDING LastBusyTime=1800000000", "not responding"},
        {"UNKNOWN LastBusyTime=Unknown", "not responding"},
        {"UNKNOWN LastBusyTime=1800000000", ""}, /* slurmctld has just started */
        {"IDLE LastBusyTime=Unknown", ""},
        {"UNKNOWN+CLOUD+NOT_RESPONDING+POWERING_UP LastBusyTime=Unknown", ""},
        {"IDLE+CLOUD+POWERED_DOWN LastBusyTime=Unknown", ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Inventory *inventory = PB_NEW(arena, inventory);
        struct error error;
        assert_true(slurm_read_nodes(
            arena, arena_printf(arena, "NodeName=n1 State=%s\n", cases[i][0]), inventory, &error));
        assert_string_equal(inventory->groups[0]->unusable, cases[i][1]);
        assert_int_equal(inventory->groups[0]->drain, NODE_GROUP__DRAIN__NONE);
    }
}

TEST(slurm_reservations_say_what_resv_cannot_keep)
{
    static const char *const cases[][2] = {
        {"Flags=MAINT,IGNORE_JOBS,SPEC_NODES,ALL_NODES TRES=cpu=12 Watts=n/a QOS=(null)", ""},
        {"Flags= Users=a,b PartitionName=gpu Comment=Flags=FLEX Licenses=x", ""},
        {"NodeCnt=2 CoreCnt=4 TRES=cpu=4", ""},
        {"NodeCnt=2 CoreCnt=5 TRES=cpu=5", "another number of cores on each node"},
        {"NodeCnt=2 CoreCnt=12 TRES=gres/gpu=2,cpu=12", ""},
        {"TRES=cpu=12,bb/cray=4,license/x=1 Licenses=x", "TRES=bb/cray=4"},
        {"Flags=MAINT Licenses=x:2", "Licenses=x:2"},
        {"Flags=ANY_NODES Licenses=x:2", "Flags=ANY_NODES"},
        {"Flags=SPEC_NODES,PURGE_COMP=00:05:00,NEW Later=1",
         "Flags=PURGE_COMP=00:05:00,NEW Later=1"},
        {"Flags=FLEX,MAGNETIC Users=-a,-b", ""},
        {"Users=-a,-b Accounts=c", ""},
        {"Users=a Accounts=-c", "Accounts=-c"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char nodes[] = "NodeName=n1 CPUTot=4 State=IDLE\nNodeName=n2 CPUTot=8 State=IDLE\n";
        char *text =
            arena_printf(arena, "ReservationName=x StartTime=1 Nodes=n[1-2] %s", cases[i][0]);
        Inventory *inventory = PB_NEW(arena, inventory);
        struct error error;
        assert_true(slurm_read_nodes(arena, nodes, inventory, &error) &&
                    slurm_read_reservations(arena, text, inventory, &error));
        assert_string_equal(inventory->natives[0]->unkept, cases[i][1]);
    }
}

TEST(slurm_reservations_have_amounts_and_licenses)
{
    static const struct {
        const char *fields, *amount, *licenses;
        bool is_uneven;
    } cases[] = {
        {"Nodes=n[1-2] NodeCnt=2 CoreCnt=16 TRES=cpu=32 Licenses=(null)", "", ""},
        {"Nodes=n[1-2] NodeCnt=2 CoreCnt=4 TRES=cpu=8", "cores=2", ""},
        {"Nodes=n[1-2] NodeCnt=2 CoreCnt=6 Flags=   NodeName=n1 CoreIDs=0-1,5   NodeName=n2 "
         "CoreIDs=2-4 TRES=cpu=12",
         "cores=3", ""},
        {"Nodes=n[1-2] NodeCnt=2 CoreCnt=4 Flags=   NodeName=n1 CoreIDs=7   NodeName=n2 "
         "CoreIDs=0-2 TRES=cpu=8",
         "cores=3", "", true},
        {"Nodes=n[1-2] NodeCnt=2 CoreCnt=4 NodeName=n1 CoreIDs=0-1 NodeName=n2 CoreIDs=0-1 "
         "TRES=cpu=8,gres/gpu=4",
         "cores=2,gpus=2", ""},
        {"Nodes=n1 NodeCnt=1 CoreCnt=8 NodeName=n1 CoreIDs=0-7 TRES=cpu=16,gres/gpu:a100=1",
         "cores=8,gpus=a100:1", ""},
        {"Nodes=n1 NodeCnt=1 CoreCnt=8 TRES=cpu=16,gres/gpu=4", "", ""},
        {"Nodes=n1 NodeCnt=1 CoreCnt=2 Flags=MAINT TRES=cpu=4", "", ""},
        /* The system has one of the cores of n3. */
        {"Nodes=n3 NodeCnt=1 CoreCnt=7 TRES=cpu=14", "", ""},
        {"Nodes=n1 NodeCnt=1 CoreCnt=7 TRES=cpu=14 Licenses=b,a:2", "cores=7", "a:2,b:1"},
        {"Nodes=(null) NodeCnt=0 CoreCnt=0 Flags=ANY_NODES TRES=license/a=4 Licenses=a:4", "",
         "a:4"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char nodes[] =
            "NodeName=n1 CoresPerSocket=4 CPUTot=16 Gres=gpu:a100:4 Sockets=2 State=IDLE\n"
            "NodeName=n2 CoresPerSocket=4 CPUTot=16 Gres=gpu:a100:4 Sockets=2 State=IDLE\n"
            "NodeName=n3 CoresPerSocket=4 CPUEfctv=14 CPUTot=16 Sockets=2 State=IDLE\n";
        char *text = arena_printf(arena, "ReservationName=x StartTime=1 %s", cases[i].fields);
        Inventory *inventory = PB_NEW(arena, inventory);
        struct error error;
        assert_true(slurm_read_nodes(arena, nodes, inventory, &error) &&
                    slurm_read_reservations(arena, text, inventory, &error));
        assert_string_equal(inventory->natives[0]->amount, cases[i].amount);
        assert_string_equal(inventory->natives[0]->licenses, cases[i].licenses);
        assert_string_equal(inventory->natives[0]->unkept,
                            cases[i].is_uneven ? "another number of cores on each node" : "");
    }
}

TEST(slurm_gpus_are_divided_among_the_nodes)
{
    static const struct {
        const char *list;
        uint32_t nodes;
        const char *amount;
    } cases[] = {{"cpu=8,mem=4G,node=2,billing=8", 2, "cpus=8"},
                 {"cpu=8,gres/gpu=3", 2, "cpus=8,gpus=2"},
                 {"cpu=8,gres/gpu=3", 0, "cpus=8,gpus=3"},
                 {"cpu=8,gres/gpu=4,gres/gpu:a100=4", 2, "cpus=8,gpus=a100:2"},
                 {"cpu=8,gres/gpu=4,gres/gpu:a100=1", 1, "cpus=8,gpus=4"},
                 {"cpu=8,gres/gpu:a100=1,gres/gpu:t4=2", 1, "cpus=8,gpus=3"},
                 {"cpu=8,gres/gpu=2,gres/gpu:\xff=2", 1, "cpus=8,gpus=2"},
                 {"cpu=8,gres/gpumem=4000,gres/gpuutil=90", 1, "cpus=8"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct amount amount = slurm_read_tres(arena, cases[i].list, cases[i].nodes);
        assert_string_equal(amount_write(arena, &amount), cases[i].amount);
    }
}

TEST(slurm_licenses)
{
    static const char *const lists[][2] = {{"(null)", ""},
                                           {"matlab,ansys@db:4", "ansys@db:4,matlab:1"},
                                           {"a*2;b=3", "a:2,b:3"},
                                           {"a:2|b,a", "a:3,b:1"}};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        assert_string_equal(slurm_read_license_list(arena, lists[i][0]), lists[i][1]);
    assert_string_equal(slurm_read_licenses(arena, "No licenses configured in Slurm.\n"), "");
    assert_string_equal(
        slurm_read_licenses(arena, "LicenseName=matlab Total=2 Used=1 Free=1 Reserved=0 Remote=no\n"
                                   "LicenseName=none Total=0 Used=0 Free=0 Reserved=0 Remote=no\n"
                                   "LicenseName=ansys@db Total=10 Used=0 Free=10 Remote=yes\n"),
        "ansys@db:10,matlab:2");
}

/* `rows` has four texts for each job: the fields up to its licences, and the three after them. */
static Inventory *read_jobs(struct arena *arena, const char *const *rows, size_t count)
{
    char natives[] = "ReservationName=a StartTime=1 Nodes=n1\n"
                     "ReservationName=b StartTime=1 Nodes=n[2-3]\n";
    Inventory *inventory = PB_NEW(arena, inventory);
    struct text text = {.arena = arena};
    struct error error;
    for (size_t i = 0; i < count; i += 4)
        text_addf(&text, "%s\t%-*s|%-*s|%s\n", rows[i], SLURM_ACCOUNT_WIDTH, rows[i + 1],
                  SLURM_REASON_WIDTH, rows[i + 2], rows[i + 3]);
    assert_true(slurm_read_reservations(arena, natives, inventory, &error) &&
                slurm_read_jobs(arena, text_string(&text), inventory, &error));
    return inventory;
}

TEST(slurm_jobs)
{
    /* clang-format off */
    static const char *const rows[] = {
        "7|7|ana|RUNNING|1800000000|NONE|UNLIMITED|2|n[2-3]|cpu=5,mem=1G,node=2,gres/gpu=4|y|x:2", "x\n6|6|bob|RUNNING|", "None", "a,b",
        "8|8|bob|PENDING|N/A|N/A|5:30|1||cpu=1|x", "(null)", "not\n5|5|bob|RUNNING|", "b,a",
        "9|9|bob|PENDING|N/A|N/A|1-02:00:00|1||cpu=1|(null)", "(null)", "Reservation a was deleted", "(null)",
        "10|10|bob|COMPLETING|1|1|1:00|1|n2|cpu=1|(null)", "(null)", "None", "a",
        "11|11|bob|RESV_DEL_HOLD|N/A|N/A|UNLIMITED|4||cpu=4|(null)", "lab", "Reservation my class was deleted", "(null)",
        "12|12|bob|PENDING|N/A|N/A|1-02:00:00|1||cpu=1|(null)", "(null)", "None", "d\ne"};
    /* clang-format on */
    const Inventory *inventory = read_jobs(arena, rows, COUNT_OF(rows));
    Job *const *jobs = inventory->jobs;
    assert_int_equal(inventory->n_jobs, 5);
    assert_true(jobs[0]->running && jobs[0]->end == TIME_MAX && jobs[0]->node_count == 2);
    assert_true(jobs[0]->start == 1800000000 && !jobs[1]->start);
    assert_true(text_equal(jobs[0]->native, "b") && jobs[0]->n_choices == 2);
    assert_true(text_equal(jobs[1]->id, "8") && text_equal(jobs[1]->native, "a"));
    assert_true(text_equal(jobs[2]->id, "8") && text_equal(jobs[2]->native, "b"));
    assert_true(!jobs[2]->running && !jobs[2]->stranded && !jobs[2]->account[0]);
    assert_true(jobs[3]->stranded && text_equal(jobs[3]->native, "my class"));
    assert_true(text_equal(jobs[3]->account, "lab") && jobs[3]->node_count == 4);
    assert_true(jobs[1]->time_limit == 330 && !jobs[3]->time_limit && jobs[4]->time_limit == 93600);
    assert_string_equal(jobs[4]->native, "d\\x0ae");
    assert_int_equal(jobs[0]->cpus, 5);
    assert_string_equal(jobs[0]->amount, "cpus=3,gpus=2");
    assert_string_equal(jobs[0]->licenses, "x:2,y:1");
    assert_true(!jobs[1]->amount[0] && !jobs[1]->licenses[0]);
}

TEST(slurm_uneven_jobs_count_by_their_fullest_node)
{
    /* clang-format off */
    static const char *const rows[] = {
        "1|1|ana|RUNNING|1|9|1:00|2|n[1-2]|cpu=8|(null)", "", "None", "(null)",
        "2|2|ana|RUNNING|1|9|1:00|1|n1|cpu=1|(null)", "", "None", "(null)",
        "3|3|ana|RUNNING|1|9|1:00|2|n[3-4]|cpu=4|(null)", "", "None", "(null)"};
    /* clang-format on */
    Inventory *inventory = read_jobs(arena, rows, COUNT_OF(rows));
    const char *nodes = "NodeName=n1 CPUAlloc=7\nNodeName=n2 CPUAlloc=2\n"
                        "NodeName=n3 CPUAlloc=2\nNodeName=n4 CPUAlloc=2\n";
    slurm_raise_uneven_jobs(arena, slurm_read_allocations(arena, nodes), inventory);
    assert_int_equal(inventory->n_jobs, 3);
    assert_string_equal(inventory->jobs[0]->amount, "cpus=6");
    assert_string_equal(inventory->jobs[1]->amount, "cpus=1");
    assert_string_equal(inventory->jobs[2]->amount, "cpus=2");
}

TEST(slurm_job_ids_name_one_job)
{
    static const char *const cases[][3] = {{"18|18", "18", "18"},
                                           {"19|18_1", "19", "18_1"},
                                           {"18|18_3", "18_3", "18"},
                                           {"1|18_3", "1", "18_3"},
                                           {"18|18+0", "18+0", "18"},
                                           {"18|18_[1-9,11%2]", "18_[1-9,11]", "18"},
                                           {"18|18_[1-7:3]", "18_[1,4,7]", "18"},
                                           {"18|18_[1,3,...]", "18", "18_[1,3,...]"},
                                           {"18|18_[1,3,1", "18", "18_[1,3,1"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *row[] = {
            arena_printf(arena, "%s|ana|PENDING|N/A|N/A|1-02:00:00|1||cpu=1|(null)", cases[i][0]),
            "", "", "a"};
        const Job *job = read_jobs(arena, row, COUNT_OF(row))->jobs[0];
        assert_string_equal(job->id, cases[i][1]);
        assert_string_equal(job->alias, cases[i][2]);
    }
}

TEST(slurm_ended_jobs)
{
    char text[] =
        "7<>5_2<>ana<>CANCELLED by 0<>100<>200<>1-00:01:05<>2<>n[1-2]<>x|\n9|y<>a<>3<>6<>\n"
        "8<>8<>bob<>COMPLETED<>100<>101<>0:01<>1<>n1<>(null)<><>3<>6<>\n"
        "9<>9<>bob<>COMPLETED<>100<>101<>00:00:01<>1<>n1<>lab<><><>1<>\n"
        "10<>10<>bob<>RUNNING<>100<>Unknown<>00:00:01<>1<>n1<>lab<>a<>3<>6<>\n"
        "11<>11<>bob<>CANCELLED<>100<>100<>00:00:00<>1<>None assigned<>lab<>a<>3<>6<>\n";
    char cut[] = "7<>7<>ana<>COMPLETED<>100";
    JobHistory *history = PB_NEW(arena, job_history);
    struct error error;
    assert_true(slurm_read_ended_jobs(arena, text, "<>", history, &error));
    assert_int_equal(history->n_jobs, 2);
    Job *const *jobs = history->jobs;
    assert_true(text_equal(jobs[0]->number, "7") && text_equal(jobs[0]->id, "5_2"));
    assert_true(text_equal(jobs[0]->state, "cancelled") && text_equal(jobs[0]->native, "a"));
    assert_true(jobs[0]->elapsed == 86465 && jobs[0]->node_count == 2 && jobs[0]->end == 200);
    assert_int_equal(jobs[0]->cpus, 6);
    assert_string_equal(jobs[0]->account, "x|\\x0a9|y");
    assert_true(jobs[1]->elapsed == 1 && !jobs[1]->native[0] && !jobs[1]->account[0]);
    assert_false(slurm_read_ended_jobs(arena, cut, "<>", history, &error));

    /* The accounting may lack the reservation of a job that ended within seconds. */
    char bare[] = "12<>12<>bob<>COMPLETED<>100<>103<>00:00:03<>3<>n1<>lab<><><>1<>\n"
                  "13<>13<>bob<>COMPLETED<>100<>200<>00:01:40<>1<>n1<>lab<><><>1<>\n";
    history = PB_NEW(arena, job_history);
    history->is_accounting = true;
    assert_true(slurm_read_ended_jobs(arena, bare, "<>", history, &error));
    assert_true(history->n_jobs == 1 && text_equal(history->jobs[0]->number, "12"));
}

TEST(sbatch_flags)
{
    const char *script = "#!/bin/sh\n#SBATCH --nodes=3-4 -p big\necho\n#SBATCH -N 9\n";
    assert_int_equal(BATCH_SLURM.read(arena, (struct words){0}, script)->needs->nodes, 3);
    assert_int_equal(
        BATCH_SLURM.read(arena, text_split(arena, "-J -N7 --exclusive -HN2", " "), script)
            ->needs->nodes,
        2);
    const struct sbatch_request *request = (struct sbatch_request *)BATCH_SLURM.read(
        arena, text_split(arena, "--time 5 /no/such/script -N 8 -M x", " "), NULL);
    assert_true(request->common.needs->nodes == 0 && request->typed.word_count == 2 &&
                request->common.has_script && !request->common.forbidden);
}

static void check_message(struct arena *arena, const Message *message, bool *seen)
{
    seen[message->body_case] = true;
    assert_int_equal(message->base.n_unknown_fields, 0);
    if (message->body_case != MESSAGE__BODY_WRITE && message->body_case != MESSAGE__BODY_CHOSEN)
        return;
    const Record *record = record_unpack(arena, message->write);
    assert_non_null(record);
    assert_string_equal(record->id, message->id);
    assert_true(record->base.n_unknown_fields == 0 && text_equal(record->creator, "ana"));
    assert_true(slot_node_count(record->slots[0]) == record->spec->need->min_nodes &&
                record->slots[0]->end - record->slots[0]->start == 100);
}

TEST(messages_of_released_versions_are_understood)
{
    glob_t files;
    assert_int_equal(glob(FIXTURES "/protocol-*.tape", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        Bytes rest = {0, arena_alloc(arena, 1 << 20)}, item;
        bool seen[64] = {0};
        int fd = open(files.gl_pathv[i], O_RDONLY);
        rest.len = (size_t)read(fd, rest.data, 1 << 20);
        close(fd);
        for (unsigned source; tape_next(&rest, &source, &item);) {
            const ProtobufCMessage *whole = pb_unpack(
                arena, source == SOURCE_CLIENT ? &request__descriptor : &envelope__descriptor,
                item);
            assert_non_null(whole);
            assert_int_equal(whole->n_unknown_fields, 0);
            if (source != SOURCE_CLIENT)
                check_message(arena, ((const Envelope *)whole)->messages[0], seen);
        }
        for (int body = MESSAGE__BODY_PING; body <= MESSAGE__BODY_REPLY; body++)
            if (!seen[body])
                fail_msg("%s has no message of kind %d", files.gl_pathv[i], body);
    }
    globfree(&files);
}

TEST(fields_of_a_later_version_survive_a_change)
{
    Record *record = PB_NEW(arena, record);
    Bytes bytes = pb_pack(arena, record);
    struct text later = {.arena = arena};
    text_append(&later, (char *)bytes.data, bytes.len);
    text_add(&later, "\xFA\x06\x05novel");
    record =
        pb_copy(arena, PB_UNPACK(arena, record, ((Bytes){later.length, (uint8_t *)later.bytes})));
    record->revision++;
    bytes = pb_pack(arena, record);
    assert_non_null(memmem(bytes.data, bytes.len, "novel", 5));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slurm_nodes),
        cmocka_unit_test(slurm_reservations),
        cmocka_unit_test(slurm_comments_and_names_forge_nothing),
        cmocka_unit_test(slurm_nodes_that_never_responded),
        cmocka_unit_test(slurm_reservations_say_what_resv_cannot_keep),
        cmocka_unit_test(slurm_reservations_have_amounts_and_licenses),
        cmocka_unit_test(slurm_gpus_are_divided_among_the_nodes),
        cmocka_unit_test(slurm_licenses),
        cmocka_unit_test(slurm_jobs),
        cmocka_unit_test(slurm_uneven_jobs_count_by_their_fullest_node),
        cmocka_unit_test(slurm_job_ids_name_one_job),
        cmocka_unit_test(slurm_ended_jobs),
        cmocka_unit_test(sbatch_flags),
        cmocka_unit_test(messages_of_released_versions_are_understood),
        cmocka_unit_test(fields_of_a_later_version_survive_a_change)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
