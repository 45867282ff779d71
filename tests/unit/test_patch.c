/* What a patch does to a record, and that a client which only reads sends nothing else. */
#include "base/limits.h"
#include "base/quantity.h"
#include "client/client.h"
#include "patch/changes.h"
#include "patch/patch.h"
#include "unit.h"

#define NOW INT64_C(1803859200) /* Monday 2027-03-01 00:00 UTC */
#define HORIZON (10 * DAY)

static Slot *add_slot(struct arena *arena, Record *record, int64_t start, int64_t length,
                      const char *hosts)
{
    Slot *slot = PB_NEW(arena, slot);
    Shard *shard = PB_NEW(arena, shard);
    shard->partition = "alpha";
    shard->nodes = pb_text(hosts);
    shard->claim->version = 1;
    slot->start = start;
    slot->end = start + length;
    PB_ADD(arena, slot, shards, shard);
    PB_ADD(arena, record, slots, slot);
    return slot;
}

/* Four nodes for ana, from 08:00 to 10:00. */
static Record *single(struct arena *arena)
{
    Record *record = PB_NEW(arena, record);
    record->id = "R1.alpha";
    record->revision = 7;
    record->spec->reason = "why";
    record->spec->remind = 15 * MINUTE;
    record->spec->need->min_nodes = record->spec->need->max_nodes = 4;
    PB_ADD(arena, record->spec->access, users, "ana");
    add_slot(arena, record, NOW + 8 * HOUR, 2 * HOUR, "n[1-4]");
    return record;
}

/* The same on Mondays, at 09:00 in Berlin. The clocks there go forward on 28 March. */
static Record *weekly(struct arena *arena)
{
    Record *record = single(arena);
    Series *series = record->spec->series;
    record->spec->kind = KIND__STANDING;
    series->rule = "FREQ=WEEKLY;COUNT=5";
    series->zone = "Europe/Berlin";
    series->first_start = NOW + 8 * HOUR;
    series->duration = 2 * HOUR;
    for (int64_t week = 1; week < 5; week++)
        add_slot(arena, record, series->first_start + week * 7 * DAY - (week == 4) * HOUR, 2 * HOUR,
                 "n[1-4]");
    PB_EACH (Slot, slot, record, slots)
        slot->number = ++record->last_slot_number;
    return record;
}

static Alter *applied(struct arena *arena, const Patch *patch, const Record *record, int64_t now)
{
    Failure failure = FAILURE__INIT;
    Alter *alter = patch_apply(arena, patch, record, now, HORIZON, &failure);
    if (!alter)
        fail_msg("%s", failure.message);
    return alter;
}

static const char *refusal(struct arena *arena, const Patch *patch, const Record *record)
{
    Failure failure = FAILURE__INIT;
    assert_null(patch_apply(arena, patch, record, NOW, HORIZON, &failure));
    assert_int_not_equal(failure.status, 0);
    return arena_printf(arena, "%s: %s", failure.code, failure.message);
}

static void assert_window(const Slot *slot, int64_t start, int64_t end)
{
    assert_int_equal(slot->start - NOW, start);
    assert_int_equal(slot->end - NOW, end);
}

static Share *hosts_share(struct arena *arena, const char *partition, const char *hosts)
{
    Share *share = PB_NEW(arena, share);
    share->partition = pb_text(partition);
    share->hosts = pb_text(hosts);
    return share;
}

TEST(what_is_not_set_stays_and_zero_is_a_value)
{
    const Record *record = single(arena);
    Patch *patch = PB_NEW(arena, patch);
    patch->retry_key = "k";
    patch->fingerprint = 99;
    patch->job_policy = JOB_POLICY__DETACH;
    patch->refuses_harm = patch->allow_absent = true;
    const Alter *alter = applied(arena, patch, record, NOW);
    assert_true(pb_equal(arena, alter->spec, record->spec));
    assert_true(alter->revision == 7 && alter->fingerprint == 99 && alter->refuses_harm &&
                alter->allow_absent && alter->job_policy == JOB_POLICY__DETACH);
    assert_string_equal(alter->retry_key, "k");
    assert_string_equal(alter->action, "alter");
    assert_int_equal(alter->slots[0]->n_shards, 0);

    patch_set_text(patch->spec->reason, "");
    patch_set_number(patch->spec->remind, 0);
    PB_SET_WORDS(patch->spec->users, add, text_split(arena, "cy ben cy", " "));
    PB_SET_WORDS(patch->spec->users, remove, text_split(arena, "ana", " "));
    const Spec *spec = applied(arena, patch, record, NOW)->spec;
    assert_true(!spec->reason[0] && !spec->remind);
    assert_string_equal(text_join(arena, spec->access->users, spec->access->n_users, ","),
                        "ben,cy");
    assert_string_equal(record->spec->access->users[0], "ana");
}

