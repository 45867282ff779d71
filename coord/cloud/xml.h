/* XML as a tree of elements, through Expat. It lives in the arena. */
#pragma once

#include "base/text.h"

struct element {
    const char *name;
    struct text text;
    struct element *parent, *first, *last, *next;
};

/* The root; NULL unless the text is whole and well-formed. */
struct element *xml_parse(struct arena *arena, const char *text);

/* Follows a path such as "a/b". NULL if it leads nowhere, or `from` is NULL. */
struct element *xml_find(const struct element *from, const char *path);

/* "" if there is no such element. */
char *xml_text(const struct element *from, const char *path);

#define XML_EACH(item, from, path) \
    for (const struct element *item = xml_find(from, path) ? xml_find(from, path)->first : NULL; \
         item; item = item->next)
