#include "base/limits.h"
#include "base/quantity.h"
#include "series/series.h"
#include "unit.h"

#define NOW INT64_C(1800000000) /* 2027-01-15T08:00:00Z */

static struct zone zone_named(const char *name)
{
    struct zone zone;
    struct error error;
    assert_true(series_find_zone(name, &zone, &error));
    return zone;
}

static const char *read_in_berlin(struct arena *arena, const char *text)
{
    struct error error;
    int64_t moment;
    return moment_parse(text, NOW, zone_named("Europe/Berlin"), &moment, &error)
               ? moment_iso(arena, moment)
               : arena_strdup(arena, error.text);
}

TEST(times)
{
    static const char *const cases[][2] = {
        {"2027-03-01T08:00:00Z", "2027-03-01T08:00:00Z"},
        {"2027-03-01 08:00", "2027-03-01T07:00:00Z"},
        {"2027-07-01t8:00", "2027-07-01T06:00:00Z"},
        {"2027-03-01", "2027-02-28T23:00:00Z"},
        {"20270301T080000Z", "2027-03-01T08:00:00Z"},
        {"2027-03-01T08:00:00.500-0530", "2027-03-01T13:30:00Z"},
        {"2027-03-01 08:00 UTC", "2027-03-01T08:00:00Z"},
        {"2027-03-01T08:00+02", "2027-03-01T06:00:00Z"},
        {"2091-07-01 08:00", "2091-07-01T06:00:00Z"},
        {" now ", "2027-01-15T08:00:00Z"},
        {"now+2hours", "2027-01-15T10:00:00Z"},
        {"+2h", "2027-01-15T10:00:00Z"},
        {"Tomorrow 08:00", "2027-01-16T07:00:00Z"},
        {"tomorrow 12am", "2027-01-15T23:00:00Z"},
        {"18:30", "2027-01-15T17:30:00Z"},
        {"@1800000060", "2027-01-15T08:01:00Z"},
        {"03/04", "day first or month first"},
        {"03.04.2027", "day first or month first"},
        {"2027-02-29", "no such day"},
        {"2027-03-01 25:00", "no such time"},
        {"2027-03-28 02:30", "does not exist"},
        {"2027-10-31 02:30", "2027-10-31T00:30:00Z or 2027-10-31T01:30:00Z"},
        {"2027-03-01 08:00 EST", "abbreviations"},
        {"now+90", "90m or 90s"},
        {"1800000060", "write 2027"},
        {"", "write 2027"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(read_in_berlin(arena, cases[i][0]), cases[i][1]);
}

TEST(durations_and_sizes)
{
    static const struct {
        const char *text;
        int64_t seconds; /* -1: refused */
    } cases[] = {{"90m", 5400},
                 {"2h30m", 9000},
                 {"3d", 259200},
                 {"02:00:00", 7200},
                 {"1-12:00:00", 129600},
                 {"1-12", 129600},
                 {"1.5 Hours", 5400},
                 {"48:00:00", 172800},
                 {"90", -1},
                 {"10:30", -1},
                 {"1h30", -1},
                 {"30m1h", -1},
                 {"-1h", -1},
                 {"1:60:00", -1},
                 {"1::2", -1},
                 {"0.5s", -1},
                 {"1mo", -1},
                 {"999999999999999w", -1},
                 {"", -1}};
    struct error error;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t seconds;
        assert_int_equal(duration_parse(cases[i].text, &seconds, &error) ? seconds : -1,
                         cases[i].seconds);
    }
    uint64_t megabytes;
    assert_true(memory_parse("1.5 GiB", &megabytes, &error) && megabytes == 1536);
    assert_false(memory_parse("64", &megabytes, &error));
}

/* The first `limit` starts, as the zone's clocks show them. */
static char *expand(struct arena *arena, const char *zone_name, const char *start, const char *rule,
                    uint32_t limit)
{
    struct zone zone = zone_named(zone_name);
    struct error error;
    struct text text = {.arena = arena};
    Expansion *expansion = PB_NEW(arena, expansion);
    expansion->series->zone = pb_text(zone_name);
    expansion->limit = limit;
    expansion->until = TIME_MAX;
    assert_true(moment_parse(start, NOW, zone, &expansion->series->first_start, &error));
    if (!series_set_rule(arena, expansion->series, rule, &error) ||
        !series_expand(arena, expansion, &error))
        return arena_strdup(arena, error.text);
    for (size_t i = 0; i < expansion->n_starts; i++) {
        int64_t shown = expansion->starts[i] + zone.offset(zone.context, expansion->starts[i]);
        text_separate(&text, " ");
        text_addf(&text, shown % DAY == 9 * HOUR ? "%.8s" : "%s", moment_short(arena, shown) + 2);
    }
    return text_string(&text);
}

/* From RFC 5545, 3.8.5.3. All are at 09:00 in New York, and the first six of each are compared. */
TEST(rules_agree_with_the_rfc)
{
    static const char *const cases[][3] = {
        {"1997-09-02", "FREQ=DAILY;INTERVAL=10;COUNT=5",
         "97-09-02 97-09-12 97-09-22 97-10-02 97-10-12"},
        {"1997-12-21", "FREQ=DAILY;UNTIL=19971224T000000Z", "97-12-21 97-12-22 97-12-23"},
        {"1997-09-02", "FREQ=WEEKLY;INTERVAL=2;WKST=SU",
         "97-09-02 97-09-16 97-09-30 97-10-14 97-10-28 97-11-11"},
        {"1997-09-01", "FREQ=WEEKLY;INTERVAL=2;UNTIL=19971224T000000Z;WKST=SU;BYDAY=MO,WE,FR",
         "97-09-01 97-09-03 97-09-05 97-09-15 97-09-17 97-09-19"},
        {"1997-09-05", "FREQ=MONTHLY;COUNT=10;BYDAY=1FR",
         "97-09-05 97-10-03 97-11-07 97-12-05 98-01-02 98-02-06"},
        {"1997-09-07", "FREQ=MONTHLY;INTERVAL=2;COUNT=10;BYDAY=1SU,-1SU",
         "97-09-07 97-09-28 97-11-02 97-11-30 98-01-04 98-01-25"},
        {"1997-09-22", "FREQ=MONTHLY;COUNT=6;BYDAY=-2MO",
         "97-09-22 97-10-20 97-11-17 97-12-22 98-01-19 98-02-16"},
        {"1997-09-28", "FREQ=MONTHLY;BYMONTHDAY=-3",
         "97-09-28 97-10-29 97-11-28 97-12-29 98-01-29 98-02-26"},
        {"1997-03-10", "FREQ=YEARLY;INTERVAL=2;COUNT=10;BYMONTH=1,2,3",
         "97-03-10 99-01-10 99-02-10 99-03-10 01-01-10 01-02-10"},
        {"1997-01-01", "FREQ=YEARLY;INTERVAL=3;COUNT=10;BYYEARDAY=1,100,200",
         "97-01-01 97-04-10 97-07-19 00-01-01 00-04-09 00-07-18"},
        {"1997-05-19", "FREQ=YEARLY;BYDAY=20MO;COUNT=3", "97-05-19 98-05-18 99-05-17"},
        {"1997-05-12", "FREQ=YEARLY;BYWEEKNO=20;BYDAY=MO;COUNT=3", "97-05-12 98-05-11 99-05-17"},
        {"1997-09-02", "FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13;COUNT=5",
         "98-02-13 98-03-13 98-11-13 99-08-13 00-10-13"},
        {"1996-11-05",
         "FREQ=YEARLY;INTERVAL=4;BYMONTH=11;BYDAY=TU;BYMONTHDAY=2,3,4,5,6,7,8;COUNT=3",
         "96-11-05 00-11-07 04-11-02"},
        {"1997-09-04", "FREQ=MONTHLY;COUNT=3;BYDAY=TU,WE,TH;BYSETPOS=3",
         "97-09-04 97-10-07 97-11-06"},
        {"1997-09-29", "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-2",
         "97-09-29 97-10-30 97-11-27 97-12-30 98-01-29 98-02-26"},
        {"1997-08-05", "FREQ=WEEKLY;INTERVAL=2;COUNT=4;BYDAY=TU,SU;WKST=MO",
         "97-08-05 97-08-10 97-08-19 97-08-24"},
        {"1997-08-05", "FREQ=WEEKLY;INTERVAL=2;COUNT=4;BYDAY=TU,SU;WKST=SU",
         "97-08-05 97-08-17 97-08-19 97-08-31"},
        {"2007-01-15", "FREQ=MONTHLY;BYMONTHDAY=15,30;COUNT=5",
         "07-01-15 07-01-30 07-02-15 07-03-15 07-03-30"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(expand(arena, "America/New_York",
                                   arena_printf(arena, "%s 09:00", cases[i][0]), cases[i][1], 6),
                            cases[i][2]);
}

TEST(a_skipped_time_moves_later_once_and_a_repeated_one_takes_the_first)
{
    assert_string_equal(expand(arena, "Europe/Berlin", "2027-03-27 02:30", "daily", 3),
                        "27-03-27 02:30 27-03-28 03:30 27-03-29 02:30");
    int64_t moments[2];
    int64_t shown = INT64_C(1824949800); /* 2027-10-31 02:30 */
    assert_int_equal(moment_resolve(zone_named("Europe/Berlin"), shown, moments), 2);
    assert_string_equal(moment_iso(arena, moments[0]), "2027-10-31T00:30:00Z");
    assert_string_equal(
        expand(arena, "Europe/Berlin", "2027-10-30 02:30", "daily;UNTIL=20271031T003000Z", 3),
        "27-10-30 02:30 27-10-31 02:30");
}

TEST(rules_that_are_easy_to_get_wrong)
{
    static const char *const cases[][2] = {
        {"FREQ=WEEKLY;INTERVAL=2;BYDAY=SU;COUNT=2", "27-03-07 08:00 27-03-21 08:00"},
        {"FREQ=DAILY;BYHOUR=20,8;COUNT=4",
         "27-03-03 08:00 27-03-03 20:00 27-03-04 08:00 27-03-04 20:00"},
        {"FREQ=HOURLY;INTERVAL=4;BYHOUR=8,9,10,11,12,13,14,15,16",
         "27-03-03 08:00 27-03-03 12:00 27-03-03 16:00 27-03-04 08:00"},
        {"FREQ=DAILY;BYMONTHDAY=1,-1;COUNT=2", "27-03-31 08:00 27-04-01 08:00"},
        {"FREQ=MONTHLY;BYDAY=TU;BYHOUR=8,20;BYSETPOS=2;COUNT=2", "27-04-06 20:00 27-05-04 20:00"},
        {"FREQ=MONTHLY;BYDAY=SA,1TH;COUNT=3", "27-03-04 08:00 27-03-06 08:00 27-03-13 08:00"},
        {"FREQ=YEARLY;BYWEEKNO=52;BYDAY=SU;COUNT=2", "28-01-02 08:00 28-12-31 08:00"},
        {"daily;BYHOUR=,9,,9,;COUNT=2", "27-03-03 27-03-04"},
        {"weekdays;BYMONTH=4,;COUNT=2", "27-04-01 08:00 27-04-02 08:00"},
        {"FREQ=YEARLY;BYWEEKNO=20;COUNT=2", "27-05-19 08:00 28-05-17 08:00"},
        {"FREQ=HOURLY;BYHOUR=9;BYMONTH=2;BYMONTHDAY=29;COUNT=2", "28-02-29 32-02-29"},
        {"FREQ=HOURLY;BYMONTH=2;BYMONTHDAY=30", ""},
        {"FREQ=HOURLY;BYMONTH=2;BYMONTHDAY=30;BYMINUTE=1,2,3;BYSECOND=1,2;COUNT=2", ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(expand(arena, "UTC", "2027-03-03 08:00", cases[i][0], 4), cases[i][1]);
}

TEST(words_and_mistakes_in_rules)
{
    static const char *const bad[] = {"",
                                      "monthly",
                                      "FREQ=DAILY;COUNT=0",
                                      "FREQ=DAILY;COUNT=x",
                                      "FREQ=WEEKLY;BYDAY=MON",
                                      "FREQ=DAILY;CONUT=2",
                                      "FREQ=DAILY;COUNT=2;UNTIL=20300101",
                                      "FREQ=WEEKLY;BYDAY=2TU",
                                      "FREQ=WEEKLY;BYMONTHDAY=1",
                                      "FREQ=MONTHLY;BYWEEKNO=2",
                                      "FREQ=DAILY;BYYEARDAY=2",
                                      "FREQ=YEARLY;BYWEEKNO=2;BYDAY=1MO",
                                      "FREQ=DAILY;UNTIL=20300231",
                                      "FREQ=DAILY;BYHOUR=24",
                                      "FREQ=MINUTELY"};
    assert_string_equal(expand(arena, "UTC", "2027-01-15 09:00", "Weekdays", 3),
                        "27-01-15 27-01-18 27-01-19");
    assert_string_equal(
        expand(arena, "US/Eastern", "2027-01-15 09:00", "rrule:freq=weekly; until=20270122", 3),
        "27-01-15 27-01-22");
    assert_string_equal(expand(arena, "UTC", "2027-01-15 09:00", "daily;UNTIL=2027-01-16", 3),
                        "27-01-15 27-01-16");
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_contains(expand(arena, "UTC", "2027-01-15 09:00", bad[i], 3), "bad rule");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times),
        cmocka_unit_test(durations_and_sizes),
        cmocka_unit_test(rules_agree_with_the_rfc),
        cmocka_unit_test(a_skipped_time_moves_later_once_and_a_repeated_one_takes_the_first),
        cmocka_unit_test(rules_that_are_easy_to_get_wrong),
        cmocka_unit_test(words_and_mistakes_in_rules)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
