#include "document/document.h"

#include <stdlib.h>

#include "base/files.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "view/json.h"

struct key_line {
    const char *path;
    int line;
};

/* json-c knows no lines and lets a repeated key win in silence, so the text is also scanned here.
 */
struct scanner {
    struct document *document;
    char *at;
    int line;
    struct level {
        const char *path, *key;
        size_t index;
        bool is_array, expects_key;
    } levels[CONFIG_DEPTH_MAX + 1];
    size_t depth;
};

static void fail_at(struct document *document, int line, const char *what)
{
    if (!document->failed)
        error_set(document->error, "%s, line %d: %s", document->file, line, what);
    document->failed = true;
}

static const char *path_to(struct arena *arena, const char *parent, const char *key)
{
    return arena_printf(arena, "%s%s%s", parent, parent[0] ? "." : "",
                        text_shorten(arena, key, 100));
}

static void blank(struct scanner *scanner, size_t length)
{
    for (; length; length--, scanner->at++) {
        scanner->line += *scanner->at == '\n';
        *scanner->at = *scanner->at == '\n' ? '\n' : ' ';
    }
}

static void scan_string(struct scanner *scanner)
{
    struct document *document = scanner->document;
    struct level *level = &scanner->levels[scanner->depth];
    char quote = *scanner->at++, *start = scanner->at;
    while (*scanner->at && *scanner->at != quote && *scanner->at != '\n')
        scanner->at += scanner->at[0] == '\\' && scanner->at[1] ? 2 : 1;
    if (*scanner->at != quote) {
        fail_at(document, scanner->line, "a string is not closed; a backslash is written \\\\");
        return;
    }
    if (level->expects_key) {
        level->key = path_to(document->arena, level->path,
                             arena_strndup(document->arena, start, (size_t)(scanner->at - start)));
        level->expects_key = false;
        ARENA_PUSH(document->arena, document->lines, document->line_count,
                   ((struct key_line){level->key, scanner->line}));
    }
    scanner->at++;
}

static void scan_mark(struct scanner *scanner, char mark)
{
    struct level *level = &scanner->levels[scanner->depth];
    if ((mark == '{' || mark == '[') && scanner->depth == CONFIG_DEPTH_MAX) {
        fail_at(scanner->document, scanner->line, "it is nested more than 32 deep");
    } else if (mark == '{' || mark == '[') {
        const char *path = level->is_array ? arena_printf(scanner->document->arena, "%s[%zu]",
                                                          level->path, level->index)
                                           : level->key;
        scanner->levels[++scanner->depth] = (struct level){path, path, 0, mark == '[', mark == '{'};
    } else if ((mark == '}' || mark == ']') && scanner->depth) {
        scanner->depth--;
    } else if (mark == ',') {
        level->index++;
        level->expects_key = !level->is_array;
    } else if (mark & 0x80) {
        fail_at(scanner->document, scanner->line,
                "a character outside a string is not ASCII; retype curly quotes as \"");
    }
    scanner->line += mark == '\n';
}

/* Blanks out the comments, and notes the line of each key. */
static void scan(struct document *document, char *text)
{
    struct scanner scanner = {document, text, 1, {{"", "", 0, false, false}}, 0};
    while (*scanner.at && !document->failed) {
        const char *end = text_starts(scanner.at, "/*") ? strstr(scanner.at + 2, "*/") : NULL;
        if (end)
            blank(&scanner, (size_t)(end + 2 - scanner.at));
        else if (text_starts(scanner.at, "//") || *scanner.at == '#')
            blank(&scanner, strcspn(scanner.at, "\n"));
        else if (text_starts(scanner.at, "\xC2\xA0")) /* a no-break space, from a web page */
            blank(&scanner, 2);
        else if (*scanner.at == '"' || *scanner.at == '\'')
            scan_string(&scanner);
        else
            scan_mark(&scanner, *scanner.at++);
    }
}

static int by_path(const void *left, const void *right)
{
    const struct key_line *a = left, *b = right;
    int order = strcmp(a->path, b->path);
    return order ? order : a->line - b->line;
}

