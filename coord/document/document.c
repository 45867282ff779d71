#include "document/document.h"

#include <stdlib.h>

#include "base/files.h"
#include "base/invariant.h"
#include "base/limits.h"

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
    if (!document->failed && document->file)
        error_set(document->error, "%s, line %d: %s", document->file, line, what);
    else if (!document->failed)
        error_set(document->error, "%s", what);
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
    if ((mark == '{' || mark == '[') && scanner->depth == scanner->document->depth_max) {
        fail_at(scanner->document, scanner->line,
                arena_printf(scanner->document->arena, "it is nested more than %zu deep",
                             scanner->depth));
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

static struct value parse(struct document settings, const char *original)
{
    struct arena *arena = settings.arena;
    struct document *document = arena_memdup(arena, &settings, sizeof settings);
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

struct value document_parse(struct arena *arena, const char *file, const char *original,
                            struct error *error)
{
    return parse((struct document){arena, file, error, .depth_max = CONFIG_DEPTH_MAX}, original);
}

struct value document_parse_message(struct arena *arena, const char *text, size_t depth_max,
                                    struct error *error)
{
    return parse(
        (struct document){arena, NULL, error, .depth_max = MIN(depth_max, CONFIG_DEPTH_MAX)}, text);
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
    document->failed_path = value.path;
    fail_at(document, line_of(value),
            arena_printf(document->arena, "%s%s%s", value.path, value.path[0] ? ": " : "", what));
}

struct value value_at(struct value object, const char *key)
{
    json_object *json = NULL;
    if (json_object_is_type(object.json, json_type_object))
        json_object_object_get_ex(object.json, key, &json);
    return (struct value){object.document, json, path_to(object.document->arena, object.path, key)};
}
