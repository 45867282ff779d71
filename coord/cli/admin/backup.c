/* backup, restore and check. They work on the store's files, so the files' permissions decide who
 * may run them. */
#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/id.h"
#include "base/invariant.h"
#include "cli/admin/restore_preview.h"
#include "cli/verbs.h"
#include "storage/store.h"

/* A store is checked by loading it into a core, as resvd would. */
struct inspection {
    struct cli *cli;
    const char *partition; /* that it belongs to */
    struct core *core;
    Bytes identity;
    size_t items;
};

static bool load_item(void *context, const char *key, Bytes value, struct error *error)
{
    struct inspection *inspection = context;
    struct arena *arena = inspection->cli->arena;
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
        inspection->partition = identity->partition;
        inspection->identity = pb_copy_bytes(arena, value);
    }
    inspection->items++;
    return core_load(inspection->core, key, value, error);
}

static struct inspection inspect(struct cli *cli, const char *file, bool live)
{
    struct inspection inspection = {.cli = cli, .partition = ""};
    struct error error;
    bool good = store_inspect(file, live, load_item, &inspection, &error);
    core_destroy(inspection.core);
    if (!good)
        cli_fail(cli, EXIT_REFUSED, "bad_store", "%s: %s", file, error.text);
    return inspection;
}

static void report(struct cli *cli, const char *file, const struct inspection *inspection,
                   const char *sentence)
{
    if (!cli->json) {
        cli_print(cli, "%s\n", sentence);
        return;
    }
    json_object *json = json_object_new_object();
    json_put_text(json, "file", file);
    json_put_text(json, "peer", inspection->partition);
    json_put_number(json, "items", inspection->items);
    cli_print_json(cli, json);
}

/* A folder stands for the store file in it. */
static const char *named_file(struct cli *cli)
{
    struct stat info;
    const char *path = cli->arguments.items[0];
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode) ? store_file(cli->arena, path) : path;
}

void verb_check(struct cli *cli)
{
    const char *folder = cli->arguments.count ? NULL : cli_config(cli)->data;
    const char *file = folder ? store_file(cli->arena, folder) : named_file(cli);
    struct inspection inspection =
        inspect(cli, file, store_is_in_use(files_beside(cli->arena, file, ".")));
    report(cli, file, &inspection,
           arena_printf(cli->arena, "%s is sound: %zu items of peer %s", file, inspection.items,
                        inspection.partition));
}

void verb_backup(struct cli *cli)
{
    const char *folder = cli_config(cli)->data, *copy = named_file(cli);
    struct error error;
    if (access(copy, F_OK) == 0)
        cli_fail(cli, EXIT_REFUSED, "exists",
                 "%s exists, and a backup replaces nothing; give a new name", copy);
    bool live = store_is_in_use(folder);
    if (!store_inspect(store_file(cli->arena, folder), live, NULL, NULL, &error))
        cli_fail(cli, EXIT_REFUSED, "bad_store", "cannot back up %s: %s",
                 store_file(cli->arena, folder), error.text);
    if (!store_copy(store_file(cli->arena, folder), live, copy, &error))
        cli_fail(cli, EXIT_REFUSED, "cannot_write", "%s", error.text);
    struct inspection inspection = inspect(cli, copy, false);
    report(cli, copy, &inspection,
           arena_printf(cli->arena, "Wrote and checked %s: %zu items of peer %s", copy,
                        inspection.items, inspection.partition));
}

/* resvd runs as the owner of the first of its files that is not root's, or else as root. */
static struct stat find_daemon_owner(struct cli *cli)
{
    const struct config *config = cli_config(cli);
    const char *const paths[] = {config->data, config->key_file,
                                 files_beside(cli->arena, config->data, ".")};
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

static void prepare_folder(struct cli *cli)
{
    const char *folder = cli_config(cli)->data, *parent = dirname(arena_strdup(cli->arena, folder));
    struct stat owner = find_daemon_owner(cli), info;
    /* An empty parent that only root can enter was made for resvd, so its user gets that too. */
    bool is_shut = lstat(parent, &info) == 0 && !(info.st_mode & S_IXOTH) && is_empty(parent);
    if ((is_shut && !make_folder(cli->arena, parent, 0755, &owner)) ||
        !make_folder(cli->arena, folder, 0700, &owner))
        cli_fail(cli, EXIT_REFUSED, "cannot_write",
                 "cannot make %s: %s. Run this as root, or as the user of resvd", folder,
                 strerror(errno));
}

void verb_restore(struct cli *cli)
{
    if (cli_has(cli, FLAG_LOST) == (cli->arguments.count == 1))
        cli_bad_input(cli, "give the backup's file or, if there is none, --lost");
    const struct config *config = cli_config(cli);
    const char *backup = cli->arguments.count ? named_file(cli) : NULL,
               *file = store_file(cli->arena, config->data);
    struct inspection inspection = backup
                                       ? inspect(cli, backup, false)
                                       : (struct inspection){.partition = config->core.partition};
    struct error error;
    if (inspection.items && !text_equal(inspection.partition, config->core.partition))
        cli_fail(cli, EXIT_REFUSED, "bad_store", "%s is a backup of %s, and this peer is %s",
                 backup, inspection.partition, config->core.partition);
    if (cli_has(cli, FLAG_DRY_RUN)) {
        restore_preview(cli, backup);
        return;
    }
    prepare_folder(cli);
    const char *aside = NULL;
    for (int number = 1; access(file, F_OK) == 0 && (!aside || access(aside, F_OK) == 0); number++)
        aside = arena_printf(cli->arena, "%s.replaced-%d", file, number);
    if (!store_replace(config->data, backup,
                       core_mark_restored(cli->arena, config->core.partition, inspection.identity),
                       aside, &error))
        cli_fail(cli, EXIT_REFUSED, "cannot_write", "cannot replace the store in %s: %s",
                 config->data, error.text);
    report(cli, file, &inspection,
           arena_printf(cli->arena,
                        "%s has a new store%s%s.\nStart resvd, and wait until 'resv status' no "
                        "longer says that it is recovering.",
                        config->core.partition, aside ? "; the old one is kept as " : "",
                        aside ? aside : ""));
}
