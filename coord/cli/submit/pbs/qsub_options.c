#include "cli/submit/pbs/qsub_options.h"

#define SWITCHES "fhIVXz"
#define BLANKS " \t\r\v\f"

static void add(struct arena *arena, struct qsub_options *options, char letter, const char *value)
{
    ARENA_PUSH(arena, options->items, options->count,
               ((struct qsub_option){letter, arena_strdup(arena, value), false}));
}

/* `next` is the word after it, or NULL. Returns whether that is its value. */
static bool read_word(struct arena *arena, const char *word, const char *next,
                      struct qsub_options *options)
{
    if (text_equal(word, "--parsable")) {
        add(arena, options, QSUB_PARSABLE, "");
        return false;
    }
    if (text_starts(word, "--wrap=") || (text_equal(word, "--wrap") && next)) {
        const char *sign = strchr(word, '=');
        add(arena, options, QSUB_WRAP, sign ? sign + 1 : next);
        return !sign;
    }
    for (word++; *word && strchr(SWITCHES, *word); word++)
        add(arena, options, *word, "");
    if (!*word)
        return false;
    bool takes_next = !word[1] && next && !text_equal(next, "--");
    add(arena, options, *word, takes_next ? next : word + 1);
    options->items[options->count - 1].is_apart = takes_next;
    return takes_next;
}

static size_t read_words(struct arena *arena, struct words words, struct qsub_options *options)
{
    size_t at = 0;
    for (; at < words.count && words.items[at][0] == '-' && words.items[at][1] &&
           !text_equal(words.items[at], "--");
         at++)
        at += read_word(arena, words.items[at], at + 1 < words.count ? words.items[at + 1] : NULL,
                        options);
    return at;
}

struct qsub_options qsub_parse_arguments(struct arena *arena, struct words arguments)
{
    struct qsub_options options = {0};
    options.word_count = read_words(arena, arguments, &options);
    return options;
}

/* Moves *text past the line, and past those that a backslash joins to it if `continues`. */
static char *take_line(struct arena *arena, const char **text, bool continues)
{
    struct text line = {.arena = arena};
    for (bool more = true; more && **text;) {
        size_t length = strcspn(*text, "\n"), kept = length;
        while (kept && strchr(BLANKS, (*text)[kept - 1]))
            kept--;
        more = continues && kept && (*text)[kept - 1] == '\\';
        text_append(&line, *text, kept - more);
        *text += length + ((*text)[length] == '\n');
    }
    return text_string(&line);
}

struct qsub_options qsub_parse_directives(struct arena *arena, const char *script,
                                          const char *prefix)
{
    struct qsub_options options = {0};
    for (const char *rest = text_or_empty(script); *rest && prefix[0];) {
        const char *start = rest + strspn(rest, BLANKS);
        bool is_directive = text_starts(start, prefix);
        if (!is_directive && *rest != ':' && !strchr("#\n", *start))
            break;
        rest = is_directive ? start + strlen(prefix) : rest;
        const char *line = take_line(arena, &rest, is_directive);
        if (is_directive)
            read_words(arena, text_split_quoted(arena, line, BLANKS), &options);
    }
    return options;
}

char *qsub_value(struct qsub_options options, char letter)
{
    for (size_t i = options.count; i-- > 0;)
        if (options.items[i].letter == letter)
            return options.items[i].value;
    return NULL;
}

char *qsub_setting(struct arena *arena, struct qsub_options options, char letter, const char *name)
{
    char *found = NULL;
    for (size_t i = 0; i < options.count; i++) {
        struct words items = text_split_quoted(
            arena, options.items[i].letter == letter ? options.items[i].value : "", ",");
        bool is_inside = false;
        for (size_t k = 0; k < items.count; k++) {
            char *item = text_trim(arena, items.items[k]), *sign = strchr(item, '=');
            /* A value may have commas of its own, as a list of dependencies does. */
            if (!sign && is_inside)
                found = arena_printf(arena, "%s,%s", found, item);
            else
                is_inside = sign && text_starts(item, name) && sign == item + strlen(name);
            if (sign && is_inside)
                found = sign + 1;
        }
    }
    return found;
}
