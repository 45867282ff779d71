#include "agent/fields.h"

#include <inttypes.h>
#include <stdlib.h>

void fields_add(struct text *bytes, const char *field)
{
    text_append(bytes, field, strlen(field) + 1);
}

void fields_add_number(struct text *bytes, uint64_t number)
{
    fields_add(bytes, arena_printf(bytes->arena, "%" PRIu64, number));
}

void fields_add_list(struct text *bytes, struct words list)
{
    fields_add_number(bytes, list.count);
    for (size_t i = 0; i < list.count; i++)
        fields_add(bytes, list.items[i]);
}

char *fields_take(struct fields *fields)
{
    char *field = fields->next, *end = fields->left ? memchr(field, '\0', fields->left) : NULL;
    if (!end) {
        fields->left = 0;
        return "";
    }
    fields->next = end + 1;
    fields->left -= (size_t)(fields->next - field);
    return field;
}

uint64_t fields_take_number(struct fields *fields)
{
    return strtoull(fields_take(fields), NULL, 10);
}

struct words fields_take_list(struct arena *arena, struct fields *fields)
{
    struct words list = {0};
    for (uint64_t count = fields_take_number(fields); count && fields->left; count--)
        words_add(arena, &list, fields_take(fields));
    return list;
}
