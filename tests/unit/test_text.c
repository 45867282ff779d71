/* Bytes as text: encodings, line ends, UTF-8 and INI files. */
#include "base/files.h"
#include "base/ini.h"
#include "unit.h"

#define DECODED(literal) files_decode_text((struct text){arena, literal, sizeof(literal) - 1})

TEST(files_are_read_as_windows_saves_them)
{
    assert_string_equal(DECODED(""), "");
    assert_string_equal(DECODED("\xEF\xBB\xBFn\xC3\xA9\r\nx\r"), "n\xC3\xA9\nx\n");
    assert_string_equal(DECODED("\xFF\xFEn\0\xE9\0\r\0\n\0\x3D\xD8\0\xDE"),
                        "n\xC3\xA9\n\xF0\x9F\x98\x80");
    assert_string_equal(DECODED("\xFE\xFF\0n\0\xE9\0\r\0\n"), "n\xC3\xA9\n");
    assert_string_equal(DECODED("\xEF\xBB\xBFx\r\n\xEF\xBB\xBFy\r\n\x1A"), "x\ny\n");
    assert_string_equal(DECODED("# n\xE9 in a comment\n"), "# n\xE9 in a comment\n");
}

TEST(what_is_not_text_is_refused)
{
    assert_null(DECODED("n\0x\0"));
    assert_null(DECODED("\xFF\xFEn\0x"));
    assert_null(DECODED("\xFF\xFE\x3D\xD8n\0"));
    assert_null(DECODED("\xFF\xFEn\0\0\0x\0"));
}

TEST(utf8_is_checked_strictly)
{
    static const char *const bad[] = {"\x80",         "\xC0\xAF",         "\xE2\x82",
                                      "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xFF"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(text_is_utf8(bad[i]) || text_is_plain(bad[i]));
    assert_true(text_is_plain("n\xC3\xA9 \xE2\x82\xAC \xF4\x8F\xBF\xBF"));
    assert_true(text_is_utf8("x\n") && !text_is_plain("x\n"));
    assert_string_equal(text_escape(arena, "\xE2\x82x\xC2\x85", ""), "\\xe2\\x82x\\xc2\\x85");
}

TEST(ini_values_come_whole)
{
    const char *token = arena_printf(arena, "%04000d==", 7),
               *long_name = arena_printf(arena, "%060d", 1);
    const char *text = arena_printf(arena,
                                    "TOP=h:1\n[ a ]\n  key = 1\n  phrase = x ;y # z\n; key = "
                                    "2\nnonsense\ntoken=%s\n[%s]\nkey=3\n[%060d]\nkey=4",
                                    token, long_name, 2);
    assert_string_equal(ini_value(arena, text, "", "TOP"), "h:1");
    assert_string_equal(ini_value(arena, text, "a", "key"), "1");
    assert_string_equal(ini_value(arena, text, "a", "phrase"), "x ;y # z");
    assert_string_equal(ini_value(arena, text, "a", "token"), token);
    assert_string_equal(ini_value(arena, text, long_name, "key"), "3");
    assert_string_equal(ini_value(arena, text, "b", "key"), "");
    assert_string_equal(ini_value(arena, NULL, "a", "key"), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(files_are_read_as_windows_saves_them),
                                       cmocka_unit_test(what_is_not_text_is_refused),
                                       cmocka_unit_test(utf8_is_checked_strictly),
                                       cmocka_unit_test(ini_values_come_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
