/* Sets of ranges and numbered names, judged by lists that are spelled out. */
#include "base/hostlist.h"
#include "base/hostset.h"
#include "base/limits.h"
#include "plan/node_names.h"
#include "unit.h"

#define ROUNDS 1500

static const char *draw_from(uint64_t *seed, const char *const *choices, size_t count)
{
    return choices[random_between(seed, 0, (int64_t)count - 1)];
}

/* The numbers lie around 10 and 100, where their width changes. */
static void add_brackets(struct text *text, uint64_t *seed)
{
    static const int bases[] = {0, 5, 93};
    int width = (int)random_between(seed, 1, 3), base = bases[random_between(seed, 0, 2)];
    text_add(text, "[");
    for (int64_t left = random_between(seed, 1, 2); left--;) {
        int low = base + (int)random_between(seed, 0, 8), more = (int)random_between(seed, 0, 5);
        text_addf(text, "%0*d", width, low);
        if (more)
            text_addf(text, "-%0*d", width, low + more);
        text_add(text, left ? "," : "]");
    }
}

/* Digits stand next to brackets, so that one name can be written in several ways. */
static const char *draw_list(struct arena *arena, uint64_t *seed)
{
    static const char *const heads[] = {"n", "n", "n1", "n0", "r1n"};
    static const char *const joints[] = {"n", "", "-"};
    static const char *const tails[] = {"", "", "", "-ib", "0", "-ib0"};
    struct text text = {.arena = arena};
    for (int64_t items = random_between(seed, 0, 4); items--;) {
        text_separate(&text, ",");
        text_add(&text, draw_from(seed, heads, COUNT_OF(heads)));
        int64_t kind = random_between(seed, 0, 5);
        if (kind > 0)
            add_brackets(&text, seed);
        if (kind == 5) {
            text_add(&text, draw_from(seed, joints, COUNT_OF(joints)));
            add_brackets(&text, seed);
        }
        text_add(&text, draw_from(seed, tails, COUNT_OF(tails)));
    }
    return text_string(&text);
}

static struct words expanded(struct arena *arena, const char *list)
{
    struct words names = {0};
    struct error error;
    if (!hostlist_expand(arena, list, &names, &error))
        fail_msg("%s: %s", list, error.text);
    return names;
}

static struct words distinct(struct arena *arena, const char *list)
{
    struct words names = expanded(arena, list);
    words_sort(&names);
    return names;
}

static struct words filtered(struct arena *arena, struct words names, struct words other,
                             bool is_in)
{
    struct words kept = {0};
    for (size_t i = 0; i < names.count; i++)
        if (words_have(other.items, other.count, names.items[i]) == is_in)
            words_add(arena, &kept, names.items[i]);
    return kept;
}

/* The list must have each of the sorted names once, and no other. */
static void assert_list_has(struct arena *arena, const char *list, struct words names)
{
    struct words found = distinct(arena, list);
    assert_string_equal(text_join(arena, found.items, found.count, " "),
                        text_join(arena, names.items, names.count, " "));
    assert_int_equal(expanded(arena, list).count, names.count);
}

static void assert_set_has(struct arena *arena, struct hostset set, struct words names)
{
    struct words items = hostset_items(arena, set);
    assert_list_has(arena, hostset_fold(arena, set), names);
    assert_list_has(arena, text_join(arena, items.items, items.count, ","), names);
    assert_int_equal(hostset_count(set), names.count);
    for (size_t i = 1; i < set.count; i++) {
        const struct host_range *before = &set.ranges[i - 1], *range = &set.ranges[i];
        assert_true(host_range_is_before(before, range));
        assert_true(host_range_compare_form(before, range) != 0 || before->high + 1 < range->low);
    }
}

TEST(a_set_has_the_names_of_its_list)
{
    for (uint64_t round = 0, seed = 1; round < ROUNDS; round++, arena_reset(arena)) {
        const char *list = draw_list(arena, &seed);
        struct hostset_size size = {0};
        struct error error;
        assert_set_has(arena, hostset_parse(arena, list), distinct(arena, list));
        assert_set_has(arena, hostset_of_names(arena, expanded(arena, list)),
                       distinct(arena, list));
        assert_true(hostset_measure(arena, list, &size, &error));
        assert_int_equal(size.names, expanded(arena, list).count);
    }
}

TEST(operations_agree_with_those_on_names)
{
    size_t overlaps = 0;
    for (uint64_t round = 0, seed = 2; round < ROUNDS; round++, arena_reset(arena)) {
        const char *left = draw_list(arena, &seed), *right = draw_list(arena, &seed);
        struct hostset a = hostset_parse(arena, left), b = hostset_parse(arena, right);
        struct words in_a = distinct(arena, left), in_b = distinct(arena, right);
        struct words common = filtered(arena, in_a, in_b, true);
        assert_set_has(arena, hostset_union(arena, a, b),
                       distinct(arena, arena_printf(arena, "%s,%s", left, right)));
        assert_set_has(arena, hostset_minus(arena, a, b), filtered(arena, in_a, in_b, false));
        assert_set_has(arena, hostset_and(arena, a, b), common);
        overlaps += common.count > 0;
    }
    assert_true(overlaps > ROUNDS / 30);
}

