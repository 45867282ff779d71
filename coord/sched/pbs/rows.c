#include "sched/pbs/rows.h"

/* The line end before the last header in a field; NULL if there is none. */
static char *find_header(char *field, const char *header)
{
    char *found = NULL;
    for (char *end = strchr(field, '\n'); end; end = strchr(end + 1, '\n'))
        found = text_starts(end + 1, header) ? end : found;
    return found;
}

bool pbs_rows_read(struct arena *arena, const char *text, const char *header,
                   const char *first_field, struct pbs_rows *rows)
{
    char *next = arena_printf(arena, "\n%s", text);
    for (size_t length = strlen(next); length && next[length - 1] == '\n'; length--)
        next[length - 1] = '\0';
    while (next) {
        char *field = next, *end = strstr(field, PBS_DELIMITER);
        next = end ? end + strlen(PBS_DELIMITER) : NULL;
        if (end)
            *end = '\0';
        /* A value may end in what looks like a header, but a row's first field never follows it. */
        char *line_end = next && text_starts(next, first_field) ? find_header(field, header) : NULL;
        if (line_end)
            *line_end = '\0';
        if (rows->count)
            words_add(arena, &rows->items[rows->count - 1].fields, field);
        else if (field[0])
            return false;
        if (line_end)
            ARENA_PUSH(arena, rows->items, rows->count,
                       (struct pbs_row){.name = line_end + 1 + strlen(header)});
    }
    return true;
}

char *pbs_row_value(const struct pbs_row *row, const char *key)
{
    size_t length = strlen(key);
    for (size_t i = 0; i < row->fields.count; i++)
        if (text_starts(row->fields.items[i], key) && row->fields.items[i][length] == '=')
            return row->fields.items[i] + length + 1;
    return "";
}
