#include "runtime/tombstones.h"

#include <inttypes.h>
#include <stdlib.h>

#include "runtime/barrier.h"
#include "runtime/state.h"

#define PAGE_IDS (8 * sizeof((struct tombstone_page *)NULL)->bits)

static struct tombstone_page *find_page(struct core *core, const char *name, bool create)
{
    struct tombstone_page *page;
    HASH_FIND_STR(core->runtime->tombstone_pages, name, page);
    if (!page && create) {
        page = must_alloc(sizeof *page + strlen(name) + 1);
        memcpy(page->name, name, strlen(name));
        HASH_ADD_STR(core->runtime->tombstone_pages, name, page);
    }
    return page;
}

/* The letter is part of the page's name, so that a mistyped id is unknown rather than over. */
static struct tombstone_page *page_of(struct core *core, const char *text, bool create, size_t *bit)
{
    struct id id;
    if (!id_parse(text, &id))
        return NULL;
    *bit = id.number % PAGE_IDS;
    char *name =
        arena_printf(core->arena, "%s/%c%" PRIu64, id.issuer, id.letter, id.number / PAGE_IDS);
    return find_page(core, name, create);
}

bool tombstones_have(struct core *core, const char *id)
{
    size_t bit = 0;
    const struct tombstone_page *page =
        core->runtime->tombstone_pages ? page_of(core, id, false, &bit) : NULL;
    return page && page->bits[bit / 8] & 1U << bit % 8;
}

void tombstones_add(struct core *core, const char *id)
{
    size_t bit = 0;
    struct tombstone_page *page = page_of(core, id, true, &bit);
    INVARIANT(page != NULL);
    page->bits[bit / 8] |= (uint8_t)(1U << bit % 8);
    list_append(&core->runtime->unsaved.tombstone_pages, &page->unsaved);
    barrier_note_write(core, LAZY);
}

bool tombstones_load(struct core *core, const char *name, Bytes bits)
{
    if (bits.len * 8 != PAGE_IDS)
        return false;
    memcpy(find_page(core, name, true)->bits, bits.data, bits.len);
    return true;
}

void tombstones_destroy(struct core *core)
{
    struct tombstone_page *page = core->runtime->tombstone_pages;
    HASH_CLEAR(hh, core->runtime->tombstone_pages);
    for (struct tombstone_page *next; page; page = next) {
        next = page->hh.next;
        free(page);
    }
}
