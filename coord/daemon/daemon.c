#include "daemon/daemon.h"

#include <malloc.h>
#include <openssl/crypto.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/invariant.h"
#include "base/version.h"
#include "daemon/logins.h"
#include "daemon/readiness.h"
#include "daemon/shell.h"
#include "process/blocking.h"
#include "web/web.h"

#define CLUSTER_WATCH_MS 500
#define AWAIT_FILE_MS 250
#define OPEN_FILES 65536
#define HEAPS_MAX 2

static bool is_retired(const struct config *config)
{
    return cluster_find(&config->cluster, config->core.partition)->retired;
}

/* The monotonic clock starts again at each boot, so a stored reading of it holds only within one.
 */
static uint64_t boot_id(void)
{
    char id[64] = "";
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    bool has_id = file && fgets(id, sizeof id, file);
    if (file)
        fclose(file);
    return has_id ? hash_text(0, id) : 0;
}

/* The file may be on a file system that is not mounted yet. The rest of the boot need not wait. */
static void await_file(const char *file)
{
    for (bool is_first = true; access(file, R_OK) != 0 && errno != EACCES; is_first = false) {
        if (is_first) {
            log_line(LOG_LEVEL_ERROR,
                     "cannot read the scheduler's configuration %s: %s; waiting for it. If the "
                     "path is wrong, fix \"scheduler\" and restart",
                     file, strerror(errno));
            readiness_announce("waiting for the scheduler's configuration file");
        }
        uv_sleep(AWAIT_FILE_MS);
    }
}

struct config *daemon_read_config(const char *file, bool may_wait, struct key_pair *keys,
                                  struct error *error)
{
    struct config *config = config_read(file, error);
    bool good =
        config && config_read_cluster(config, error) && key_read(config->key_file, keys, error);
    if (good &&
        !text_equal(cluster_find(&config->cluster, config->core.partition)->key, keys->public))
        good =
            error_set(error, "%s is not the key that %s lists for %s; copy the matching files here",
                      config->key_file, config->cluster_file, config->core.partition);
    if (good && config->scheduler.conf[0] && may_wait)
        await_file(config->scheduler.conf);
    if (good && config->scheduler.conf[0] && access(config->scheduler.conf, R_OK) != 0)
        good = error_set(error, "cannot read the scheduler's configuration %s: %s",
                         config->scheduler.conf, strerror(errno));
    if (!good) {
        config_destroy(config);
        return NULL;
    }
    config->core.boot = boot_id();
    config->core.gateway = scheduler_gateway(config->arena, &config->scheduler);
    return config;
}

static bool check_reloadable(const struct config *old, const struct config *config,
                             struct error *error)
{
    if (!text_equal(old->core.partition, config->core.partition) ||
        !text_equal(old->data, config->data) || !text_equal(old->http, config->http) ||
        !text_equal(old->socket, config->socket) ||
        !text_equal(old->scheduler.type, config->scheduler.type) ||
        !text_equal(old->cluster_file, config->cluster_file))
        return error_set(error, "partition, cluster, data, socket, http and the scheduler's type "
                                "change only with a restart");
    /* An old copy of the cluster file must not bring back a peer that others count as gone. */
    for (size_t i = 0; i < old->cluster.count; i++) {
        const struct cluster_peer *was = &old->cluster.peers[i],
                                  *is = cluster_find(&config->cluster, was->name);
        if (!is || (was->retired && !is->retired))
            return error_set(error,
                             "%s in %s: a peer is retired with 'resv peer retire', stays in the "
                             "file, and never returns",
                             was->name, config->cluster_file);
    }
    return true;
}

static void check_auth(struct shell *shell)
{
    shell->config_error.text[0] = '\0';
    auth_check(&shell->config->auth, &shell->token_key_digest, &shell->config_error);
}

static bool reload(struct shell *shell, struct error *error)
{
    struct key_pair keys;
    struct config *config = daemon_read_config(shell->config->file, false, &keys, error);
    if (!config || !check_reloadable(shell->config, config, error)) {
        log_line(LOG_LEVEL_ERROR, "keeping the old configuration: %s", error->text);
        error_set(&shell->config_error, "it has kept its old configuration: %s", error->text);
        config_destroy(config);
        return false;
    }
    if (is_retired(config)) {
        log_line(LOG_LEVEL_INFO, "%s is retired; stopping", config->core.partition);
        config_destroy(config);
        uv_stop(shell->loop);
        return true;
    }
    struct net_config net = {config->core.partition, config->listen, keys, &config->cluster};
    bool listening = net_configure(shell->net, &net, error);
    clients_set_operators(shell->clients, config->operators);
    logins_configure(shell->logins, config, &keys);
    if (shell->web)
        web_configure(shell->web, config);
    shell->driver->configure(shell->driver, &config->scheduler);
    providers_forget_credentials(shell->providers);
    config_destroy(shell->config);
    shell->config = config;
    check_auth(shell);
    shell_step(shell, (struct event){EVENT_CONFIGURED, .config = &config->core});
    log_line(listening ? LOG_LEVEL_INFO : LOG_LEVEL_ERROR, "%s",
             listening ? "reloaded the configuration" : error->text);
    return listening;
}

