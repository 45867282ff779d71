/* Selectors and tolerations against Kubernetes' rules, and the cloud's small formats. */
#include "base/ini.h"
#include "cloud/hosts_file.h"
#include "cloud/xml.h"
#include "plan/selector.h"
#include "unit.h"

TEST(selectors_match_as_in_kubernetes)
{
    static const struct {
        const char *selector;
        bool matches;
    } cases[] = {{"", true},
                 {"gpu", true},
                 {"!gpu", false},
                 {"gpu=a100", true},
                 {"gpu == a100", true},
                 {"gpu=A100", false},
                 {"gpu!=a100", false},
                 {"gpu in (h100, a100)", true},
                 {"gpu notin (a100)", false},
                 {"none", false},
                 {"none=x", false},
                 {"none in (x)", false},
                 {"!none", true},
                 {"none!=x", true},
                 {"none notin (x)", true},
                 {"gen>3", true},
                 {"gen>4", false},
                 {"gen<5", true},
                 {"gpu>1", false},
                 {"none<9", false},
                 {"ib=", true},
                 {"ib in ()", true},
                 {"gpu=", false},
                 {"g", false},
                 {"gpu,gen=4,!none", true},
                 {"gpu,none", false},
                 {"example.org/in in (in)", true}};
    struct words labels = text_split(arena, "gpu=a100 gen=4 ib example.org/in=in", " ");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct selector selector;
        struct error error;
        if (!selector_parse(arena, cases[i].selector, &selector, &error) ||
            !selector_unmet(&selector, labels) != cases[i].matches)
            fail_msg("%s", cases[i].selector);
    }
}

TEST(bad_selectors_are_refused)
{
    static const char *const cases[] = {"=x",    "a,",  ",a",     "a b",     "a>=3",       "a>-1",
                                        "a>4G",  "a>",  "a in b", "a in (b", "a in (b c)", "!a=b",
                                        "a=b=c", "a|b", "-a",     "a=b-"};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (selector_parse(arena, cases[i], &(struct selector){0}, &(struct error){""}))
            fail_msg("%s", cases[i]);
}

TEST(tolerations_match_as_in_kubernetes)
{
    static const struct {
        const char *toleration;
        bool matches;
    } cases[] = {{"big", true},
                 {"big=true", true},
                 {"big:NoSchedule", true},
                 {"big=true:NoSchedule", true},
                 {"*", true},
                 {"*:NoSchedule", true},
                 {"big=", false},
                 {"big=false", false},
                 {"big:NoExecute", false},
                 {"bigger", false},
                 {"*:NoExecute", false}};
    struct taint taint, toleration;
    struct error error;
    assert_false(taint_parse(arena, "big=true", &taint, &error));
    assert_true(taint_parse(arena, "big=true:NoSchedule", &taint, &error));
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (!toleration_parse(arena, cases[i].toleration, &toleration, &error) ||
            toleration_matches(&toleration, &taint) != cases[i].matches)
            fail_msg("%s", cases[i].toleration);
}

TEST(only_its_own_block_of_a_hosts_file_is_replaced)
{
    assert_string_equal(
        hosts_file_compose(
            arena, "1 a\n# BEGIN resv x\n2 b\n# END resv x\n# BEGIN resv xy\n3 c\n# END resv xy\n",
            "x", "4 d\n"),
        "1 a\n# BEGIN resv x\n4 d\n# END resv x\n# BEGIN resv xy\n3 c\n# END resv xy\n");
    assert_null(hosts_file_compose(arena, "# BEGIN resv x\n1 precious\n", "x", ""));
}

TEST(an_answer_that_is_cut_short_is_no_answer)
{
    assert_string_equal(xml_text(xml_parse(arena, "<a><b><c>x &amp; y</c></b></a>"), "b/c"),
                        "x & y");
    assert_null(xml_parse(arena, "<a><b><c>x</c></b>"));
}

TEST(a_profile_has_only_its_own_keys)
{
    const char *text = "[a]\n# key = old\nkey = x=y\n[ b ]\nother=z\n";
    assert_string_equal(ini_value(arena, text, "a", "key"), "x=y");
    assert_string_equal(ini_value(arena, text, "b", "key"), "");
    assert_string_equal(ini_value(arena, text, "b", "other"), "z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(selectors_match_as_in_kubernetes),
        cmocka_unit_test(bad_selectors_are_refused),
        cmocka_unit_test(tolerations_match_as_in_kubernetes),
        cmocka_unit_test(only_its_own_block_of_a_hosts_file_is_replaced),
        cmocka_unit_test(an_answer_that_is_cut_short_is_no_answer),
        cmocka_unit_test(a_profile_has_only_its_own_keys)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
