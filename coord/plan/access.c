#include "plan/access.h"

struct words access_denied(struct arena *arena, const Access *access)
{
    struct words names = {0};
    for (size_t i = 0; access_denies(access) && i < access->n_users; i++)
        words_add(arena, &names, access->users[i] + 1);
    return names;
}

struct words access_admitted(const Access *access)
{
    return access_denies(access) ? (struct words){0} : PB_WORDS(access, users);
}

char *access_describe_users(struct arena *arena, const Access *access, const char *separator)
{
    bool denies = access_denies(access);
    struct words names = denies ? access_denied(arena, access) : access_admitted(access);
    return arena_printf(arena, "%s%s", denies ? "everyone but " : "",
                        text_join(arena, names.items, names.count, separator));
}

bool access_has_same_lists(struct arena *scratch, const Access *one, const Access *other)
{
    Access lists = *one;
    lists.magnetic = other->magnetic;
    lists.flex = other->flex;
    return pb_equal(scratch, &lists, other);
}
