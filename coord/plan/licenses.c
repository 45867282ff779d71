#include "plan/licenses.h"

#include "base/id.h"
#include "base/invariant.h"
#include "base/limits.h"

#define EXAMPLE "as in ansys:4,matlab:2, or alpha:ansys:4 for one partition"

const char *license_name(const char *wanted)
{
    return strchr(wanted, ':') ? strchr(wanted, ':') + 1 : wanted;
}

char *license_partition(struct arena *arena, const char *wanted)
{
    return strchr(wanted, ':') ? arena_strndup(arena, wanted, strcspn(wanted, ":")) : "";
}

static bool is_for(const char *wanted, const char *partition)
{
    return !strchr(wanted, ':') ||
           (text_starts(wanted, partition) && wanted[strlen(partition)] == ':');
}

/* Neither "2-4" nor "4+matlab" is one: those are mistakes in a count. */
static bool is_name(const char *name)
{
    bool has_letter = false;
    for (const char *at = name; *at; at++) {
        if (!text_is_word_character(*at, at == name ? "_" : "._-+@/"))
            return false;
        has_letter |= !text_is_digit(*at) && text_is_word_character(*at, "_");
    }
    return has_letter && name[strspn(name, "0123456789")] != '+' && strlen(name) <= NAME_LENGTH_MAX;
}

static bool read_one(struct arena *arena, const char *typed, struct counts *counts,
                     struct error *error)
{
    char *name = text_replace(arena, typed, "=", ":"), *last = strrchr(name, ':');
    uint64_t count = 1;
    /* A colon may come before a name, but an equals sign only before a count. */
    if (last && (typed[last - name] == '=' ||
                 ((!last[1] || strchr("0123456789-+.", last[1])) && !is_name(last + 1)))) {
        if (!text_to_number(last + 1, COUNT_MAX, &count) || !count)
            return error_set(error, "bad count in '%.60s': write a whole number from 1 to %d",
                             typed, COUNT_MAX);
        *last = '\0';
    }
    if (!is_name(license_name(name)) ||
        (strchr(name, ':') && !id_is_peer_name(license_partition(arena, name))))
        return error_set(error, "bad licence '%.60s': write a name and a count, " EXAMPLE, typed);
    for (size_t i = 0; i < counts->count; i++) {
        if (text_equal(counts->items[i].name, name))
            return error_set(error, "the licence %.60s is named twice; name it once", name);
        if (!strchr(counts->items[i].name, ':') != !strchr(name, ':'))
            return error_set(error, "give every licence its partition, or none");
    }
    counts_add(arena, counts, name, count);
    return true;
}

char *licenses_parse(struct arena *arena, const char *text, struct error *error)
{
    struct words items = text_split(arena, text, ", \t\r\n");
    struct counts counts = {0};
    if (items.count > LICENSES_MAX) {
        error_set(error, "at most %d licences can be named", LICENSES_MAX);
        return NULL;
    }
    for (size_t i = 0; i < items.count; i++)
        if (!read_one(arena, items.items[i], &counts, error))
            return NULL;
    return counts_write(arena, counts);
}

bool licenses_check(struct arena *arena, const char *list, struct error *error)
{
    const char *parsed = list[0] ? licenses_parse(arena, list, error) : "";
    return parsed && (text_equal(parsed, list) ||
                      error_set(error, "bad licences '%.60s': write them as %s", list, parsed));
}

uint32_t licenses_in(const char *has, const char *wanted, const char *partition)
{
    return is_for(wanted, partition) ? counts_of(has, license_name(wanted)) : 0;
}

char *licenses_for(struct arena *arena, const char *list, const char *partition)
{
    if (!list[0])
        return "";
    struct counts all = counts_read(arena, list), own = {0};
    for (size_t i = 0; i < all.count; i++)
        if (!partition || is_for(all.items[i].name, partition))
            counts_add(arena, &own, license_name(all.items[i].name), all.items[i].count);
    return counts_write(arena, own);
}

static uint64_t use_of(const struct license_bid *bid, struct counts missing)
{
    uint64_t use = 0;
    for (size_t i = 0; bid->nodes && !bid->chosen && i < missing.count; i++)
        use += MIN(missing.items[i].count,
                   licenses_in(bid->free, missing.items[i].name, bid->partition));
    return use;
}

static bool is_better(const struct license_bid *a, const struct license_bid *b,
                      struct counts missing, uint32_t nodes)
{
    if (use_of(a, missing) != use_of(b, missing))
        return use_of(a, missing) > use_of(b, missing);
    if (a->used != b->used)
        return a->used;
    return MIN(a->nodes, nodes) != MIN(b->nodes, nodes) ? a->nodes > b->nodes : a->preferred;
}

/* Returns how many licences are still missing. */
static uint64_t choose(struct license_bid *bid, struct counts missing)
{
    uint64_t left = 0;
    bid->chosen = true;
    for (struct counted *item = missing.items; item < missing.items + missing.count; item++) {
        item->count -= MIN(item->count, licenses_in(bid->free, item->name, bid->partition));
        left += item->count;
    }
    return left;
}

bool licenses_choose(struct arena *arena, struct license_bid *bids, size_t count,
                     const char *wanted, uint32_t nodes)
{
    struct counts missing = counts_read(arena, wanted);
    for (uint32_t chosen = 0; chosen < nodes; chosen++) {
        struct license_bid *best = NULL;
        for (size_t i = 0; i < count; i++)
            if (use_of(&bids[i], missing) && (!best || is_better(&bids[i], best, missing, nodes)))
                best = &bids[i];
        if (!best)
            break;
        if (!choose(best, missing))
            return true;
    }
    return !missing.count;
}
