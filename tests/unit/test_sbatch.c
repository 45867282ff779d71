/* sbatch's options and directives, and whether a job fits a shard's nodes. */
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/quantity.h"
#include "cli/submit/slurm/slurm_job.h"
#include "unit.h"

static struct sbatch_request read_request(struct arena *arena, const char *line, const char *script)
{
    return *(struct sbatch_request *)BATCH_SLURM.read(arena, text_split(arena, line, " "), script);
}

TEST(options_end_where_the_script_begins)
{
    static const struct {
        const char *line;
        size_t count;
    } cases[] = {{"--part a ./job -N2", 2}, {"--exclusive ./job x", 1}, {"-k ./job x", 1},
                 {"-HQN 2 ./job", 2},       {"-J -- ./job", 2},         {"-N1 : -N2 ./job", 3},
                 {"--new=1 -- -job", 1},    {"--new ./job x", 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(read_request(arena, cases[i].line, NULL).typed.word_count, cases[i].count);
    struct sbatch_options typed = read_request(arena, "--new=1 --newer --mem=1 --last", NULL).typed;
    for (size_t i = 0; i < typed.count; i++)
        assert_int_equal(typed.items[i].is_unsure, i == 1);
}

TEST(no_spelling_of_another_cluster_or_reservation_passes)
{
    static const char *const lines[] = {"-HMx", "--clu x", "--cluster=x", "--reserv=x",
                                        "-N1 : --reservation x"};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_non_null(read_request(arena, lines[i], NULL).common.forbidden);
    assert_non_null(
        read_request(arena, "", "#!/bin/sh\n\n#SBATCH -J 'a # b' -M x").common.forbidden);
    assert_null(read_request(arena, "--cluster-constraint=x -J -M",
                             "#SBATCH --reservation=x --comment=\"a -M b\" # -M c\n #SBATCH -M d")
                    .common.forbidden);
}

TEST(the_command_line_beats_the_environment_which_beats_the_script)
{
    const char *script = "#SBATCH -p script --mem=2G\n#SBATCH hetjob\n#SBATCH -N 3 --gres=gpu:a:2";
    assert_string_equal(read_request(arena, "", script).common.needs->queues, "script");
    setenv("SBATCH_PARTITION", "variable", 1);
    assert_string_equal(read_request(arena, "", script).common.needs->queues, "variable");
    struct sbatch_request request = read_request(arena, "-ptyped", script);
    unsetenv("SBATCH_PARTITION");
    assert_int_equal(request.all.component_count, 2);
    assert_true(request.common.needs[0].memory_mb == 2048 && !request.common.needs[0].nodes);
    assert_true(request.common.needs[1].nodes == 3 && request.common.needs[1].gpus_per_node == 2);
    assert_string_equal(request.common.needs[1].queues, "typed");
}

TEST(time_limits)
{
    assert_int_equal(read_request(arena, "-t 90", NULL).common.needs->time, 90 * MINUTE);
    assert_int_equal(read_request(arena, "-t 1-2 --time-min=3:00:00", NULL).common.needs->time,
                     3 * HOUR);
    assert_true(read_request(arena, "-t 0", NULL).has_time_limit &&
                !read_request(arena, "-t 0", NULL).common.needs->time);
    assert_true(read_request(arena, "", "#PBS -l walltime=1:00:00").has_time_limit);
    assert_false(read_request(arena, "--ignore-pbs", "#PBS -l walltime=1:00:00").has_time_limit);
}

static JobReport *two_kinds_of_nodes(struct arena *arena)
{
    JobReport *report = PB_NEW(arena, job_report);
    for (uint32_t gpus = 0; gpus <= 4; gpus += 4) {
        NodeGroup *group = PB_NEW(arena, node_group);
        group->nodes = gpus ? "g[1-2]" : "n[1-4]";
        group->cpus = 8;
        group->memory_mb = gpus ? 32768 : 8192;
        group->gpus = gpus;
        PB_ADD(arena, group, labels, gpus ? "a100" : "ib");
        PB_ADD(arena, group, queues, "all");
        PB_ADD(arena, group, queues, gpus ? "gpu" : "short");
        PB_ADD(arena, report, groups, group);
    }
    Queue *queue = PB_NEW(arena, queue);
    queue->name = "short";
    queue->max_nodes = 2;
    queue->max_time = HOUR;
    PB_ADD(arena, report, queues, queue);
    return report;
}

static bool fits(struct arena *arena, const char *line, const JobReport *report)
{
    const struct job_needs *needs = read_request(arena, line, NULL).common.needs;
    return !needs_unmet(arena, needs, hostlist_names(arena, "n[1-4],g[1-2]"), report,
                        needs->queues);
}

TEST(the_most_that_fits_and_a_little_more)
{
    static const char *const pairs[][2] = {
        {"-N6-9", "-N7"},
        {"-N9 -n6", "-N9 -n7"},
        {"-n48", "-n49"},
        {"-n12 -c3", "-n13 -c3"},
        {"-N2 -n99 -O", "-N2 -n17"},
        {"--ntasks-per-node=8", "--ntasks-per-node=9"},
        {"-n12 --ntasks-per-node=2", "-n13 --ntasks-per-node=2"},
        {"-N2 --mem=32G", "-N3 --mem=8193"},
        {"-n24 --mem-per-cpu=4G", "-n25 --mem-per-cpu=4G"},
        {"-N2 --gres=gpu:a100:4,tmp:9", "--gres=gres/gpu:5"},
        {"-G8", "-G5 -N1"},
        {"-n4 --gpus-per-task=2", "-n5 --gpus-per-task=2"},
        {"-N6 -C ib|a100", "-C ib&a100"},
        {"-N6 -C [ib*4&a100*2]", "-N5 -C ib"},
        {"-w n1,g1", "-w n1 -p gpu"},
        {"-N5 -x n1", "-N6 -x n1"},
        {"-p short -N2 -t60", "-p short -t61"},
        {"-p short -N3 --qos=wide", "-p short -N3"},
        {"-p short -n16", "-p short -n17"},
        {"-p all", "-p other"},
    };
    const JobReport *report = two_kinds_of_nodes(arena);
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (!fits(arena, pairs[i][0], report) || fits(arena, pairs[i][1], report))
            fail_msg("'%s' should fit, and '%s' should not", pairs[i][0], pairs[i][1]);
}

TEST(of_an_older_peers_nodes_only_the_names_are_known)
{
    assert_true(fits(arena, "-N6 -n999 -G99 --mem=9T -C any -p any", NULL));
    assert_false(fits(arena, "-N7", NULL) || fits(arena, "-w n5", NULL));
}

TEST(srun_has_letters_and_variables_of_its_own)
{
    struct words line = text_split(arena, "-luK -W 5 --wait 5 -I --pty -T 2 -N3 ./model -N9", " ");
    struct sbatch_options typed = sbatch_parse_arguments_of(arena, "srun", line);
    assert_string_equal(line.items[typed.word_count], "./model");
    assert_string_equal(sbatch_value(typed, "nodes"), "3");
    setenv("SALLOC_PARTITION", "gpu", 1);
    assert_string_equal(sbatch_value(sbatch_parse_environment(arena, "SALLOC"), "partition"),
                        "gpu");
    assert_null(sbatch_value(sbatch_parse_environment(arena, "SBATCH"), "partition"));
    unsetenv("SALLOC_PARTITION");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_end_where_the_script_begins),
        cmocka_unit_test(no_spelling_of_another_cluster_or_reservation_passes),
        cmocka_unit_test(the_command_line_beats_the_environment_which_beats_the_script),
        cmocka_unit_test(srun_has_letters_and_variables_of_its_own),
        cmocka_unit_test(time_limits),
        cmocka_unit_test(the_most_that_fits_and_a_little_more),
        cmocka_unit_test(of_an_older_peers_nodes_only_the_names_are_known)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