static void refuse_repeated_keys(struct document *document)
{
    if (document->line_count)
        qsort(document->lines, document->line_count, sizeof *document->lines, by_path);
    for (size_t i = 1; i < document->line_count && !document->failed; i++)
        if (text_equal(document->lines[i - 1].path, document->lines[i].path))
            fail_at(document, document->lines[i].line,
                    arena_printf(document->arena, "'%s' is given twice, also on line %d; keep one",
                                 document->lines[i].path, document->lines[i - 1].line));
}

static void release(void *json)
{
    json_object_put(json);
}

struct value document_parse(struct arena *arena, const char *file, const char *original,
                            struct error *error)
{
    struct document *document = ARENA_NEW(arena, struct document);
    *document = (struct document){.arena = arena, .file = file, .error = error};
    char *text = arena_strdup(arena, original);
    scan(document, text);
    json_tokener *tokener = json_tokener_new_ex(CONFIG_DEPTH_MAX + 2);
    json_object *json = json_tokener_parse_ex(tokener, text, (int)strlen(text) + 1);
    enum json_tokener_error status = json_tokener_get_error(tokener);
    size_t end = MIN(json_tokener_get_parse_end(tokener), strlen(text));
    json_tokener_free(tokener);
    arena_defer(arena, release, json);
    int line = 1;
    for (size_t i = 0; i < end; i++)
        line += text[i] == '\n';
    if (status != json_tokener_success)
        fail_at(document, line,
                arena_printf(arena,
                             "this is not JSON (%s); look for a missing comma, quote or bracket",
                             json_tokener_error_desc(status)));
    else if (text_trim(arena, text + end)[0])
        fail_at(document, line, "there is more after the closing bracket; remove it");
    else if (!json_object_is_type(json, json_type_object))
        fail_at(document, 1, "it must be one object, in { }");
    refuse_repeated_keys(document);
    return (struct value){document, document->failed ? NULL : json, ""};
}

struct value document_read(struct arena *arena, const char *file, struct error *error)
{
    const char *text = files_read_text(arena, file, CONFIG_BYTES_MAX, error);
    if (text)
        return document_parse(arena, file, text, error);
    struct document *document = ARENA_NEW(arena, struct document);
    *document = (struct document){.arena = arena, .file = file, .error = error, .failed = true};
    return (struct value){document, NULL, ""};
}

/* The line of the value's own key or, failing that, of the nearest key around it. */
static int line_of(struct value value)
{
    int line = 1;
    size_t longest = 0;
    for (size_t i = 0; i < value.document->line_count; i++) {
        const struct key_line *key = &value.document->lines[i];
        size_t length = strlen(key->path);
        if (length > longest && text_starts(value.path, key->path) &&
            strchr(".[", value.path[length])) {
            longest = length;
            line = key->line;
        }
    }
    return line;
}

void value_fail(struct value value, const char *format, ...)
{
    struct document *document = value.document;
    if (document->failed)
        return;
    va_list arguments;
    va_start(arguments, format);
    const char *what = arena_vprintf(document->arena, format, arguments);
    va_end(arguments);
    fail_at(document, line_of(value),
            arena_printf(document->arena, "%s%s%s", value.path, value.path[0] ? ": " : "", what));
}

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
    for (size_t i = 0; keys && i < given.count; i++)
        if (!words_have(known.items, known.count, given.items[i]))
            value_fail(value_at(value, given.items[i]), "unknown key; did you mean '%s'?",
                       text_nearest(given.items[i], (const char *const *)known.items, known.count));
    return value.json && !value.document->failed;
}

struct value value_at(struct value object, const char *key)
{
    json_object *json = NULL;
    if (json_object_is_type(object.json, json_type_object))
        json_object_object_get_ex(object.json, key, &json);
    return (struct value){object.document, json, path_to(object.document->arena, object.path, key)};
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
        value_fail(value, "it is not UTF-8 text; save the file as UTF-8");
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
