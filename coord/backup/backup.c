#include "backup/backup.h"

#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/id.h"
#include "base/invariant.h"
#include "storage/store.h"

struct inspection {
    struct arena *arena;
    struct core *core;
    struct store_summary *summary;
};

static bool load_item(void *context, const char *key, Bytes value, struct error *error)
{
    struct inspection *inspection = context;
    struct arena *arena = inspection->arena;
    if (!inspection->core) {
        const Identity *identity =
            text_equal(key, CORE_IDENTITY_KEY) ? PB_UNPACK(arena, identity, value) : NULL;
        if (!identity || !id_is_peer_name(identity->partition))
            return error_set(error, "it is damaged: it has no identity");
        struct member self = {identity->partition, false};
        struct core_config config = {.partition = self.name,
                                     .members = &self,
                                     .member_count = 1,
                                     .gateway = PB_NEW(arena, gateway)};
        inspection->core = core_create(&config, 0);
        inspection->summary->partition = identity->partition;
        inspection->summary->identity = pb_copy_bytes(arena, value);
    }
    inspection->summary->items++;
    return core_load(inspection->core, key, value, error);
}

bool backup_inspect(struct arena *arena, const char *file, enum store_use use,
                    struct store_summary *summary, struct error *error)
{
    struct inspection inspection = {arena, NULL, summary};
    *summary = (struct store_summary){.partition = ""};
    bool good = store_inspect(file, use, load_item, &inspection, error);
    core_destroy(inspection.core);
    return good;
}

/* resvd runs as the owner of the first of its files that is not root's, or else as root. */
static struct stat find_daemon_owner(struct arena *arena, const struct config *config)
{
    const char *const paths[] = {config->data, config->key_file,
                                 files_beside(arena, config->data, ".")};
    struct stat info;
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (stat(paths[i], &info) == 0 && info.st_uid != 0)
            return info;
    return (struct stat){0};
}

/* Makes the folder and any missing parents. When run as root, it gives them to resvd's user. */
static bool make_folder(struct arena *arena, const char *path, mode_t mode,
                        const struct stat *owner)
{
    const char *parent = dirname(arena_strdup(arena, path));
    struct stat info;
    if (access(parent, F_OK) != 0 && errno == ENOENT && !make_folder(arena, parent, 0755, owner))
        return false;
    if (mkdir(path, mode) == 0)
        files_sync_parent(path);
    else if (errno != EEXIST)
        return false;
    return geteuid() != 0 || !owner->st_uid ||
           (lstat(path, &info) == 0 &&
            (info.st_uid != 0 || lchown(path, owner->st_uid, owner->st_gid) == 0));
}

static bool is_empty(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return false;
    size_t count = 0;
    while (count <= 2 && readdir(listing))
        count++;
    closedir(listing);
    return count <= 2; /* "." and ".." */
}

static bool prepare_folder(struct arena *arena, const struct config *config)
{
    const char *parent = dirname(arena_strdup(arena, config->data));
    struct stat owner = find_daemon_owner(arena, config), info;
    /* An empty parent that only root can enter was made for resvd, so its user gets that too. */
    bool is_shut = lstat(parent, &info) == 0 && !(info.st_mode & S_IXOTH) && is_empty(parent);
    return (!is_shut || make_folder(arena, parent, 0755, &owner)) &&
           make_folder(arena, config->data, 0700, &owner);
}

/* NULL if there is no such file. */
static const char *name_aside(struct arena *arena, const char *file)
{
    const char *aside = NULL;
    for (int number = 1; access(file, F_OK) == 0 && (!aside || access(aside, F_OK) == 0); number++)
        aside = arena_printf(arena, "%s.replaced-%d", file, number);
    return aside;
}

bool backup_restore(struct arena *arena, const struct config *config, const char *backup,
                    Bytes identity, const char **aside, struct error *error)
{
    if (!prepare_folder(arena, config))
        return error_set(error, "cannot make %s: %s. Run this as root, or as the user of resvd",
                         config->data, strerror(errno));
    *aside = name_aside(arena, store_file(arena, config->data));
    return store_replace(config->data, backup,
                         core_mark_restored(arena, config->core.partition, identity), *aside,
                         error) ||
           error_prefix(error, "cannot replace the store in %s: ", config->data);
}
