/* The driver's settings, and one poll of PBS. */
#include "sched/pbs/pbs.h"

#include <stdlib.h>

#include "base/files.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "sched/pbs/query.h"

struct poll {
    driver_polled_fn *done;
    void *context;
    const Inventory *adopted;
    char *conf, *dedicated_time;
};

struct command pbs_command(struct arena *arena, const struct pbs *pbs, const char *program,
                           const char *arguments)
{
    struct command command =
        commands_build(arena, pbs->commands.config, program, PBS_CONF_OVERRIDES);
    /* Times go in and come out in the zone of the client. */
    words_add(arena, &command.settings, "TZ=UTC");
    words_add_copies(arena, &command.argv, text_split(arena, arguments, " "));
    return command;
}

static void release_server(void *pointer)
{
    struct pbs_server *server = pointer;
    if (server && --server->users == 0)
        arena_destroy(server->arena);
}

const struct pbs_server *pbs_borrow_server(struct arena *arena, struct pbs *pbs)
{
    INVARIANT(pbs->server != NULL);
    pbs->server->users++;
    arena_defer(arena, release_server, pbs->server);
    return pbs->server;
}

static bool describe(struct pbs_query *query)
{
    const struct poll *poll = query->context;
    struct arena *arena = query->arena;
    struct error error;
    pbs_describe(arena, &query->listing, poll->adopted, query->inventory);
    /* Usually only root can read the file. PBS still denies a reservation that overlaps its
     * periods. */
    const char *file = poll->dedicated_time[0]
                           ? poll->dedicated_time
                           : arena_printf(arena, "%s/sched_priv/dedicated_time",
                                          pbs_setting(arena, poll->conf, "PBS_HOME"));
    const char *text = files_read_text(arena, file, CONFIG_BYTES_MAX, &error);
    pbs_read_dedicated_time(arena, text_or_empty(text), query->inventory);
    return text || !poll->dedicated_time[0] || error_set(&query->error, "%s", error.text);
}

static void finish(struct pbs_query *query)
{
    const struct poll *poll = query->context;
    struct pbs *pbs = query->pbs;
    bool good = !query->error.text[0];
    pbs->changes++;
    release_server(good ? pbs->server : query->new_server);
    if (good) {
        pbs->server = query->new_server;
        query->inventory->has_accounting = pbs->server->keeps_history;
        translation_apply(query->arena, &pbs->commands.translations, query->inventory);
    }
    poll->done(poll->context, good ? query->inventory : NULL, query->error.text);
    arena_destroy(query->arena);
}

static void on_due(uv_timer_t *timer)
{
    pbs_query_start(timer->data);
}

static void start_poll(struct driver *driver, Bytes adopted, enum poll_scope scope,
                       driver_polled_fn *done, void *context)
{
    (void)scope;
    struct pbs *pbs = (struct pbs *)driver;
    struct pbs_query *query = pbs_query_create(pbs, PBS_EVERYTHING);
    struct arena *arena = query->arena;
    const struct pbs_keys *keys = pbs->commands.config->own_keys;
    struct poll *poll = ARENA_NEW(arena, struct poll);
    *poll = (struct poll){done, context, PB_UNPACK(arena, inventory, adopted),
                          arena_strdup(arena, pbs->commands.config->conf),
                          arena_strdup(arena, keys->dedicated_time)};
    query->context = poll;
    query->use = describe;
    query->done = finish;
    pbs->poll_timer.data = query;
    uv_timer_start(
        &pbs->poll_timer, on_due,
        (uint64_t)pbs_ports_poll_wait_ms(&pbs->ports, (int64_t)uv_now(pbs->commands.loop)), 0);
}

/* pbs.conf is read once here, and not for each command. */
static void configure(struct driver *driver, const struct scheduler_config *config)
{
    struct pbs *pbs = (struct pbs *)driver;
    arena_reset(pbs->settings);
    struct scheduler_config *own = arena_memdup(pbs->settings, config, sizeof *config);
    own->bin = pbs_conf_bin(pbs->settings, config->conf, config->bin);
    pbs->commands.config = own;
    pbs->ports.are_scarce = pbs_conf_uses_up_ports(pbs->settings, config->conf);
}

struct driver *pbs_create(uv_loop_t *loop)
{
    struct pbs *pbs = must_alloc(sizeof *pbs);
    commands_init(&pbs->commands, loop);
    pbs->settings = arena_create();
    uv_timer_init(loop, &pbs->poll_timer);
    uv_timer_init(loop, &pbs->turn_timer);
    pbs->commands.driver.configure = configure;
    pbs->commands.driver.poll = start_poll;
    pbs->commands.driver.native_op = pbs_native_op;
    pbs->commands.driver.node_op = pbs_node_op;
    pbs->commands.driver.admit = pbs_admit;
    pbs->commands.driver.job_history = pbs_job_history;
    return &pbs->commands.driver;
}