TEST(a_window_moves_as_it_is_told)
{
    static const int64_t hours[][6] = {/* start, end, duration, extend -> start, end */
                                       {0, 0, 0, 3, 8, 13},
                                       {9, 0, 0, 0, 9, 11},
                                       {0, 9, 0, 0, 8, 9},
                                       {4, 0, 1, 0, 4, 5}};
    for (size_t i = 0; i < COUNT_OF(hours); i++) {
        Patch *patch = PB_NEW(arena, patch);
        patch->start = hours[i][0] ? NOW + hours[i][0] * HOUR : 0;
        patch->end = hours[i][1] ? NOW + hours[i][1] * HOUR : 0;
        patch->duration = hours[i][2] * HOUR;
        patch->extend = hours[i][3] * HOUR;
        assert_window(applied(arena, patch, single(arena), NOW)->slots[0], hours[i][4] * HOUR,
                      hours[i][5] * HOUR);
    }
}

TEST(a_new_time_of_day_keeps_the_days_and_the_local_time)
{
    Record *record = weekly(arena);
    Patch *patch = PB_NEW(arena, patch);
    record->slots[2] = record->slots[3]; /* The third was skipped. */
    record->slots[3] = record->slots[--record->n_slots];
    patch->start = NOW + DAY + 13 * HOUR; /* 14:00 in Berlin, typed on a Tuesday */
    patch->start_is_time_of_day = true;
    const Alter *alter = applied(arena, patch, record, NOW + DAY);
    assert_int_equal(alter->n_slots, 4);
    assert_window(alter->slots[0], 8 * HOUR, 10 * HOUR);
    assert_window(alter->slots[1], 7 * DAY + 13 * HOUR, 7 * DAY + 15 * HOUR);
    assert_window(alter->slots[3], 28 * DAY + 12 * HOUR, 28 * DAY + 14 * HOUR);
}

TEST(a_new_duration_reaches_the_running_occurrence_only_if_asked)
{
    Patch *patch = PB_NEW(arena, patch);
    patch->duration = 3 * HOUR;
    for (int64_t includes = 0; includes < 2; includes++) {
        patch->includes_running = includes != 0;
        const Alter *alter = applied(arena, patch, weekly(arena), NOW + 9 * HOUR);
        assert_window(alter->slots[0], 8 * HOUR, (10 + includes) * HOUR);
        assert_window(alter->slots[1], 7 * DAY + 8 * HOUR, 7 * DAY + 11 * HOUR);
    }
}

TEST(a_new_endless_rule_keeps_the_numbers_and_stops_at_the_horizon)
{
    Patch *patch = PB_NEW(arena, patch);
    patch_set_text(patch->spec->rule, "daily");
    const Alter *alter = applied(arena, patch, weekly(arena), NOW);
    assert_int_equal(alter->n_slots, 10);
    assert_true(alter->spec->series->endless && alter->slots[4]->number == 5 &&
                !alter->slots[5]->number);
    assert_window(alter->slots[9], 9 * DAY + 8 * HOUR, 9 * DAY + 10 * HOUR);
}

TEST(one_occurrence_changes_or_is_skipped_alone)
{
    Patch *patch = PB_NEW(arena, patch);
    patch->occurrence->at = NOW + 7 * DAY;
    patch->occurrence->day_end = NOW + 8 * DAY;
    patch->need->min_nodes = patch->need->max_nodes = 8;
    const Alter *alter = applied(arena, patch, weekly(arena), NOW);
    assert_true(alter->spec->need->max_nodes == 4 && !alter->slots[0]->has_own_need);
    assert_true(alter->slots[1]->has_own_need && alter->slots[1]->own_need->max_nodes == 8);

    patch->need = PB_NEW(arena, need_change);
    patch->skip = true;
    alter = applied(arena, patch, weekly(arena), NOW);
    assert_true(alter->n_slots == 4 && alter->slots[1]->number == 3);
    assert_string_equal(alter->action, "skip");

    patch->occurrence->at += DAY;
    patch->occurrence->day_end += DAY;
    assert_contains(refusal(arena, patch, weekly(arena)),
                    "not_found: R1.alpha has no occurrence on 2027-03-09");
}

