/* The table of schedulers, and what configuration and the gateway take from it. */
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "cli/submit/batch.h"
#include "unit.h"

static struct config *parse(struct arena *arena, const char *scheduler, struct error *error)
{
    return config_parse(
        "/etc/resvd.json",
        arena_printf(arena, "{\"partition\": \"a\", \"scheduler\": {%s}}", scheduler), error);
}

TEST(each_batch_scheduler_is_found_by_its_type_and_flag)
{
    for (size_t i = 0; i < BATCH_COUNT; i++) {
        const struct scheduler *scheduler = BATCHES[i]->scheduler;
        JobReport *report = PB_NEW(arena, job_report);
        size_t flags = 0;
        report->gateway->type = pb_text(scheduler->type);
        for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
            flags += scheduler_of_type(flag_name(flag)) == scheduler;
        assert_int_equal(flags, 1);
        assert_ptr_equal(batch_of(report), BATCHES[i]);
        assert_false(scheduler_is_calendar_only(scheduler->type));
    }
    assert_true(scheduler_is_calendar_only("builtin"));
    assert_null(scheduler_of_type("lsf"));
}

TEST(a_scheduler_takes_only_its_own_keys)
{
    struct error error;
    struct config *config = parse(arena, "\"type\": \"pbs\", \"dedicated_time\": \"d\"", &error);
    assert_true(config->core.capabilities.chooses_names && config->core.poll_ms == 10000);
    config_destroy(config);
    assert_null(parse(arena, "\"type\": \"slurm\", \"dedicated_time\": \"d\"", &error));
    assert_contains(error.text, "scheduler.dedicated_time: unknown key");
    assert_null(parse(arena, "\"type\": \"pbs\", \"dedicated_time\": 1", &error));
    assert_contains(error.text, "scheduler.dedicated_time: it must be text");
    assert_null(parse(arena, "\"type\": \"lsf\"", &error));
    assert_contains(error.text, "'lsf' is not one of: builtin slurm pbs");
}

TEST(the_gateway_names_the_cluster_as_its_scheduler_does)
{
    char folder[] = "/tmp/resv-gateway-XXXXXX";
    struct error error;
    assert_non_null(mkdtemp(folder));
    char *conf = arena_printf(arena, "%s/conf", folder),
         *more = arena_printf(arena, "%s/more", folder);
    assert_true(files_write(conf, "#ClusterName=old\nPBS_SERVER=head:15001\nInclude more\n", 0600,
                            &error) &&
                files_write(more, "clustername = alpha # ours\n", 0600, &error));
    struct scheduler_config slurm = {"slurm", conf, "", ""}, pbs = {"pbs", conf, "", ""},
                            named = {"slurm", conf, "given", ""};
    assert_string_equal(scheduler_gateway(arena, &slurm)->cluster, "alpha");
    assert_string_equal(scheduler_gateway(arena, &pbs)->cluster, "head:15001");
    assert_string_equal(scheduler_gateway(arena, &named)->cluster, "given");
    assert_true(unlink(conf) == 0 && unlink(more) == 0 && rmdir(folder) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_batch_scheduler_is_found_by_its_type_and_flag),
        cmocka_unit_test(a_scheduler_takes_only_its_own_keys),
        cmocka_unit_test(the_gateway_names_the_cluster_as_its_scheduler_does)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
