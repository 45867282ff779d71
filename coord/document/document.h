/* JSON that people write: comments and trailing commas are fine, and a mistake names its line.
 *
 * Getters take a key of an object. They return the fallback if the key is absent, and also after
 * any error: the first one is kept, so a reader checks once, at the end. */
#pragma once

#include <json.h>

#include "base/error.h"
#include "base/text.h"

struct document {
    struct arena *arena;
    const char *file; /* NULL for a message */
    struct error *error;
    bool failed;
    const char *failed_path; /* of the value at fault; NULL or "" if it is the whole */
    size_t depth_max;
    struct key_line *lines;
    size_t line_count;
};

/* A value, with its path from the root, such as "scheduler.nodes[0]". `json` is NULL if it is
 * absent. */
struct value {
    struct document *document;
    json_object *json;
    const char *path;
};

/* Everything lives in the arena. `file` is for messages and for relative paths. */
struct value document_parse(struct arena *arena, const char *file, const char *original,
                            struct error *error);
struct value document_read(struct arena *arena, const char *file, struct error *error);

/* For text that comes from no file, so that messages name no line. */
struct value document_parse_message(struct arena *arena, const char *text, size_t depth_max,
                                    struct error *error);

__attribute__((format(printf, 2, 3))) void value_fail(struct value value, const char *format, ...);

/* It must be an object with only these keys, given as words with spaces between. NULL allows any.
 * Returns whether it is present. */
bool value_is_object(struct value value, const char *keys);

struct value value_at(struct value object, const char *key);
struct words value_keys(struct value object);

/* It must be an array. */
size_t value_length(struct value array);
struct value value_item(struct value array, size_t index);

/* With a NULL fallback, the key is required. */
char *value_text(struct value value, const char *fallback);
char *value_path(struct value value, const char *fallback);
struct words value_texts(struct value array);

/* A program and its arguments. A program with a slash is a path like any other, and a bare name is
 * looked up in PATH. */
struct words value_command(struct value array);

/* A text, or a list of them. */
struct words value_one_or_more(struct value value);

/* Its index among the choices, given as words with spaces between; 0 if it is absent. */
size_t value_choice(struct value value, const char *choices);

uint32_t value_number(struct value value, uint32_t fallback, uint32_t least, uint32_t most);
bool value_flag(struct value value);
int64_t value_seconds(struct value value, int64_t fallback);

/* A duration above zero that may have fractions of a second, as in "0.5s" or "250ms". */
int64_t value_milliseconds(struct value value, int64_t fallback);
