/* deploy: puts one peer's files where the service looks for them. */
#include <errno.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/limits.h"
#include "cli/verbs.h"

#define SERVICE_USER "resv"

static void require(struct cli *cli, bool good, const char *path, const char *why)
{
    if (!good)
        cli_fail(cli, EXIT_REFUSED, "cannot_write", "%s: %s. Run it as root", path,
                 why ? why : strerror(errno));
}

static char *put(struct cli *cli, const char *path, const char *text, mode_t mode)
{
    struct error error;
    char *file = arena_printf(cli->arena, "%s%s", text_or_empty(cli_value(cli, FLAG_ROOT)), path);
    require(cli,
            files_make_folders(files_beside(cli->arena, file, "."), &error) &&
                files_write(file, text, mode, &error),
            file, error.text);
    return file;
}

static char *read_source(struct cli *cli, const char *file)
{
    struct error error;
    char *text = files_read_text(cli->arena, file, CONFIG_BYTES_MAX, &error);
    if (!text)
        cli_bad_input(cli, "%s", error.text);
    return text;
}

void verb_deploy(struct cli *cli)
{
    struct arena *arena = cli->arena;
    struct error error;
    const char *root =
                   cli_has(cli, FLAG_ROOT) ? files_absolute(arena, cli_value(cli, FLAG_ROOT)) : "",
               *user = cli_has(cli, FLAG_RUN_AS) ? cli_value(cli, FLAG_RUN_AS) : SERVICE_USER;
    const struct config *config = cli->config =
        config_read(arena_printf(arena, "%s/resvd.json", cli->arguments.items[0]), &error);
    const struct passwd *account = getpwnam(user);
    if (!config)
        cli_bad_input(cli, "%s; name a peer's folder from 'resv init', as in site/alpha",
                      error.text);
    if (!account)
        cli_bad_input(
            cli,
            "there is no user %s; add it with 'useradd --system %s', or name another with --run-as",
            user, user);
    if (access(arena_printf(arena, "%s" CONFIG_DEFAULT_FILE, root), F_OK) == 0)
        cli_fail(cli, EXIT_REFUSED, "exists",
                 "%s" CONFIG_DEFAULT_FILE
                 " exists, and nothing was changed; edit it, or move it away",
                 root);
    if (access(config->data, F_OK) == 0)
        cli_fail(cli, EXIT_REFUSED, "exists",
                 "this peer has run, and must not start again with an empty store. Move %s away, "
                 "deploy, and then move it to /var/lib/resv/data",
                 config->data);
    uid_t uid = account->pw_uid;
    gid_t gid = account->pw_gid;
    const char *key = read_source(cli, config->key_file),
               *cluster = read_source(cli, config->cluster_file);
    json_object *settings = document_read(arena, config->file, &error).json;
    json_put_text(settings, "cluster", "cluster.json");
    json_put_text(settings, "key", "secret.key");
    json_put_text(settings, "data", arena_printf(arena, "%s/var/lib/resv/data", root));
    json_put_text(settings, "socket", arena_printf(arena, "%s/run/resv/resvd.sock", root));
    put(cli, "/etc/resv/cluster.json", cluster, 0644);
    const char *key_file = put(cli, "/etc/resv/secret.key", key, 0600);
    require(cli, chown(key_file, uid, gid) == 0, key_file, NULL);
    for (size_t i = 0; i < 2; i++) {
        const char *folder = arena_printf(arena, "%s%s", root, i ? "/run/resv" : "/var/lib/resv");
        require(cli, files_make_folders(folder, &error), folder, error.text);
        require(cli, chown(folder, uid, gid) == 0, folder, NULL);
    }
    if (!text_equal(user, SERVICE_USER))
        put(cli, "/etc/systemd/system/resvd.service.d/user.conf",
            arena_printf(arena, "[Service]\nUser=%s\n", user), 0644);
    const char *file =
        put(cli, CONFIG_DEFAULT_FILE, json_finish(arena, json_object_get(settings), true), 0644);
    cli_print_document(
        cli, "note",
        arena_printf(arena, "Wrote %s for %s. Start it with: systemctl enable --now resvd\n", file,
                     config->core.partition));
}
