#include "sched/translation.h"

#include <uthash.h>

#include "process/accounts.h"

#define EXPIRY_POLLS 12

struct translation {
    UT_hash_handle hh;
    struct arena *arena;
    Access *translated, *meant;
    int missed;  /* polls in a row that did not show it */
    int applied; /* polls so far */
};

char *translation_expand_groups(struct arena *arena, const Access *access, struct words *users)
{
    char *unknown = NULL;
    PB_EACH (char, name, access, users) {
        bool is_group = name[0] == '@';
        size_t before = users->count;
        if (!is_group)
            words_add(arena, users, name);
        if (is_group ? !accounts_add_members(arena, name + 1, users)
                     : !accounts_has_user(arena, name))
            unknown = arena_printf(arena, "there is no %s %s on its server",
                                   is_group ? "group" : "user", name + is_group);
        else if (users->count == before)
            unknown = arena_printf(arena, "the group %s has no members on its server", name + 1);
    }
    words_sort(users);
    return unknown;
}

static void forget(struct translation **table, struct translation *translation)
{
    HASH_DEL(*table, translation);
    arena_destroy(translation->arena);
}

void translation_remember(struct translation **table, const char *key, const Access *translated,
                          const Access *meant)
{
    struct translation *translation;
    HASH_FIND_STR(*table, key, translation);
    if (translation)
        forget(table, translation);
    if (!translated)
        return;
    struct arena *arena = arena_create();
    key = arena_strdup(arena, key);
    translation = ARENA_NEW(arena, struct translation);
    *translation = (struct translation){
        .arena = arena, .translated = pb_copy(arena, translated), .meant = pb_copy(arena, meant)};
    HASH_ADD_KEYPTR(hh, *table, key, strlen(key), translation);
}

void translation_apply(struct arena *arena, struct translation **table, Inventory *inventory)
{
    struct translation *translation, *next;
    /* One poll may have begun before the native was made, so it is forgotten only after two. */
    HASH_ITER (hh, *table, translation, next) {
        if (translation->missed++ > 1)
            forget(table, translation);
    }
    PB_EACH (Native, native, inventory, natives) {
        const char *key = native->name;
        HASH_FIND_STR(*table, key, translation);
        if (!translation || !pb_equal(arena, native->access, translation->translated))
            continue;
        translation->missed = 0;
        if (translation->applied < EXPIRY_POLLS) {
            translation->applied++;
            native->access = pb_copy(arena, translation->meant);
        } else {
            native->spelled_out = true;
        }
    }
}

const Access *translation_find(struct arena *arena, struct translation *const *table,
                               const char *key, const Access *meant)
{
    struct translation *translation;
    HASH_FIND_STR(*table, key, translation);
    return translation && pb_equal(arena, translation->meant, meant) ? translation->translated
                                                                     : NULL;
}
