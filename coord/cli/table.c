#include "cli/table.h"

#include <locale.h>
#include <stdlib.h>
#include <wchar.h>

#include "base/invariant.h"

/* Stands for the format's own tabs while the arguments go in. No UTF-8 text contains it. */
#define SEPARATOR "\xFF"
#define COLUMNS_MAX 16

void table_row(struct table *table, const char *format, ...)
{
    struct arena *arena = table->cli->arena;
    char *marked = arena_strdup(arena, format);
    for (char *tab = marked; (tab = strchr(tab, '\t'));)
        *tab = SEPARATOR[0];
    va_list arguments;
    va_start(arguments, format);
    char *rest = arena_vprintf(arena, marked, arguments);
    va_end(arguments);
    struct words cells = {0};
    for (char *cell; cells.count < COLUMNS_MAX && (cell = strsep(&rest, SEPARATOR));)
        words_add(arena, &cells, text_escape(arena, cell, ""));
    ARENA_PUSH(arena, table->rows, table->count, cells);
}

static size_t width_of(const char *text)
{
    size_t width = 0;
    wchar_t character;
    for (int length; *text; text += length) {
        length = *text & 0x80 ? mbtowc(&character, text, MB_CUR_MAX) : 0;
        width += length > 0 ? (size_t)MAX(wcwidth(character), 0) : (*text & 0xC0) != 0x80;
        length = MAX(length, 1);
    }
    return width;
}

void table_print(const struct table *table, const char *indent, bool has_heading)
{
    size_t widths[COLUMNS_MAX] = {0};
    bool used[COLUMNS_MAX] = {0};
    setlocale(LC_CTYPE, "C.UTF-8");
    for (size_t row = 0; row < table->count; row++) {
        for (size_t i = 0; i < table->rows[row].count; i++) {
            widths[i] = MAX(widths[i], width_of(table->rows[row].items[i]));
            used[i] |= (row || !has_heading) && table->rows[row].items[i][0];
        }
    }
    for (const struct words *row = table->rows; row && row < table->rows + table->count; row++) {
        struct text line = {.arena = table->cli->arena};
        size_t padding = 0;
        for (size_t i = 0; i < row->count; i++) {
            if (!used[i])
                continue;
            if (row->items[i][0]) {
                text_addf(&line, "%*s%s", (int)padding, "", row->items[i]);
                padding = 0;
            }
            padding += widths[i] - width_of(row->items[i]) + 2;
        }
        cli_print(table->cli, "%s%s\n", indent, text_string(&line));
    }
}
