/* Follows the site: reads all of it once, and from then on only what may have changed. */
#pragma once

#include "client/client.h"
#include "view/events.h"

/* How long to wait between two looks. */
#define FOLLOWER_PAUSE_MS 500

struct follower;

/* It lives as long as the arena's contents. */
struct follower *follower_create(struct arena *arena);

/* Whether anything may have happened since the last reading that was taken. */
bool follower_has_news(const struct follower *follower, const Reply *status, int64_t now);

/* One reading, in the arena. Only follower_take moves on, so the caller may drop it. */
struct site_list follower_read(struct follower *follower, const struct client *client,
                               struct arena *arena, const Reply *status, int64_t now);

/* Takes the reading that was just made, which must have worked. Returns its events, as
 * event_tracker_update does. */
struct site_event *follower_take(struct follower *follower, struct arena *arena,
                                 const Reply *status, const struct site_list *list, int64_t now,
                                 size_t *count);
