#include "base/text.h"

#include <stdlib.h>
#include <unicode/utf8.h>

#include "base/invariant.h"

void text_append(struct text *text, const char *bytes, size_t length)
{
    text->bytes = arena_reserve(text->arena, text->bytes, text->length, text->length + length + 1);
    memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

void text_add(struct text *text, const char *more)
{
    text_append(text, more, strlen(more));
}

void text_addf(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_add(text, arena_vprintf(text->arena, format, arguments));
    va_end(arguments);
}

void text_separate(struct text *text, const char *separator)
{
    if (text->length)
        text_add(text, separator);
}

char *text_string(const struct text *text)
{
    return text->bytes ? text->bytes : "";
}

void words_add(struct arena *arena, struct words *words, const char *borrowed)
{
    ARENA_PUSH(arena, words->items, words->count, (char *)borrowed);
}

void words_add_copies(struct arena *arena, struct words *words, struct words more)
{
    for (size_t i = 0; i < more.count; i++)
        words_add(arena, words, arena_strdup(arena, more.items[i]));
}

bool words_have(char *const *items, size_t count, const char *word)
{
    for (size_t i = 0; i < count; i++)
        if (text_equal(items[i], word))
            return true;
    return false;
}

static int compare_words(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void words_sort(struct words *words)
{
    if (words->count < 2)
        return;
    qsort(words->items, words->count, sizeof *words->items, compare_words);
    size_t kept = 1;
    for (size_t i = 1; i < words->count; i++)
        if (!text_equal(words->items[i], words->items[kept - 1]))
            words->items[kept++] = words->items[i];
    words->count = kept;
}

bool words_have_sorted(struct words sorted, const char *word)
{
    return sorted.count &&
           bsearch(&word, sorted.items, sorted.count, sizeof(char *), compare_words);
}

struct words text_split(struct arena *arena, const char *text, const char *separators)
{
    struct words words = {0};
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        words_add(arena, &words, arena_strndup(arena, text, length));
        text += length;
    }
    return words;
}

struct words text_split_quoted(struct arena *arena, const char *text, const char *separators)
{
    struct words words = {0};
    while (*(text += strspn(text, separators))) {
        struct text word = {.arena = arena};
        for (char quote = 0; *text && (quote || !strchr(separators, *text)); text++) {
            if (quote ? *text == quote : *text == '"' || *text == '\'') {
                quote = quote ? '\0' : *text;
                continue;
            }
            text += !quote && *text == '\\' && text[1];
            text_append(&word, text, 1);
        }
        words_add(arena, &words, text_string(&word));
    }
    return words;
}

char *text_join(struct arena *arena, char *const *items, size_t count, const char *separator)
{
    struct text text = {.arena = arena};
    for (size_t i = 0; i < count; i++) {
        text_add(&text, i ? separator : "");
        text_add(&text, items[i]);
    }
    return text_string(&text);
}

char *text_trim(struct arena *arena, const char *text)
{
    static const char blanks[] = " \t\r\n";
    text += strspn(text, blanks);
    size_t length = strlen(text);
    while (length && strchr(blanks, text[length - 1]))
        length--;
    return arena_strndup(arena, text, length);
}

bool text_is_word_character(char c, const char *others)
{
    return text_is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
           (c && strchr(others, c));
}

bool text_to_number(const char *text, uint64_t max, uint64_t *number)
{
    uint64_t value = 0;
    if (!*text)
        return false;
    for (; *text; text++) {
        uint64_t digit = (uint64_t)(*text - '0');
        if (!text_is_digit(*text) || digit > max || value > (max - digit) / 10)
            return false;
        value = value * 10 + digit;
    }
    *number = value;
    return true;
}

/* The length of the character at `text`, or 0 if it is not well-formed UTF-8. */
static size_t decode(const char *text, UChar32 *code)
{
    int32_t length = 0;
    U8_NEXT((const uint8_t *)text, length, -1, *code);
    return *code < 0 ? 0 : (size_t)length;
}

static size_t plain_length(const char *text)
{
    UChar32 code;
    size_t length = decode(text, &code);
    bool control = code < 0x20 || (code >= 0x7F && code <= 0x9F);
    bool layout = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    return control || layout ? 0 : length;
}

bool text_is_utf8(const char *text)
{
    UChar32 code;
    for (size_t length; *text; text += length)
        if (!(length = (unsigned char)*text < 0x80 ? 1 : decode(text, &code)))
            return false;
    return true;
}

bool text_is_plain(const char *text)
{
    for (size_t length; *text; text += length)
        if (!(length = plain_length(text)))
            return false;
    return true;
}

char *text_escape(struct arena *arena, const char *text, const char *kept)
{
    struct text escaped = {.arena = arena};
    while (*text) {
        size_t length = strchr(kept, *text) ? 1 : plain_length(text);
        if (length)
            text_append(&escaped, text, length);
        else
            text_addf(&escaped, "\\x%02x", (unsigned char)*text);
        text += MAX(length, 1);
    }
    return text_string(&escaped);
}

char *text_shorten(struct arena *arena, const char *text, size_t length)
{
    if (strnlen(text, length + 1) <= length)
        return text_escape(arena, text, "");
    while (length && U8_IS_TRAIL(text[length]))
        length--;
    return arena_printf(arena, "%s...", text_escape(arena, arena_strndup(arena, text, length), ""));
}

static size_t edit_distance(const char *a, const char *b)
{
    enum {
        LONGEST = 63
    };
    size_t row[LONGEST + 1];
    size_t width = strnlen(b, LONGEST);
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < LONGEST; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t replaced = diagonal + ((a[i] | 0x20) != (b[j - 1] | 0x20));
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[width];
}

const char *text_nearest(const char *word, const char *const *candidates, size_t count)
{
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        size_t distance = text_starts(candidates[i], word) ? 1 : edit_distance(word, candidates[i]);
        if (distance < least) {
            least = distance;
            nearest = candidates[i];
        }
    }
    return nearest;
}

void text_keep(char **place, const char *text)
{
    char *copy = text && text[0] ? must_strdup(text) : NULL;
    free(*place);
    *place = copy;
}

char *text_replace(struct arena *arena, const char *text, const char *old, const char *replacement)
{
    struct text result = {.arena = arena};
    for (const char *at; (at = strstr(text, old)); text = at + strlen(old)) {
        text_append(&result, text, (size_t)(at - text));
        text_add(&result, replacement);
    }
    text_add(&result, text);
    return text_string(&result);
}

char *text_shell_quote(struct arena *arena, const char *text)
{
    const char *at = text;
    while (*at && text_is_word_character(*at, "._-@/"))
        at++;
    return text[0] && !*at ? arena_strdup(arena, text)
                           : arena_printf(arena, "'%s'", text_replace(arena, text, "'", "'\\''"));
}
