#include "process/accounts.h"

#include <errno.h>
#include <grp.h>
#include <pthread.h>
#include <pwd.h>

#define ENTRY_BYTES 4096
#define ENTRY_BYTES_MAX (16 << 20)
#define GROUPS_MAX 1024

/* By name, or if that is NULL by number. */
static const struct passwd *find_user(struct arena *arena, const char *name, uid_t uid)
{
    struct passwd *entry = ARENA_NEW(arena, struct passwd), *found = NULL;
    int status = ERANGE;
    for (size_t size = ENTRY_BYTES; status == ERANGE && size <= ENTRY_BYTES_MAX; size *= 4)
        status = name ? getpwnam_r(name, entry, arena_alloc(arena, size), size, &found)
                      : getpwuid_r(uid, entry, arena_alloc(arena, size), size, &found);
    return found;
}

static const struct group *find_group(struct arena *arena, const char *name)
{
    struct group *entry = ARENA_NEW(arena, struct group), *found = NULL;
    int status = ERANGE;
    for (size_t size = ENTRY_BYTES; status == ERANGE && size <= ENTRY_BYTES_MAX; size *= 4)
        status = getgrnam_r(name, entry, arena_alloc(arena, size), size, &found);
    return found;
}

char *accounts_user_name(struct arena *arena, uid_t uid)
{
    const struct passwd *user = find_user(arena, NULL, uid);
    return user ? text_escape(arena, user->pw_name, "") : arena_printf(arena, "%u", (unsigned)uid);
}

int64_t accounts_user_id(struct arena *arena, const char *name)
{
    const struct passwd *user = find_user(arena, name, 0);
    return user ? (int64_t)user->pw_uid : -1;
}

bool accounts_has_user(struct arena *arena, const char *name)
{
    return find_user(arena, name, 0) != NULL;
}

bool accounts_has_group(struct arena *arena, const char *name)
{
    return find_group(arena, name) != NULL;
}

bool accounts_add_members(struct arena *arena, const char *name, struct words *users)
{
    static pthread_mutex_t one_walker = PTHREAD_MUTEX_INITIALIZER;
    const struct group *group = find_group(arena, name);
    if (!group)
        return false;
    for (char **member = group->gr_mem; *member; member++)
        if (accounts_has_user(arena, *member))
            words_add(arena, users, *member);
    pthread_mutex_lock(&one_walker);
    setpwent();
    for (const struct passwd *user; (user = getpwent());)
        if (user->pw_gid == group->gr_gid)
            words_add(arena, users, arena_strdup(arena, user->pw_name));
    endpwent();
    pthread_mutex_unlock(&one_walker);
    return true;
}

static bool is_member(struct arena *arena, const struct passwd *user, const char *name)
{
    const struct group *group = find_group(arena, name);
    for (char **member = group ? group->gr_mem : NULL; member && *member; member++)
        if (text_equal(*member, user->pw_name))
            return true;
    return group && group->gr_gid == user->pw_gid;
}

bool accounts_is_listed(struct arena *arena, uid_t uid, struct words list)
{
    const struct passwd *user = find_user(arena, NULL, uid);
    for (size_t i = 0; user && i < list.count; i++)
        if (text_equal(list.items[i], user->pw_name) ||
            (list.items[i][0] == '@' && is_member(arena, user, list.items[i] + 1)))
            return true;
    return false;
}

struct words accounts_groups_among(struct arena *arena, const char *name, struct words groups)
{
    struct arena *scratch = arena_create();
    const struct passwd *user = groups.count ? find_user(scratch, name, 0) : NULL;
    struct words found = {0};
    for (size_t i = 0; user && i < groups.count; i++)
        if (is_member(scratch, user, groups.items[i]))
            words_add(arena, &found, groups.items[i]);
    arena_destroy(scratch);
    return found;
}

/* NULL if it has none. */
static char *group_name(struct arena *arena, gid_t gid)
{
    struct arena *scratch = arena_create();
    struct group entry, *found = NULL;
    int status = ERANGE;
    for (size_t size = ENTRY_BYTES; status == ERANGE && size <= ENTRY_BYTES_MAX; size *= 4)
        status = getgrgid_r(gid, &entry, arena_alloc(scratch, size), size, &found);
    char *name = found ? arena_strdup(arena, found->gr_name) : NULL;
    arena_destroy(scratch);
    return name;
}

struct words accounts_groups_of(struct arena *arena, const char *name)
{
    const struct passwd *user = find_user(arena, name, 0);
    struct words groups = {0};
    gid_t ids[GROUPS_MAX];
    int count = user ? GROUPS_MAX : 0;
    if (user && getgrouplist(name, user->pw_gid, ids, &count) < 0)
        count = GROUPS_MAX;
    for (int i = 0; i < count; i++) {
        char *group = group_name(arena, ids[i]);
        if (group && text_is_plain(group))
            words_add(arena, &groups, group);
    }
    words_sort(&groups);
    return groups;
}
