/* Rings of links inside their items, so that an item leaves its list without knowing which. */
#pragma once

#include <stdbool.h>

#include "base/invariant.h"

/* Zeroed, it is an empty list or an item that is in none. */
struct link {
    struct link *next, *previous;
};

static inline bool list_is_empty(const struct link *list)
{
    return !list->next || list->next == list;
}

static inline bool link_is_listed(const struct link *link)
{
    return link->next != NULL;
}

static inline void link_remove(struct link *link)
{
    if (link->next) {
        link->next->previous = link->previous;
        link->previous->next = link->next;
    }
    link->next = link->previous = NULL;
}

/* Takes the item out of the list that it was in. */
static inline void list_append(struct link *list, struct link *link)
{
    link_remove(link);
    if (!list->next)
        list->next = list->previous = list;
    *link = (struct link){list, list->previous};
    list->previous->next = link;
    list->previous = link;
}

static inline void *list_item(const struct link *list, const struct link *link, size_t offset)
{
    return link && link != list ? (char *)link - offset : NULL;
}

#define LIST_FIRST(type, list, member) \
    ((type *)list_item(list, (list)->next, offsetof(type, member)))
#define LIST_NEXT(type, list, item, member) \
    ((type *)list_item(list, (item)->member.next, offsetof(type, member)))

/* The body may remove the current item, and no other. */
#define LIST_EACH(type, item, list, member) \
    for (type *item = LIST_FIRST(type, list, member), *item##_next = NULL; \
         item && (item##_next = LIST_NEXT(type, list, item, member), true); item = item##_next)
