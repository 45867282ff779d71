/* Strings: building, splitting, and keeping users' text harmless. Results live in the arena. */
#pragma once

#include <string.h>

#include "base/arena.h"

/* A growing string. Start with {.arena = arena}. */
struct text {
    struct arena *arena;
    char *bytes;
    size_t length;
};

void text_append(struct text *text, const char *bytes, size_t length);
void text_add(struct text *text, const char *more);
__attribute__((format(printf, 2, 3))) void text_addf(struct text *text, const char *format, ...);

/* Adds the separator unless the text is empty. */
void text_separate(struct text *text, const char *separator);

/* Never NULL. */
char *text_string(const struct text *text);

struct words {
    char **items;
    size_t count;
};

void words_add(struct arena *arena, struct words *words, const char *borrowed);
void words_add_copies(struct arena *arena, struct words *words, struct words more);
bool words_have(char *const *items, size_t count, const char *word);

/* Sorts in place and drops repeats. */
void words_sort(struct words *words);
bool words_have_sorted(struct words sorted, const char *word);

/* Leaves out empty pieces. */
struct words text_split(struct arena *arena, const char *text, const char *separators);

/* The same, but quotes and backslashes keep a separator from separating, and are taken out. */
struct words text_split_quoted(struct arena *arena, const char *text, const char *separators);

char *text_join(struct arena *arena, char *const *items, size_t count, const char *separator);
char *text_replace(struct arena *arena, const char *text, const char *old, const char *replacement);

/* The text as one word for a shell. */
char *text_shell_quote(struct arena *arena, const char *text);
char *text_trim(struct arena *arena, const char *text);

/* Frees *place, and puts a copy on the heap there; NULL for a text that is NULL or empty. */
void text_keep(char **place, const char *text);

static inline char *text_or_empty(const char *text)
{
    return text ? (char *)text : "";
}

static inline bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool text_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Letters and digits of ASCII, or one of `others`. */
bool text_is_word_character(char c, const char *others);

/* Only digits, and at most `max`. */
bool text_to_number(const char *text, uint64_t max, uint64_t *number);

bool text_is_utf8(const char *text);

/* UTF-8 with nothing that breaks a line, drives a terminal or reorders what is shown. */
bool text_is_plain(const char *text);

/* A plain copy: other bytes become \xNN, and those in `kept` stay. */
char *text_escape(struct arena *arena, const char *text, const char *kept);

/* A plain copy of at most about `length` bytes, with "..." for the rest. */
char *text_shorten(struct arena *arena, const char *text, size_t length);

/* The candidate that takes the fewest edits to reach, or NULL if there are none. */
const char *text_nearest(const char *word, const char *const *candidates, size_t count);

static inline const char *text_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