TEST(hosts_are_handed_back_and_a_move_forgets_their_names)
{
    Record *record = single(arena);
    Patch *patch = PB_NEW(arena, patch);
    PB_ADD(arena, patch, release, hosts_share(arena, "", "n[1-2],n2"));
    PB_ADD(arena, patch, release, hosts_share(arena, "alpha", "n1"));
    record->spec = applied(arena, patch, record, NOW)->spec;
    assert_string_equal(record->spec->need->shares[0]->hosts, "n[3-4]");
    PB_ADD(arena, patch, release, hosts_share(arena, "beta", "n3"));
    assert_contains(refusal(arena, patch, record), "unknown_host: R1.alpha does not have n3;");

    patch = PB_NEW(arena, patch);
    patch->move_to = "beta";
    const Alter *alter = applied(arena, patch, record, NOW);
    assert_true(alter->spec->need->max_nodes == 2 && !alter->spec->need->n_shares);
    assert_string_equal(alter->spec->need->partitions[0], "beta");
    assert_string_equal(alter->action, "move");
}

#define ASSERT_REFUSED(record, change, words) \
    do { \
        Patch *patch = PB_NEW(arena, patch); \
        change; \
        assert_contains(refusal(arena, patch, record), words); \
    } while (0)

TEST(what_makes_no_sense_is_refused)
{
    Record *one = single(arena), *series = weekly(arena);
    Share *job = hosts_share(arena, "alpha", "n1");
    job->job = "4711";
    ASSERT_REFUSED(one, patch->extend = TIME_FOREVER, "year 3000");
    ASSERT_REFUSED(one, patch->extend = TIME_MAX, "year 3000");
    ASSERT_REFUSED(one, patch->extend = patch->duration = HOUR, "only one of");
    ASSERT_REFUSED(one, patch->start = NOW - DAY, "in the past");
    ASSERT_REFUSED(one, patch->end = NOW + HOUR, "not after the start");
    ASSERT_REFUSED(one, patch->skip = true, "which occurrence");
    ASSERT_REFUSED(one, patch->occurrence->at = NOW + 9 * HOUR, "not a series");
    ASSERT_REFUSED(one, patch_set_text(patch->spec->rule, "daily"), "cannot become one");
    ASSERT_REFUSED(one, patch_set_text(patch->spec->name, "a\033b"), "control characters");
    ASSERT_REFUSED(one, patch_set_number(patch->spec->remind, UINT64_MAX), "too long");
    ASSERT_REFUSED(one, patch_set_number(patch->need->cpus, UINT64_C(1) << 32), "at most");
    ASSERT_REFUSED(one, patch_set_number(patch->revision, 6), "changed_meanwhile");
    ASSERT_REFUSED(one, PB_ADD(arena, patch->need, shares, job), "a job's nodes");
    ASSERT_REFUSED(one, PB_ADD(arena, patch, release, hosts_share(arena, "", "n[1-9999999]")),
                   "more than 1000000 hosts");
    ASSERT_REFUSED(series, patch_set_text(patch->spec->zone, "../../etc/passwd"), "unknown time");
    ASSERT_REFUSED(series, patch_set_text(patch->spec->zone, "UTC"), "needs --start");
    ASSERT_REFUSED(series, patch_set_text(patch->spec->rule, "daily;COUNT=2001"), "more than 2000");
    series->spec->series->endless = true;
    series->n_slots = series->last_slot_number = 0;
    ASSERT_REFUSED(series, patch->extend = HOUR, "no occurrence booked");
    one->phase = PHASE__DELETED;
    ASSERT_REFUSED(one, patch->extend = HOUR, "over: R1.alpha is deleted");
}

TEST(a_client_that_only_reads_sends_no_change)
{
    const struct client client = {"/nonexistent/resvd.sock", "resvd.json", .is_read_only = true};
    const Reply *replies[] = {
        client_create(&client, arena, PB_NEW(arena, create), false),
        client_patch(&client, arena, "R1.alpha", PB_NEW(arena, patch), false),
        client_delete(&client, arena, "R1.alpha", JOB_POLICY__CANCEL, "", false),
        client_power(&client, arena, "n1", true),
        client_send(&client, arena, client_request(arena, REQUEST__BODY_RELOAD, ""))};
    for (size_t i = 0; i < COUNT_OF(replies); i++)
        assert_string_equal(replies[i]->failure->code, "not_allowed");
    assert_string_equal(client_status(&client, arena)->failure->code, "unreachable");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_not_set_stays_and_zero_is_a_value),
        cmocka_unit_test(a_window_moves_as_it_is_told),
        cmocka_unit_test(a_new_time_of_day_keeps_the_days_and_the_local_time),
        cmocka_unit_test(a_new_duration_reaches_the_running_occurrence_only_if_asked),
        cmocka_unit_test(a_new_endless_rule_keeps_the_numbers_and_stops_at_the_horizon),
        cmocka_unit_test(one_occurrence_changes_or_is_skipped_alone),
        cmocka_unit_test(hosts_are_handed_back_and_a_move_forgets_their_names),
        cmocka_unit_test(what_makes_no_sense_is_refused),
        cmocka_unit_test(a_client_that_only_reads_sends_no_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
