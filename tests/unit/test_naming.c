/* Which reservation a name means. */
#include "unit.h"

#include "plan/naming.h"

/* Each word is a reservation: its creator, in the order of booking. "op" and "ops" are operators,
 * and one that ends in '-' is closed. Returns the places of those that are meant, as in "0,2". */
static char *meant(struct arena *arena, const char *creators, char *user)
{
    struct words words = text_split(arena, creators, " ");
    Record **records = ARENA_ARRAY(arena, Record *, words.count);
    for (size_t i = 0; i < words.count; i++) {
        Record *record = records[i] = PB_NEW(arena, record);
        record->id = arena_printf(arena, "%zu", i);
        record->creator = arena_strndup(arena, words.items[i], strcspn(words.items[i], "-"));
        record->creator_role = text_starts(record->creator, "op") ? CREATOR_ROLE__OPERATOR
                                                                  : CREATOR_ROLE__SELF_SERVICE;
        record->phase = strchr(words.items[i], '-') ? PHASE__DELETED : PHASE__LIVE;
        PB_ADD(arena, record, history, PB_NEW(arena, history_entry));
        record->history[0]->at = record->closed_at = (int64_t)i + 1;
    }
    Caller *caller = PB_NEW(arena, caller);
    caller->user = user;
    caller->is_operator = text_starts(user, "op");
    struct text ids = {.arena = arena};
    for (size_t i = 0, count = naming_resolve(records, words.count, caller, NAMING_TO_USE);
         i < count; i++) {
        text_separate(&ids, ",");
        text_add(&ids, records[i]->id);
    }
    return text_string(&ids);
}

TEST(a_stranger_changes_nothing_for_those_who_had_the_name)
{
    assert_string_equal(meant(arena, "ana eve", "ana"), "0");
    assert_string_equal(meant(arena, "ana eve", "bob"), "0");
    assert_string_equal(meant(arena, "ana eve", "eve"), "1");
    assert_string_equal(meant(arena, "eve op", "bob"), "1");
    assert_string_equal(meant(arena, "eve op", "ops"), "1");
}

TEST(equals_make_it_ambiguous)
{
    assert_string_equal(meant(arena, "ana eve ana", "ana"), "0,2");
    assert_string_equal(meant(arena, "op ops", "op"), "0,1");
    assert_string_equal(meant(arena, "ana eve", "op"), "0,1");
}

TEST(a_closed_one_is_meant_only_if_none_is_live)
{
    assert_string_equal(meant(arena, "ana- eve", "bob"), "1");
    assert_string_equal(meant(arena, "ana- ana- eve-", "ana"), "1");
    assert_string_equal(meant(arena, "", "ana"), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stranger_changes_nothing_for_those_who_had_the_name),
        cmocka_unit_test(equals_make_it_ambiguous),
        cmocka_unit_test(a_closed_one_is_meant_only_if_none_is_live),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
