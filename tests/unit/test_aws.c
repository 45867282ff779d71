/* Where the ec2 provider would send its requests. Nothing is sent. */
#include <stdlib.h>

#include "cloud/aws_keys.h"
#include "config/config.h"
#include "unit.h"

static Pool *pool_in(struct arena *arena, const char *region)
{
    struct error error = {""};
    struct config *config = config_parse(
        "/etc/resvd.json",
        arena_printf(
            arena,
            "{\"partition\": \"a\", \"scheduler\": {\"type\": \"slurm\"}, \"pools\": "
            "[{\"name\": \"sky\", \"nodes\": \"vm1\", \"provider\": {\"type\": \"ec2\", "
            "\"region\": \"%s\", \"image\": \"ami-1\", \"instance_type\": \"c5.large\"}}]}",
            region),
        &error);
    assert_string_equal(error.text, "");
    Pool *pool = pb_copy(arena, config->core.policy->pools[0]);
    config_destroy(config);
    return pool;
}

static void set_dummy_environment(void)
{
    clearenv();
    setenv("HOME", "/nonexistent", 1);
    setenv("AWS_ACCESS_KEY_ID", "dummy", 1);
    setenv("AWS_SECRET_ACCESS_KEY", "dummy", 1);
}

/* Those of EC2 and of STS. */
static char *endpoints_in(struct arena *arena, const char *region)
{
    struct session session = {arena};
    struct error error;
    assert_true(aws_read_credentials(&session, pool_in(arena, region)->provider, &error));
    return arena_printf(arena, "%s %s", session.endpoint, session.chain->sts_endpoint);
}

TEST(the_domain_comes_from_the_region)
{
    static const char *const domains[][2] = {
        {"eu-west-1", "amazonaws.com"},       {"us-gov-west-1", "amazonaws.com"},
        {"eusc-de-east-1", "amazonaws.eu"},   {"cn-north-1", "amazonaws.com.cn"},
        {"us-iso-east-1", "c2s.ic.gov"},      {"us-isob-east-1", "sc2s.sgov.gov"},
        {"eu-isoe-west-1", "cloud.adc-e.uk"}, {"us-isof-south-1", "csp.hci.ic.gov"}};
    set_dummy_environment();
    for (size_t i = 0; i < COUNT_OF(domains); i++) {
        const char *host = arena_printf(arena, "%s.%s", domains[i][0], domains[i][1]);
        assert_string_equal(endpoints_in(arena, domains[i][0]),
                            arena_printf(arena, "https://ec2.%s https://sts.%s", host, host));
    }
}

TEST(the_variables_of_the_aws_command_count)
{
    set_dummy_environment();
    setenv("AWS_DEFAULT_REGION", "us-east-2", 1);
    setenv("AWS_USE_FIPS_ENDPOINT", "true", 1);
    assert_string_equal(endpoints_in(arena, ""), "https://ec2-fips.us-east-2.amazonaws.com "
                                                 "https://sts-fips.us-east-2.amazonaws.com");
    setenv("AWS_ENDPOINT_URL_EC2", "http://127.0.0.1:1", 1);
    assert_string_equal(endpoints_in(arena, ""), "http://127.0.0.1:1 http://127.0.0.1:1");
}

TEST(a_listing_may_lag_for_five_minutes)
{
    assert_int_equal(pool_in(arena, "eu-west-1")->settle_ms, 5 * 60 * 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_domain_comes_from_the_region),
        cmocka_unit_test(the_variables_of_the_aws_command_count),
        cmocka_unit_test(a_listing_may_lag_for_five_minutes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
