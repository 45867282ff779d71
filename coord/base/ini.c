#include "base/ini.h"

#include <ini.h>

#include "base/text.h"

#define LINE_BYTES_MAX (64 << 10)
#define SECTION_LENGTH_MAX 49 /* inih cuts longer names short */

struct search {
    struct arena *arena;
    const char *section, *key;
    char *value;
};

/* An AWS session token is far longer than inih's default line, a pass phrase may contain " ;", and
 * people indent keys. These settings are global, so they are made before any thread starts. */
__attribute__((constructor)) static void configure_inih(void)
{
    ini_max_line = LINE_BYTES_MAX;
    ini_allow_inline_comments = false;
    ini_allow_multiline = false;
}

static int on_pair(void *context, const char *section, const char *key, const char *value)
{
    struct search *search = context;
    if (text_equal(key, search->key) &&
        text_equal(text_trim(search->arena, section), search->section))
        search->value = arena_strdup(search->arena, value);
    return 1;
}

char *ini_value(struct arena *arena, const char *text, const char *section, const char *key)
{
    struct search search = {arena, section, key, ""};
    text = text_or_empty(text);
    if (strlen(section) > SECTION_LENGTH_MAX) {
        text = text_replace(arena, text, arena_printf(arena, "[%s]", section), "[*]");
        search.section = "*";
    }
    ini_parse_string(text, on_pair, &search);
    return search.value;
}
