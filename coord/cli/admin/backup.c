/* backup, restore and check. They work on the store's files, so the files' permissions decide who
 * may run them. */
#include <sys/stat.h>
#include <unistd.h>

#include "backup/backup.h"
#include "base/files.h"
#include "cli/admin/restore_preview.h"
#include "cli/verbs.h"
#include "storage/store.h"

static struct store_summary inspect(struct cli *cli, const char *file, enum store_use use)
{
    struct store_summary summary;
    struct error error;
    if (!backup_inspect(cli->arena, file, use, &summary, &error))
        cli_fail(cli, EXIT_REFUSED, "bad_store", "%s: %s", file, error.text);
    return summary;
}

static void report(struct cli *cli, const char *file, const struct store_summary *summary,
                   const char *sentence)
{
    if (!cli->json) {
        cli_print(cli, "%s\n", sentence);
        return;
    }
    json_object *json = json_object_new_object();
    json_put_text(json, "file", file);
    json_put_text(json, "peer", summary->partition);
    json_put_number(json, "items", summary->items);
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
    const char *folder = cli->arguments.count ? NULL : cli_peer_config(cli)->data;
    const char *file = folder ? store_file(cli->arena, folder) : named_file(cli);
    struct store_summary summary =
        inspect(cli, file,
                store_is_in_use(files_beside(cli->arena, file, ".")) ? STORE_LIVE : STORE_STOPPED);
    report(cli, file, &summary,
           arena_printf(cli->arena, "%s is sound: %zu items of peer %s", file, summary.items,
                        summary.partition));
}

void verb_backup(struct cli *cli)
{
    const char *folder = cli_peer_config(cli)->data, *copy = named_file(cli);
    struct error error;
    if (access(copy, F_OK) == 0)
        cli_fail(cli, EXIT_REFUSED, "exists",
                 "%s exists, and a backup replaces nothing; give a new name", copy);
    bool live = store_is_in_use(folder);
    if (!store_inspect(store_file(cli->arena, folder), live ? STORE_LIVE : STORE_STOPPED, NULL,
                       NULL, &error))
        cli_fail(cli, EXIT_REFUSED, "bad_store", "cannot back up %s: %s",
                 store_file(cli->arena, folder), error.text);
    if (!store_copy(store_file(cli->arena, folder), live, copy, &error))
        cli_fail(cli, EXIT_REFUSED, "cannot_write", "%s", error.text);
    struct store_summary summary = inspect(cli, copy, STORE_STOPPED);
    report(cli, copy, &summary,
           arena_printf(cli->arena, "Wrote and checked %s: %zu items of peer %s", copy,
                        summary.items, summary.partition));
}

void verb_restore(struct cli *cli)
{
    if (cli_has(cli, FLAG_LOST) == (cli->arguments.count == 1))
        cli_bad_input(cli, "give the backup's file or, if there is none, --lost");
    const struct config *config = cli_peer_config(cli);
    const char *backup = cli->arguments.count ? named_file(cli) : NULL,
               *file = store_file(cli->arena, config->data);
    struct store_summary summary =
        backup ? inspect(cli, backup, STORE_BACKUP)
               : (struct store_summary){.partition = config->core.partition};
    struct error error;
    if (summary.items && !text_equal(summary.partition, config->core.partition))
        cli_fail(cli, EXIT_REFUSED, "bad_store", "%s is a backup of %s, and this peer is %s",
                 backup, summary.partition, config->core.partition);
    if (cli_has(cli, FLAG_DRY_RUN)) {
        restore_preview(cli, backup);
        return;
    }
    const char *aside;
    if (!backup_restore(cli->arena, config, backup, summary.identity, &aside, &error))
        cli_fail(cli, EXIT_REFUSED, "cannot_write", "%s", error.text);
    report(cli, file, &summary,
           arena_printf(cli->arena,
                        "%s has a new store%s%s.\nStart resvd, and wait until 'resv status' no "
                        "longer says that it is recovering.",
                        config->core.partition, aside ? "; the old one is kept as " : "",
                        aside ? aside : ""));
}
