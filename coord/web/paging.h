/* A list of reservations in pages, by start and then by id. Results live in the arena. */
#pragma once

#include "view/records.h"

#define PAGE_SIZE_DEFAULT 100
#define PAGE_SIZE_MAX 1000

/* Where a page ended. Any peer can go on from it. */
struct list_cursor {
    int64_t as_of;  /* when the first page was read; later, a series would have another start */
    int64_t start;  /* these two are of the page's last reservation */
    const char *id; /* NULL before the first page */
};

char *list_cursor_format(struct arena *arena, struct list_cursor cursor);
bool list_cursor_parse(struct arena *arena, const char *text, struct list_cursor *cursor);

struct page_source {
    struct records records;
    const struct foreign_reservation *foreign;
    size_t foreign_count;
    int64_t now;
};

/* An object with "reservations" and "next". The caller owns it. */
json_object *render_page(struct arena *arena, struct page_source source, struct list_cursor after,
                         size_t limit);
