/* Access lists that a scheduler cannot take as they are, such as groups in PBS.
 *
 * The driver gives the scheduler a translation, as a rule with the groups replaced by their
 * members. It remembers what that stands for, and reports the original while the scheduler shows
 * the translation. */
#pragma once

#include "proto/pb.h"

/* A table of them, by the native's name. It starts as NULL. */
struct translation;

/* Adds the users of an access list, with each group replaced by its members. Keep it off the loop.
 * Returns NULL, or a sentence on the user or group that is unknown. */
char *translation_expand_groups(struct arena *arena, const Access *access, struct words *users);

/* Copies both lists. With `translated` NULL, it forgets the native's translation. */
void translation_remember(struct translation **table, const char *key, const Access *translated,
                          const Access *meant);

/* Puts the original lists into a poll's inventory. Each translation expires after some polls. The
 * core then sets the access again, and so the scheduler's list follows the members of the groups.
 */
void translation_apply(struct arena *arena, struct translation **table, Inventory *inventory);

/* The list that the scheduler was given for `meant`, even if it has expired; NULL if there is none.
 * It is borrowed until the caller returns to the loop. */
const Access *translation_find(struct arena *arena, struct translation *const *table,
                               const char *key, const Access *meant);
