/* Small files that people write, and that resv writes for them. These calls block. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

/* Appends all the bytes of a file or pipe, or for a NULL path of standard input. */
bool files_read_bytes(const char *path, size_t limit, struct text *bytes, struct error *error);

/* The bytes as text with Unix line ends, in their arena. A byte-order mark names the encoding, as
 * in the UTF-16 that Windows saves; without one it is UTF-8. NULL if they are not text. */
char *files_decode_text(struct text bytes);

/* Reads and decodes a file. NULL on failure. */
char *files_read_text(struct arena *arena, const char *path, size_t limit, struct error *error);

/* Replaces the file in one step, and syncs it. A file that exists keeps its owner. */
bool files_write(const char *path, const char *text, mode_t mode, struct error *error);

/* `path`, or if it is relative, where it leads from the folder of `origin`. */
char *files_beside(struct arena *arena, const char *origin, const char *path);

/* From the working folder. */
char *files_absolute(struct arena *arena, const char *path);

bool files_make_folders(const char *path, struct error *error);

/* These set errno. */
bool files_sync_parent(const char *path);
bool files_give_to_folder_owner(const char *path);

/* A name for the Unix socket at `path` that fits a socket address, however long the path is.
 * It may rest on a descriptor that is closed with the arena. */
char *files_socket_name(struct arena *arena, const char *path);