TEST(taking_splits_a_set)
{
    for (uint64_t round = 0, seed = 3; round < ROUNDS; round++, arena_reset(arena)) {
        const char *list = draw_list(arena, &seed);
        struct words all = distinct(arena, list);
        struct hostset rest = hostset_parse(arena, list);
        size_t count = (size_t)random_between(&seed, 0, (int64_t)all.count + 2);
        struct words taken =
            distinct(arena, hostset_fold(arena, hostset_take(arena, &rest, count)));
        assert_int_equal(taken.count, MIN(count, all.count));
        assert_int_equal(filtered(arena, taken, all, false).count, 0);
        assert_set_has(arena, rest, filtered(arena, all, taken, false));
    }
}

TEST(a_million_names_take_little_memory)
{
    struct hostset rest = hostset_minus(arena, hostset_parse(arena, "n[1-1000000]"),
                                        hostset_parse(arena, "n[5-999998]"));
    assert_string_equal(hostset_fold(arena, rest), "n[1-4,999999-1000000]");
    assert_true(arena_used(arena) < 20000);
}

static bool is_allowed(struct arena *arena, const char *list)
{
    struct error error;
    return hostset_measure(arena, list, &(struct hostset_size){0}, &error);
}

TEST(limits_are_exact)
{
    assert_true(is_allowed(arena, arena_printf(arena, "n[1-%d]", HOSTS_MAX)));
    assert_false(is_allowed(arena, arena_printf(arena, "n[0-%d]", HOSTS_MAX)));
    assert_true(is_allowed(arena, arena_printf(arena, "r[1-%d]n1", HOST_RANGES_MAX)));
    assert_false(is_allowed(arena, arena_printf(arena, "r[0-%d]n1", HOST_RANGES_MAX)));
    assert_false(is_allowed(arena, "n[1-"));
    assert_int_equal(hostset_parse(arena, "a,n[1-").count, 0);
}

/* Returns all names so far, by number. */
static struct words number_more(struct arena *arena, struct node_names *names, struct words known,
                                const char *list)
{
    struct words more = expanded(arena, list);
    for (size_t i = 0; i < more.count; i++) {
        bool is_new = !words_have(known.items, known.count, more.items[i]);
        assert_int_equal(node_names_have(names, more.items[i]), !is_new);
        uint32_t number = node_names_number(names, more.items[i]);
        if (is_new)
            words_add(arena, &known, more.items[i]);
        assert_true(number < known.count);
        assert_string_equal(known.items[number], more.items[i]);
        assert_string_equal(node_names_name(names, number), more.items[i]);
    }
    return known;
}

static void check_parse(struct arena *arena, struct node_names *names, struct words known,
                        const char *list)
{
    struct words asked = distinct(arena, list), found = filtered(arena, asked, known, true);
    bool is_whole;
    const nodeset *nodes = node_names_parse(arena, names, list, &is_whole);
    assert_int_equal(is_whole, found.count == asked.count);
    assert_int_equal(nodeset_count(nodes), found.count);
    for (uint32_t i = 0; i < known.count; i++)
        assert_int_equal(roaring_bitmap_contains(nodes, i),
                         words_have(found.items, found.count, known.items[i]));
    assert_list_has(arena, node_names_fold(arena, names, nodes), found);
}

static void check_fold(struct arena *arena, struct node_names *names, struct words known,
                       uint64_t *seed)
{
    nodeset *nodes = nodeset_new(arena);
    struct words chosen = {0};
    for (uint32_t i = 0; i < known.count; i++) {
        if (random_between(seed, 0, 3)) {
            roaring_bitmap_add(nodes, i);
            words_add(arena, &chosen, known.items[i]);
        }
    }
    words_sort(&chosen);
    for (int again = 0; again < 2; again++)
        assert_list_has(arena, node_names_fold(arena, names, nodes), chosen);
}

/* One long list is asked for again and again, so that a remembered answer is checked after new
 * names have come. */
TEST(numbers_and_lists_convert_both_ways)
{
    for (uint64_t round = 0, seed = 4; round < ROUNDS / 5; round++, arena_reset(arena)) {
        struct node_names *names = node_names_create();
        struct words known = {0};
        const char *lists[] = {draw_list(arena, &seed), draw_list(arena, &seed),
                               draw_list(arena, &seed)};
        const char *all = arena_printf(arena, "%s,%s,%s", lists[0], lists[1], lists[2]);
        check_parse(arena, names, known, all);
        for (size_t i = 0; i < COUNT_OF(lists); i++) {
            known = number_more(arena, names, known, lists[i]);
            check_parse(arena, names, known, all);
            check_parse(arena, names, known, draw_list(arena, &seed));
            check_parse(arena, names, known, all);
            check_fold(arena, names, known, &seed);
        }
        node_names_destroy(names);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_set_has_the_names_of_its_list),
        cmocka_unit_test(operations_agree_with_those_on_names),
        cmocka_unit_test(taking_splits_a_set),
        cmocka_unit_test(a_million_names_take_little_memory),
        cmocka_unit_test(limits_are_exact),
        cmocka_unit_test(numbers_and_lists_convert_both_ways),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
