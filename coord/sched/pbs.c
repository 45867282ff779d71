/* One look at PBS. */
#include "sched/pbs.h"

#include <stdlib.h>

#include "base/files.h"
#include "base/invariant.h"
#include "base/limits.h"

struct look {
    struct reading reading;
    struct pbs *pbs;
    driver_polled_fn *done;
    void *context;
    const Inventory *adopted;
    char *conf, *dedicated_time;
    struct pbs_server *server;
    Inventory *inventory;
};

char *pbs_setting(struct arena *arena, const char *conf, const char *name)
{
    struct error error;
    const char *usual = getenv("PBS_CONF_FILE") ? getenv("PBS_CONF_FILE") : "/etc/pbs.conf";
    struct words lines = text_split(
        arena,
        text_or_empty(files_read_text(arena, conf[0] ? conf : usual, CONFIG_BYTES_MAX, &error)),
        "\n");
    char *value = "";
    for (size_t i = 0; i < lines.count; i++) {
        char *line = text_trim(arena, lines.items[i]);
        if (text_equal(strsep(&line, "="), name) && line)
            value = text_escape(arena, line, "");
    }
    return value;
}

struct command pbs_command(struct arena *arena, const struct pbs *pbs, const char *program,
                           const char *arguments)
{
    /* Times go in and come out in the zone of the client. */
    static const char *const settings[] = {"TZ=UTC", "PBS_DEFAULT", NULL};
    struct command command =
        commands_prepare(arena, &pbs->commands, program, settings, "PBS_CONF_FILE");
    words_add_copies(arena, &command.argv, text_split(arena, arguments, " "));
    return command;
}

bool pbs_has_answered(const struct ending *ending)
{
    return ending->succeeded ? !ending->errors[0]
                             : strstr(ending->errors, "has no node list") != NULL;
}

static void let_go(void *pointer)
{
    struct pbs_server *server = pointer;
    if (server && --server->users == 0)
        arena_destroy(server->arena);
}

const struct pbs_server *pbs_borrow_server(struct arena *arena, struct pbs *pbs)
{
    INVARIANT(pbs->server != NULL);
    pbs->server->users++;
    arena_defer(arena, let_go, pbs->server);
    return pbs->server;
}

static bool read_all(struct reading *reading)
{
    struct look *look = (struct look *)reading;
    struct arena *arena = reading->arena;
    struct pbs_listing listing = {0};
    look->inventory = PB_NEW(arena, inventory);
    if (!pbs_read_server(look->server, reading->outputs[0], &reading->error) ||
        !pbs_read_nodes(arena, look->server, reading->outputs[1], look->inventory,
                        &reading->error) ||
        !pbs_read_reservations(arena, look->server, reading->outputs[2], &listing,
                               &reading->error) ||
        !pbs_read_jobs(arena, look->server, reading->outputs[3], &listing, &reading->error))
        return false;
    pbs_describe(arena, &listing, look->adopted, look->inventory);
    /* Only root can read it as a rule. PBS then denies what overlaps it all the same. */
    const char *file = look->dedicated_time[0]
                           ? look->dedicated_time
                           : arena_printf(arena, "%s/sched_priv/dedicated_time",
                                          pbs_setting(arena, look->conf, "PBS_HOME"));
    const char *text = files_read_text(arena, file, CONFIG_BYTES_MAX, &reading->error);
    pbs_read_dedicated_time(arena, text_or_empty(text), look->inventory);
    return text || !look->dedicated_time[0];
}

static void finish(struct reading *reading)
{
    struct look *look = (struct look *)reading;
    bool good = !reading->error.text[0];
    let_go(good ? look->pbs->server : look->server);
    if (good) {
        look->pbs->server = look->server;
        commands_apply_spellings(reading->arena, &look->pbs->commands, look->inventory);
    }
    look->done(look->context, good ? look->inventory : NULL, reading->error.text);
    arena_destroy(reading->arena);
}

static void take_look(struct driver *driver, Bytes adopted, driver_polled_fn *done, void *context)
{
    static const char *const sources[][2] = {{"qstat", "-B -f -F json"},
                                             {"pbsnodes", "-av -F json"},
                                             {"pbs_rstat", "-f"},
                                             {"qstat", "-f -F json -t"}};
    struct pbs *pbs = (struct pbs *)driver;
    struct arena *arena = arena_create();
    struct look *look = ARENA_NEW(arena, struct look);
    *look = (struct look){{arena, ARENA_ARRAY(arena, struct command, COUNT_OF(sources)),
                           COUNT_OF(sources), pbs_has_answered, read_all, .done = finish},
                          pbs,
                          done,
                          context,
                          PB_UNPACK(arena, inventory, adopted),
                          arena_strdup(arena, pbs->commands.config->conf),
                          arena_strdup(arena, pbs->commands.config->dedicated_time),
                          .server = pbs_server_create(pbs->commands.user)};
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        look->reading.commands[i] = pbs_command(arena, pbs, sources[i][0], sources[i][1]);
    commands_read(&pbs->commands, pbs->commands.readers, &look->reading);
}

struct driver *pbs_create(uv_loop_t *loop)
{
    struct pbs *pbs = must_alloc(sizeof *pbs);
    commands_init(&pbs->commands, loop);
    pbs->commands.driver.poll = take_look;
    pbs->commands.driver.step = pbs_step;
    return &pbs->commands.driver;
}
