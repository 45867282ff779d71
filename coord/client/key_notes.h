/* Only the peer that was asked knows a create's retry key, so another would book the request again.
 * A login node therefore notes in the user's home which peer each key went to. */
#pragma once

#include "base/text.h"

/* The path of the note for that key. NULL if the user has no folder to keep it in. */
char *key_note_path(struct arena *arena, const char *key);

/* The peer's name, or NULL if there is no note. */
char *key_note_read(struct arena *arena, const char *path);

/* False if there is a note already, or it cannot be written. It also removes old notes. */
bool key_note_write(struct arena *arena, const char *path, const char *peer);
