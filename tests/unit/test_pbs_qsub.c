/* qsub's options and #PBS lines. */
#include "cli/submit/pbs/pbs_job.h"
#include "unit.h"

static char *translated(struct arena *arena, struct qsub_options options)
{
    struct text text = {.arena = arena};
    for (size_t i = 0; i < options.count; i++)
        text_addf(&text, "%c<%s>", options.items[i].letter, options.items[i].value);
    return text_string(&text);
}

static struct qsub_request read_request(struct arena *arena, const char *line, const char *script)
{
    return *(struct qsub_request *)BATCH_PBS.read(arena, text_split(arena, line, " "), script);
}

TEST(arguments_are_split_as_getopt_splits_them)
{
    struct qsub_options options =
        qsub_parse_arguments(arena, text_split(arena, "-hVNa -A -q -lx=1 -Y -- -q b", " "));
    assert_string_equal(translated(arena, options), "h<>V<>N<a>A<-q>l<x=1>Y<>");
    assert_int_equal(options.word_count, 5);
}

TEST(directives_have_quotes_and_continuations_and_end_at_the_first_command)
{
    const char *script = "#!/bin/sh\n: x\n\n  #PBS -v 'A=\"b, c\"' \\  \r\n -N a\\ b\n# note \\\n"
                         "#PBS -h\r\n#OWN -z\ntrue\n#PBS -V\n";
    assert_string_equal(translated(arena, qsub_parse_directives(arena, script, "#PBS")),
                        "v<A=\"b, c\">N<a b>h<>");
    assert_int_equal(qsub_parse_directives(arena, script, "").count, 0);
    assert_string_equal(translated(arena, qsub_parse_directives(arena, "#OWN -z\n#PBS -h", "#OWN")),
                        "z<>");
}

TEST(a_queue_is_forbidden_in_any_translation_on_the_command_line)
{
    const char *const lines[] = {"-q a", "-qa", "-hVq a", "-q@b x", "x -qa -N x", "- -hq a"};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_non_null(read_request(arena, lines[i], NULL).common.forbidden);
    assert_null(read_request(arena, "-N -q -- grep -q a", NULL).common.forbidden);
    assert_null(read_request(arena, "", "#PBS -q a").common.forbidden);
}

TEST(the_command_line_wins_setting_by_setting)
{
    struct qsub_request request =
        read_request(arena, "-l select=2:ncpus=4:mem=8gb+ncpus=2:mem=9gb:ngpus=1:host=n1 -",
                     "#PBS -l select=9,place=scatter:excl,walltime=1:30:00 -v A\n"
                     "#PBS -W umask=1,depend=afterok:1,afterany:2.x,block=true");
    assert_false(request.common.has_script);
    assert_int_equal(request.common.needs->nodes, 3);
    assert_string_equal(request.common.needs->hosts, "n1");
    assert_string_equal(request.exports, "A");
    assert_int_equal(request.common.needs->tasks, 10);
    assert_int_equal(request.common.needs->cpus_per_node, 2);
    assert_int_equal(request.common.needs->gpus, 1);
    assert_int_equal(request.common.needs->gpus_per_node, 0);
    assert_int_equal(request.common.needs->time, 5400);
    assert_string_equal(request.dependency, "afterok:1,afterany:2.x");
    assert_true(request.blocks);
    assert_int_equal(read_request(arena, "-l select=3 -l place=vscatter", NULL).common.needs->nodes,
                     1);
    assert_int_equal(read_request(arena, "-l nodes=3:ppn=2", NULL).common.needs->nodes, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_are_split_as_getopt_splits_them),
        cmocka_unit_test(directives_have_quotes_and_continuations_and_end_at_the_first_command),
        cmocka_unit_test(a_queue_is_forbidden_in_any_translation_on_the_command_line),
        cmocka_unit_test(the_command_line_wins_setting_by_setting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
