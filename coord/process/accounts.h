/* Users and groups. A directory service may be behind these, so keep them off the loop. */
#pragma once

#include <sys/types.h>

#include "base/text.h"

/* The number, as text, if it has no name. */
char *accounts_user_name(struct arena *arena, uid_t uid);

/* -1 if there is no such user. */
int64_t accounts_user_id(struct arena *arena, const char *name);

bool accounts_has_user(struct arena *arena, const char *name);
bool accounts_has_group(struct arena *arena, const char *name);

/* Adds the users who are in the group, as their primary one too. False if there is no such group.
 */
bool accounts_add_members(struct arena *arena, const char *group, struct words *users);

/* Whether the user is in the list of names and @groups. */
bool accounts_is_listed(struct arena *arena, uid_t uid, struct words list);

/* Those of the groups that the user of that name is in. */
struct words accounts_groups_among(struct arena *arena, const char *name, struct words groups);

/* All the groups that the user of that name is in, sorted. */
struct words accounts_groups_of(struct arena *arena, const char *name);