static void on_signal(uv_signal_t *handle, int signal)
{
    struct error error;
    if (signal == SIGHUP)
        reload(handle->data, &error);
    else
        uv_stop(handle->loop);
}

static void on_cluster_changed(uv_fs_poll_t *watch, int status, const uv_stat_t *before,
                               const uv_stat_t *after)
{
    (void)before;
    (void)after;
    struct error error;
    if (status == 0)
        reload(CONTAINER_OF(watch, struct shell, cluster_watch), &error);
}

static bool load_item(void *core, const char *key, Bytes value, struct error *error)
{
    return core_load(core, key, value, error);
}

static bool open_store(struct shell *shell, struct error *error)
{
    uint64_t seed;
    INVARIANT(uv_random(NULL, NULL, &seed, sizeof seed, 0, NULL) == 0);
    shell->core = core_create(&shell->config->core, seed);
    if ((shell->store = store_open(shell->config->data, error)) &&
        store_each(shell->store, load_item, shell->core, error))
        return true;
    if (text_starts(error->text, "it is damaged"))
        error_set(error, "%s. It was left as it is; see 'resv restore --help'", error->text);
    return error_prefix(error, "cannot open the store in %s: ", shell->config->data);
}

static void watch_for_changes(struct shell *shell)
{
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        uv_signal_init(shell->loop, &shell->signals[i]);
        shell->signals[i].data = shell;
        uv_signal_start(&shell->signals[i], on_signal, signals[i]);
    }
    uv_fs_poll_init(shell->loop, &shell->cluster_watch);
    uv_fs_poll_start(&shell->cluster_watch, on_cluster_changed, shell->config->cluster_file,
                     CLUSTER_WATCH_MS);
}

static void prepare_process(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < OPEN_FILES) {
        files.rlim_cur = MIN(files.rlim_max, OPEN_FILES);
        setrlimit(RLIMIT_NOFILE, &files);
    }
    /* Each thread would otherwise reserve a heap of its own, and keep what it has freed. */
    mallopt(M_ARENA_MAX, HEAPS_MAX);

    /* Arenas' large blocks would have the small free ones merged again and again, at a cost that
     * grows with the heap. */
    mallopt(M_MXFAST, 0);
    /* A hook that closes its input, or a limit on file size, must give an error and not kill the
     * daemon. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* The web server's threads may still use OpenSSL while the process exits. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
}

bool daemon_run(struct config *config, const struct key_pair *keys, struct error *error)
{
    /* Its parts live as long as the process, and stay reachable from here. */
    static struct shell shell;
    shell = (struct shell){.loop = uv_default_loop(), .config = config, .reload = reload};
    struct net_config net = {config->core.partition, config->listen, *keys, &config->cluster};
    if (is_retired(config))
        return error_set(error, "%s is retired in %s and cannot return; add it under a new name",
                         config->core.partition, config->cluster_file);
    prepare_process();
    if (!open_store(&shell, error) ||
        !(shell.net = net_create(shell.loop, &net, shell_on_message, &shell, error)))
        return false;
    blocking_start();

    if (config->http[0] && !(shell.web = web_create(config, error)))
        return false;
    watch_for_changes(&shell);
    if (!(shell.clients =
              clients_create(shell.loop, config->socket, shell_on_request, &shell, error)))
        return false;
    clients_set_operators(shell.clients, config->operators);
    if (!(shell.logins = logins_create(shell.loop, shell.clients, config, keys, error)))
        return false;
    shell.writer = writer_create(shell.loop, shell.store, shell_on_written, &shell);
    shell.driver = driver_create(shell.loop, &config->scheduler);
    shell.hooks = hooks_create(shell.loop);
    struct http *http = http_create(shell.loop);
    shell.probes = probes_create(shell.loop, http);
    shell.actions = actions_create(shell.loop);
    shell.providers = providers_create(shell.loop, http);
    shell.hosts_file = hosts_file_create(shell.loop);
    check_auth(&shell);
    shell_start(&shell);
    log_line(LOG_LEVEL_INFO, "resvd %s is ready as %s, on %s%s", RESV_VERSION,
             config->core.partition, config->scheduler.type,
             config->core.policy->observes ? ", and only observes" : "");
    readiness_announce("");
    uv_run(shell.loop, UV_RUN_DEFAULT);

    unlink(shell.config->socket);
    hooks_stop(shell.hooks);
    probes_stop(shell.probes);
    if (shell.driver->stop)
        shell.driver->stop(shell.driver);
    writer_stop(shell.writer);
    store_close(shell.store);
    log_line(LOG_LEVEL_INFO, "stopped");
    return true;
}
