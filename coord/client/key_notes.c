#include "client/key_notes.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "base/hash.h"
#include "base/limits.h"
#include "base/quantity.h"

#define KEPT_SECONDS (90 * DAY)

char *key_note_path(struct arena *arena, const char *key)
{
    const char *home = text_or_empty(getenv("HOME"));
    char *folder = arena_printf(arena, "%s/.local/state/resv/keys", home);
    struct error error;
    if (home[0] != '/' || !files_make_folders(folder, &error))
        return NULL;
    return arena_printf(arena, "%s/%016" PRIx64, folder, hash_text(0, key));
}

char *key_note_read(struct arena *arena, const char *path)
{
    char peer[PEER_NAME_MAX];
    ssize_t length = readlink(path, peer, sizeof peer);
    return length > 0 ? arena_strndup(arena, peer, (size_t)length) : NULL;
}

static void remove_old(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    struct stat info;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fstatat(dirfd(folder), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISLNK(info.st_mode) && info.st_mtime < time(NULL) - KEPT_SECONDS)
            unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}

/* A symbolic link is made whole or not at all, also on NFS. */
bool key_note_write(struct arena *arena, const char *path, const char *peer)
{
    remove_old(files_beside(arena, path, "."));
    return symlink(peer, path) == 0;
}
