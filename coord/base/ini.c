#include "base/ini.h"

#include <ini.h>
#include <strings.h>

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
    if (search->key && strcasecmp(key, search->key) != 0)
        return 1;
    struct words words = text_split_quoted(search->arena, section, " \t");
    if (text_equal(text_trim(search->arena, section), search->section) ||
        text_equal(text_join(search->arena, words.items, words.count, " "), search->section))
        search->value = arena_strdup(search->arena, search->key ? value : key);
    return 1;
}

static char *find(struct arena *arena, const char *text, const char *section, const char *key)
{
    struct search search = {arena, section, key, NULL};
    text = text_or_empty(text);
    if (strlen(section) > SECTION_LENGTH_MAX) {
        text = text_replace(arena, text, arena_printf(arena, "[%s]", section), "[*]");
        search.section = "*";
    }
    ini_parse_string(text, on_pair, &search);
    return search.value;
}

char *ini_value(struct arena *arena, const char *text, const char *section, const char *key)
{
    return text_or_empty(find(arena, text, section, key));
}

bool ini_has_key(struct arena *arena, const char *text, const char *section, const char *key)
{
    return find(arena, text, section, key) != NULL;
}

static int skip_pair(void *context, const char *section, const char *key, const char *value)
{
    (void)context;
    (void)section;
    (void)key;
    (void)value;
    return 1;
}

int ini_first_bad_line(const char *text)
{
    return ini_parse_string(text_or_empty(text), skip_pair, NULL);
}

bool ini_has_section(struct arena *arena, const char *text, const char *section)
{
    return ini_value(arena, text, section, NULL)[0];
}
