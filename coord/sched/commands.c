#include "sched/commands.h"

#include <unistd.h>
#include <uthash.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "process/accounts.h"

#define READERS 5
#define WRITERS 4
#define SPELLING_POLLS 12

struct spelling {
    UT_hash_handle hh;
    struct arena *arena;
    Access *spelled, *meant;
    int missed;  /* looks in a row that did not show it */
    int applied; /* looks so far, if it lapses */
};

struct reader {
    struct reading *reading;
    size_t index;
};

static void configure(struct driver *driver, const struct scheduler_config *config)
{
    ((struct commands *)driver)->config = config;
}

static void stop(struct driver *driver)
{
    runner_kill(((struct commands *)driver)->readers);
    runner_kill(((struct commands *)driver)->writers);
}

void commands_init(struct commands *commands, uv_loop_t *loop)
{
    struct arena *arena = arena_create();
    *commands = (struct commands){{.configure = configure, .stop = stop},
                                  loop,
                                  NULL,
                                  runner_create(loop, READERS),
                                  runner_create(loop, WRITERS),
                                  must_strdup(accounts_user_name(arena, geteuid())),
                                  NULL};
    arena_destroy(arena);
}

struct command commands_build(struct arena *arena, const struct scheduler_config *config,
                              const char *program, const char *const *settings)
{
    struct command command = {.timeout_ms = config->timeout_ms, .output_limit = COMMAND_OUTPUT_MAX};
    words_add(arena, &command.argv, scheduler_program(arena, config, program));
    words_add(arena, &command.settings, CONFIG_PAST_LINKS "=1");
    words_add(arena, &command.settings, "LC_ALL=C");
    while (*settings)
        words_add(arena, &command.settings, *settings++);
    if (config->conf[0])
        words_add(arena, &command.settings,
                  arena_printf(arena, "%s=%s", scheduler_find(config->type)->conf_variable,
                               config->conf));
    return command;
}

static void read_outputs(uv_work_t *work)
{
    struct reading *reading = CONTAINER_OF(work, struct reading, work);
    if (reading->read(reading))
        reading->error.text[0] = '\0';
}

static void on_read(uv_work_t *work, int status)
{
    (void)status;
    struct reading *reading = CONTAINER_OF(work, struct reading, work);
    reading->done(reading);
}

static void on_output(void *context, const struct ending *ending)
{
    const struct reader *reader = context;
    struct reading *reading = reader->reading;
    if (ending->truncated)
        error_set(&reading->error, "its output is over %d MB", COMMAND_OUTPUT_MAX >> 20);
    else if (reading->has_answered ? !reading->has_answered(ending) : !ending->succeeded)
        error_set(&reading->error, "%s", ending->summary);
    else
        reading->outputs[reader->index] = arena_strdup(reading->arena, ending->output);
    if (--reading->pending)
        return;
    if (reading->error.text[0])
        reading->done(reading);
    else
        uv_queue_work(reading->work.loop, &reading->work, read_outputs, on_read);
}

void commands_read(struct commands *commands, struct runner *runner, struct reading *reading)
{
    struct reader *readers = ARENA_ARRAY(reading->arena, struct reader, reading->count);
    reading->outputs = ARENA_ARRAY(reading->arena, char *, reading->count);
    reading->pending = reading->count;
    reading->work.loop = commands->loop;
    for (size_t i = 0; i < reading->count; i++) {
        readers[i] = (struct reader){reading, i};
        runner_run(runner, &reading->commands[i], on_output, &readers[i]);
    }
}

char *commands_spell_out(struct arena *arena, const Access *access, struct words *users)
{
    char *unknown = NULL;
    PB_EACH (char, name, access, users) {
        bool is_group = name[0] == '@';
        size_t before = users->count;
        if (!is_group)
            words_add(arena, users, name);
        if (is_group ? !accounts_add_members(arena, name + 1, users)
                     : !accounts_has_user(arena, name))
            unknown = arena_printf(arena, "there is no %s %s on its server",
                                   is_group ? "group" : "user", name + is_group);
        else if (users->count == before)
            unknown = arena_printf(arena, "the group %s has no members on its server", name + 1);
    }
    words_sort(users);
    return unknown;
}

static void forget(struct commands *commands, struct spelling *spelling)
{
    HASH_DEL(commands->spellings, spelling);
    arena_destroy(spelling->arena);
}

void commands_remember_spelling(struct commands *commands, const char *key, const Access *spelled,
                                const Access *meant)
{
    struct spelling *spelling;
    HASH_FIND_STR(commands->spellings, key, spelling);
    if (spelling)
        forget(commands, spelling);
    if (!spelled)
        return;
    struct arena *arena = arena_create();
    key = arena_strdup(arena, key);
    spelling = ARENA_NEW(arena, struct spelling);
    *spelling = (struct spelling){
        .arena = arena, .spelled = pb_copy(arena, spelled), .meant = pb_copy(arena, meant)};
    HASH_ADD_KEYPTR(hh, commands->spellings, key, strlen(key), spelling);
}

static void apply(struct arena *arena, struct commands *commands, Inventory *inventory,
                  bool lapsing)
{
    struct spelling *spelling, *next;
    /* One look may have begun before the native was made, so it takes two to forget it. */
    HASH_ITER (hh, commands->spellings, spelling, next) {
        if (spelling->missed++ > 1)
            forget(commands, spelling);
    }
    PB_EACH (Native, native, inventory, natives) {
        const char *key = lapsing ? native->name : native->tag;
        HASH_FIND_STR(commands->spellings, key, spelling);
        if (!spelling || !pb_equal(arena, native->access, spelling->spelled))
            continue;
        spelling->missed = 0;
        if (spelling->applied < SPELLING_POLLS) {
            spelling->applied += lapsing;
            native->access = pb_copy(arena, spelling->meant);
        } else {
            native->spelled_out = true;
        }
    }
}

void commands_apply_spellings(struct arena *arena, struct commands *commands, Inventory *inventory)
{
    apply(arena, commands, inventory, false);
}

void commands_apply_lapsing_spellings(struct arena *arena, struct commands *commands,
                                      Inventory *inventory)
{
    apply(arena, commands, inventory, true);
}

const Access *commands_spelling_of(struct arena *arena, const struct commands *commands,
                                   const char *key, const Access *meant)
{
    struct spelling *spelling;
    HASH_FIND_STR(commands->spellings, key, spelling);
    return spelling && pb_equal(arena, spelling->meant, meant) ? spelling->spelled : NULL;
}
