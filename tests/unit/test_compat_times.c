/* The forms that depend on the day and hour. The end-to-end tests compare the rest with the
 * originals. */
#include "unit.h"

#include "base/moment.h"
#include "cli/compat/times.h"

typedef bool reader_fn(const char *text, struct tm now, struct tm *fields);

/* At 15:00:10 on the last day of 2027. "" if it is refused. */
static void check(struct arena *arena, reader_fn *read, const char *const cases[][2], size_t count)
{
    struct tm now = {10, 0, 15, 31, 11, 127}, fields;
    for (size_t i = 0; i < count; i++) {
        const char *found =
            read(cases[i][0], now, &fields) ? moment_short(arena, timegm(&fields)) : "";
        if (!text_equal(found, cases[i][1]))
            fail_msg("'%s' gave '%s', not '%s'", cases[i][0], found, cases[i][1]);
    }
}

TEST(pbs_takes_the_next_such_time)
{
    static const char *const cases[][2] = {
        {"1501", "2027-12-31 15:01"},
        {"1500.30", "2028-01-01 15:00:30"},
        {"0600", "2028-01-01 06:00"},
        {"310600", "2027-12-31 06:00"},
        {"300600", "2028-01-30 06:00"},
        {"12010600", "2027-12-01 06:00"},
        {"02290600", "2028-02-29 06:00"},
        {"6801010000", "2068-01-01 00:00"},
        {"02300600", ""},
        {"2400", ""},
        {"0600.60", ""},
        {"0600.5", ""},
        {"600", ""},
        {"", ""},
    };
    check(arena, compat_pbs_time, cases, COUNT_OF(cases));
}

TEST(slurm_takes_a_day_and_a_time_in_either_order)
{
    static const char *const cases[][2] = {
        {"15:01", "2027-12-31 15:01"},
        {"15:00:30", "2028-01-01 15:00:30"},
        {"12:00AM", "2028-01-01 00:00"},
        {"12:30 pm", "2028-01-01 12:30"},
        {"Tomorrow", "2028-01-01 00:00"},
        {"Teatime", "2027-12-31 16:00"},
        {"08:00-tomorrow", "2028-01-01 08:00"},
        {"todayTnoon", "2027-12-31 12:00"},
        {"now+1weekT9:00", "2028-01-07 09:00"},
        {"12/31", "2028-12-31 00:00"},
        {"12/31-16:00", "2027-12-31 16:00"},
        {"02/29", "2028-02-29 00:00"},
        {"now+3hoursT9:00", ""},
        {"now+2days tomorrow", ""},
        {"now+2days-", ""},
        {"08:00 now+1day", ""},
        {"13:00pm", ""},
        {"08:00 09:00", ""},
        {"03/01/2031", ""},
        {"2031-03-01T08", ""},
        {"T", ""},
        {"", ""},
    };
    check(arena, compat_slurm_time, cases, COUNT_OF(cases));
}

TEST(lengths_that_are_cut_short_or_too_long_are_refused)
{
    static const char *const bad[] = {"",        ":",         "1:", "1-", "-2",         "1:2-3",
                                      "1:2:3:4", "1-2:3:4:5", "2h", "1 ", "99999999999"};
    int64_t seconds = 0;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        if (compat_slurm_length(bad[i], &seconds) || compat_pbs_length(bad[i], &seconds))
            fail_msg("'%s' was taken", bad[i]);
    assert_false(compat_slurm_moment("now+999999999weeks", 1800000000, &seconds));
    assert_false(compat_slurm_moment("now+1month", 1800000000, &seconds));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pbs_takes_the_next_such_time),
        cmocka_unit_test(slurm_takes_a_day_and_a_time_in_either_order),
        cmocka_unit_test(lengths_that_are_cut_short_or_too_long_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
