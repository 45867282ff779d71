/* Others' repeating and floating reservations, from Slurm's text to the calendar. */
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "base/limits.h"
#include "plan/calendar.h"
#include "sched/slurm/text.h"
#include "unit.h"

#define MONDAY INT64_C(1799020800) /* 2027-01-04 00:00 UTC */

struct sample {
    struct calendar *calendar;
    struct occupant occupant;
};

static struct sample *new_sample(struct arena *arena, const char *flag, int64_t start, int64_t end)
{
    Inventory *inventory = PB_NEW(arena, inventory);
    struct error error;
    assert_true(slurm_read_reservations(
        arena,
        arena_printf(arena, "ReservationName=x StartTime=%" PRId64 " EndTime=%" PRId64 " Flags=%s",
                     start, end, flag),
        inventory, &error));
    struct sample *sample = ARENA_NEW(arena, struct sample);
    sample->calendar = calendar_create();
    sample->occupant = (struct occupant){start, TIME_MAX, nodeset_new(arena), "", "", USE_FOREIGN};
    sample->occupant.recurrence = recurrence_create(inventory->natives[0], MONDAY);
    calendar_add(sample->calendar, &sample->occupant);
    return sample;
}

static void free_sample(struct sample *sample)
{
    calendar_destroy(sample->calendar);
    free(sample->occupant.recurrence);
}

static int64_t days_on(int64_t moment, int days)
{
    struct tm at;
    localtime_r(&(time_t){moment}, &at);
    at.tm_mday += days;
    at.tm_isdst = -1;
    return mktime(&at);
}

/* By the C library, as the controller does when an occurrence ends. */
static struct occurrence move_on(const char *flag, struct occurrence last)
{
    int days = text_equal(flag, "WEEKLY") ? 7 : 1;
    for (struct tm end; text_equal(flag, "WEEKDAY") || text_equal(flag, "WEEKEND"); days++) {
        localtime_r(&(time_t){days_on(last.end, days)}, &end);
        if ((end.tm_wday % 6 == 0) == text_equal(flag, "WEEKEND"))
            break;
    }
    return (struct occurrence){days_on(last.start, days), days_on(last.end, days)};
}

static void check_occurrences(struct arena *arena, const char *flag, struct occurrence at)
{
    struct sample *sample = new_sample(arena, flag, at.start, at.end);
    struct occupants page =
        calendar_from(arena, sample->calendar, MONDAY - DAY, INT64_MAX, SIZE_MAX);
    for (size_t i = 0; at.end < MONDAY + RECURRENCE_KNOWN_SECONDS - DAY; i++) {
        struct occurrence next = move_on(flag, at);
        struct occupants found = calendar_obstacles(arena, sample->calendar, at.end - 1, at.end);
        assert_true(found.count == 1 && found.items[0]->start == at.start &&
                    found.items[0]->end == at.end);
        assert_true(page.items[i]->start == at.start && page.items[i]->end == at.end);
        assert_int_equal(calendar_during(arena, sample->calendar, at.end, next.start).count, 0);
        at = next;
    }
    assert_int_equal(page.items[page.count - 1]->end, TIME_MAX);
    free_sample(sample);
}

TEST(repeats_follow_the_local_clock_for_years)
{
    static const char *const zones[] = {"UTC", "Europe/Berlin", "America/New_York",
                                        "Australia/Lord_Howe"};
    static const char *const flags[] = {"DAILY", "WEEKDAY", "WEEKEND", "WEEKLY"};
    for (size_t i = 0; i < COUNT_OF(zones); i++) {
        setenv("TZ", zones[i], 1);
        tzset();
        /* By day, over midnight, and from a time that the clocks skip in spring. */
        int64_t midnight = mktime(&(struct tm){.tm_year = 127, .tm_mday = 5, .tm_isdst = -1});
        const struct occurrence windows[] = {{midnight + 8 * HOUR, midnight + 12 * HOUR},
                                             {midnight + 22 * HOUR, midnight + 30 * HOUR},
                                             {midnight + 135 * MINUTE, midnight + 6 * HOUR}};
        for (size_t k = 0; k < COUNT_OF(flags) * COUNT_OF(windows); k++)
            check_occurrences(arena, flags[k % COUNT_OF(flags)], windows[k / COUNT_OF(flags)]);
    }
}

TEST(an_hourly_one_costs_little_and_closes_its_gaps_at_last)
{
    struct sample *sample = new_sample(arena, "HOURLY", MONDAY, MONDAY + 10 * MINUTE);
    const struct calendar *calendar = sample->calendar;
    int64_t far = MONDAY + 1000 * DAY, beyond = MONDAY + 100 * RECURRENCE_KNOWN_SECONDS;
    assert_int_equal(calendar_during(arena, calendar, far + 599, far + HOUR).count, 1);
    assert_int_equal(calendar_during(arena, calendar, far + 600, far + HOUR).count, 0);
    assert_int_equal(calendar_during(arena, calendar, beyond + 600, beyond + HOUR).count, 1);
    struct occupants year = calendar_during(arena, calendar, far, far + 365 * DAY);
    assert_in_range(year.count, 2, 50);
    assert_int_equal(year.items[year.count - 1]->end, far + 365 * DAY - 50 * MINUTE);

    struct occupant single = {far + HOUR, far + 2 * HOUR, sample->occupant.nodes};
    calendar_add(sample->calendar, &single);
    struct occupants page = calendar_from(arena, calendar, far, INT64_MAX, 2);
    assert_true(page.count == 3 && page.items[0]->start == far && page.items[2] == &single);
    calendar_remove(sample->calendar, &sample->occupant);
    assert_int_equal(calendar_from(arena, calendar, far, INT64_MAX, 2).count, 1);
    free_sample(sample);
}

TEST(a_floating_one_stands_in_the_way_of_longer_jobs_only)
{
    struct sample *sample = new_sample(arena, "TIME_FLOAT", MONDAY + HOUR - 2, MONDAY + 2 * HOUR);
    const struct calendar *calendar = sample->calendar;
    int64_t later = MONDAY + 30 * DAY, under = MONDAY + HOUR;
    assert_int_equal(calendar_during(arena, calendar, later, later + HOUR).count, 0);
    assert_int_equal(calendar_during(arena, calendar, later, later + HOUR + 1).count, 1);
    assert_int_equal(calendar_obstacles(arena, calendar, later, later + HOUR + 1).count, 1);
    /* Slurm takes no new reservation where it is just now, but one that is there comes to no harm.
     */
    assert_int_equal(calendar_during(arena, calendar, under, under + HOUR).count, 1);
    assert_int_equal(calendar_obstacles(arena, calendar, under, under + HOUR).count, 0);
    free_sample(sample);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(repeats_follow_the_local_clock_for_years),
        cmocka_unit_test(an_hourly_one_costs_little_and_closes_its_gaps_at_last),
        cmocka_unit_test(a_floating_one_stands_in_the_way_of_longer_jobs_only)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
