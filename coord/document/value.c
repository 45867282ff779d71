/* Typed getters for the values of a document. */
#include <stdlib.h>

#include "base/files.h"
#include "base/quantity.h"
#include "document/document.h"
#include "view/json.h"

static bool has_type(struct value value, json_type type, const char *expected)
{
    if (value.json && !json_object_is_type(value.json, type))
        value_fail(value, "it must be %s", expected);
    return value.json && !value.document->failed;
}

struct words value_keys(struct value object)
{
    return json_keys(object.document->arena,
                     has_type(object, json_type_object, "an object, in { }") ? object.json : NULL);
}

bool value_is_object(struct value value, const char *keys)
{
    struct words given = value_keys(value),
                 known = text_split(value.document->arena, keys ? keys : "", " ");
    for (size_t i = 0; keys && i < given.count && !value.document->failed; i++)
        if (!words_have(known.items, known.count, given.items[i]))
            value_fail(value_at(value, given.items[i]), "unknown key; did you mean '%s'?",
                       text_nearest(given.items[i], (const char *const *)known.items, known.count));
    return value.json && !value.document->failed;
}

size_t value_length(struct value array)
{
    return has_type(array, json_type_array, "a list, in [ ]") ? json_object_array_length(array.json)
                                                              : 0;
}

struct value value_item(struct value array, size_t index)
{
    struct value item = {array.document, json_object_array_get_idx(array.json, index),
                         arena_printf(array.document->arena, "%s[%zu]", array.path, index)};
    if (!item.json)
        value_fail(item, "it must not be null");
    return item;
}

char *value_text(struct value value, const char *fallback)
{
    if (!value.json && !fallback)
        value_fail(value, "this key is missing");
    if (!has_type(value, json_type_string, "text, in quotes"))
        return (char *)(fallback ? fallback : "");
    const char *text = json_object_get_string(value.json);
    if (strlen(text) != (size_t)json_object_get_string_len(value.json) || !text_is_utf8(text))
        value_fail(value, "it is not UTF-8 text%s",
                   value.document->file ? "; save the file as UTF-8" : "");
    return arena_strdup(value.document->arena, text);
}

char *value_path(struct value value, const char *fallback)
{
    char *path = value_text(value, fallback);
    if (value.json && !path[0])
        value_fail(value, "the path is empty");
    return path[0] ? files_beside(value.document->arena, value.document->file, path) : path;
}

struct words value_texts(struct value array)
{
    struct words texts = {0};
    for (size_t i = 0, count = value_length(array); i < count; i++)
        words_add(array.document->arena, &texts, value_text(value_item(array, i), NULL));
    return texts;
}

size_t value_choice(struct value value, const char *choices)
{
    struct words words = text_split(value.document->arena, choices, " ");
    const char *text = value_text(value, words.items[0]);
    for (size_t i = 0; i < words.count; i++)
        if (text_equal(words.items[i], text))
            return i;
    value_fail(value, "'%.60s' is not one of: %s", text, choices);
    return 0;
}

uint32_t value_number(struct value value, uint32_t fallback, uint32_t least, uint32_t most)
{
    uint64_t number = 0;
    if (!value.json || value.document->failed)
        return fallback;
    /* As written, so that "64" in quotes is fine and 1.5 is not. */
    if (text_to_number(json_object_get_string(value.json), most, &number) && number >= least)
        return (uint32_t)number;
    value_fail(value, "it must be a whole number from %u to %u", least, most);
    return fallback;
}

bool value_flag(struct value value)
{
    return has_type(value, json_type_boolean, "true or false") &&
           json_object_get_boolean(value.json);
}

int64_t value_seconds(struct value value, int64_t fallback)
{
    struct error error;
    int64_t seconds = fallback;
    if (value.json && !duration_parse(json_object_get_string(value.json), &seconds, &error))
        value_fail(value, "%s", error.text);
    return seconds;
}

int64_t value_milliseconds(struct value value, int64_t fallback)
{
    if (!value.json)
        return fallback;
    const char *text = json_object_get_string(value.json);
    size_t length = strspn(text, "0123456789.");
    char *end;
    double amount = strtod(text, &end);
    bool is_small = length && length < 10 && end == text + length &&
                    (text_equal(end, "ms") || text_equal(end, "s"));
    int64_t milliseconds = is_small ? (int64_t)(amount * (*end == 's' ? 1000 : 1) + 0.5)
                                    : value_seconds(value, 1) * 1000;
    if (milliseconds <= 0)
        value_fail(value, "it must be more than zero");
    return milliseconds;
}

struct words value_command(struct value array)
{
    struct words argv = value_texts(array);
    if (!argv.count || !argv.items[0][0])
        value_fail(array,
                   "give a program and its arguments, as in [\"/usr/local/bin/notify\", \"-v\"]");
    else if (strchr(argv.items[0], '/'))
        argv.items[0] = files_beside(array.document->arena, array.document->file, argv.items[0]);
    return argv;
}

struct words value_one_or_more(struct value value)
{
    struct words one = {0};
    if (!json_object_is_type(value.json, json_type_string))
        return value_texts(value);
    words_add(value.document->arena, &one, value_text(value, NULL));
    return one;
}
