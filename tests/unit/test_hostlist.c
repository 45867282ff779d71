#include "base/hostlist.h"
#include "client/selection.h"
#include "unit.h"

static char *spelled(struct arena *arena, const char *list)
{
    struct words names = hostlist_names(arena, list);
    return text_join(arena, names.items, names.count, " ");
}

static char *refolded(struct arena *arena, const char *list, enum hostlist_style style)
{
    return hostlist_fold(arena, hostlist_names(arena, list), style);
}

TEST(expansion_keeps_spelling)
{
    assert_string_equal(spelled(arena, "a1,a01 a001"), "a1 a01 a001");
    assert_string_equal(spelled(arena, "n[08-10,15]"), "n08 n09 n10 n15");
    assert_string_equal(spelled(arena, "r[1-2]n[9-10]-ib"), "r1n9-ib r1n10-ib r2n9-ib r2n10-ib");
    assert_string_equal(spelled(arena, "node123[1-2]"), "node1231 node1232");
}

TEST(folding_gives_the_usual_form)
{
    static const char *const lists[] = {"a[1,01,001]",  "n[1-4]c[01-09]", "gpu-1-[9-10]",
                                        "n[01-02]-int", "n[099-100]",     "login",
                                        "n[1-2]-ib0"};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        assert_string_equal(refolded(arena, lists[i], HOSTLIST_SHORT), lists[i]);
    assert_string_equal(refolded(arena, "r[1-2]n[1-2],x[1-2]-ib", HOSTLIST_PORTABLE),
                        "r1n[1-2],r2n[1-2],x1-ib,x2-ib");
}

TEST(bad_lists_are_refused)
{
    static const char *const lists[] = {"a[4-1]", "a[]",     "a1]",  "a[1",
                                        "a[1-]",  "a[1,,2]", "a[x]", "a[1-003]",
                                        "a[[1]]", "a;b",     "-a",   "a[1-1000001]"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        struct error error;
        assert_false(hostlist_expand(arena, lists[i], &(struct words){0}, &error));
    }
}

TEST(any_names_fold_and_expand_to_themselves)
{
    static const char *const pieces[] = {"n",  "-",  "0",  "1",   "2",   "9",
                                         "10", "01", "09", "099", "100", "ib"};
    uint64_t random = 1;
    for (int round = 0; round < 3000; round++) {
        struct words names = {0};
        for (int64_t count = random_between(&random, 1, 40); count--;) {
            struct text name = {.arena = arena};
            text_add(&name, "n");
            for (int64_t length = random_between(&random, 0, 3); length--;)
                text_add(&name, pieces[random_next(&random) % COUNT_OF(pieces)]);
            words_add(arena, &names, name.bytes);
        }
        struct words again =
            hostlist_names(arena, hostlist_fold(arena, names, (enum hostlist_style)(round % 2)));
        size_t count = again.count;
        words_sort(&names);
        words_sort(&again);
        assert_int_equal(count, names.count);
        assert_string_equal(text_join(arena, again.items, again.count, " "),
                            text_join(arena, names.items, names.count, " "));
        arena_reset(arena);
    }
}

TEST(a_partition_applies_up_to_the_next_space)
{
    struct selection selection = {0};
    struct error error;
    Need *need = PB_NEW(arena, need);
    assert_true(selection_add_file(arena, &selection, "f",
                                   "alpha:n[1,3],n2 x1\n\"beta:n1\";; # ours\n", &error));
    selection_to_need(arena, &selection, need);
    assert_int_equal(need->n_shares, 3);
    assert_string_equal(need->shares[0]->hosts, "n[1-3]");
    assert_string_equal(need->shares[1]->partition, "");
    assert_string_equal(need->shares[2]->partition, "beta");
    assert_false(selection_add_file(arena, &selection, "f", "n1\nn2:4\n", &error));
    assert_contains(error.text, "f, line 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(expansion_keeps_spelling),
                                       cmocka_unit_test(folding_gives_the_usual_form),
                                       cmocka_unit_test(bad_lists_are_refused),
                                       cmocka_unit_test(any_names_fold_and_expand_to_themselves),
                                       cmocka_unit_test(a_partition_applies_up_to_the_next_space)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
