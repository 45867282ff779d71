#include "sched/slurm.h"

#include <strings.h>
#include <unistd.h>
#include <uthash.h>

#include "base/files.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "process/accounts.h"

#define READERS 4
#define WRITERS 4

struct spelling {
    UT_hash_handle hh;
    struct arena *arena;
    Access *spelled, *meant;
    int missed; /* looks in a row that did not show it */
};

static void configure(struct driver *driver, const struct scheduler_config *config)
{
    ((struct slurm *)driver)->config = config;
}

static void stop(struct driver *driver)
{
    pool_kill(((struct slurm *)driver)->readers);
    pool_kill(((struct slurm *)driver)->writers);
}

struct driver *slurm_create(uv_loop_t *loop)
{
    struct arena *arena = arena_create();
    struct slurm *slurm = must_alloc(sizeof *slurm);
    slurm->driver = (struct driver){configure, slurm_poll, slurm_step, stop};
    slurm->loop = loop;
    slurm->readers = pool_create(loop, READERS);
    slurm->writers = pool_create(loop, WRITERS);
    slurm->user = must_strdup(accounts_user_name(arena, geteuid()));
    arena_destroy(arena);
    return &slurm->driver;
}

char *slurm_cluster_name(struct arena *arena, const char *conf)
{
    static const char key[] = "ClusterName=";
    struct error error;
    const char *text = files_read_text(arena, conf, CONFIG_BYTES_MAX, &error);
    struct words lines = text_split(arena, text ? text : "", "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = text_trim(arena, lines.items[i]);
        if (strncasecmp(line, key, strlen(key)) == 0)
            return text_escape(
                arena,
                arena_strndup(arena, line + strlen(key), strcspn(line + strlen(key), " \t#")), "");
    }
    return "";
}

struct command slurm_command(struct arena *arena, const struct slurm *slurm, const char *program)
{
    /* Variables that would filter or reshape the output are left out. */
    static const char *const settings[] = {
        "SQUEUE_", "SCONTROL_", "SCANCEL_", "SLURM_CLUSTERS", "SLURM_TIME_FORMAT=%s", "LC_ALL=C"};
    const struct scheduler_config *config = slurm->config;
    struct command command = {.timeout_ms = config->timeout_ms, .output_limit = COMMAND_OUTPUT_MAX};
    words_add(arena, &command.argv,
              config->bin[0] ? arena_printf(arena, "%s/%s", config->bin, program) : program);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        words_add(arena, &command.settings, settings[i]);
    if (config->conf[0])
        words_add(arena, &command.settings, arena_printf(arena, "SLURM_CONF=%s", config->conf));
    return command;
}

static void forget(struct slurm *slurm, struct spelling *spelling)
{
    HASH_DEL(slurm->spellings, spelling);
    arena_destroy(spelling->arena);
}

void slurm_remember_spelling(struct slurm *slurm, const char *tag, const Access *spelled,
                             const Access *meant)
{
    struct spelling *spelling;
    HASH_FIND_STR(slurm->spellings, tag, spelling);
    if (spelling)
        forget(slurm, spelling);
    if (!spelled)
        return;
    struct arena *arena = arena_create();
    const char *key = arena_strdup(arena, tag);
    spelling = ARENA_NEW(arena, struct spelling);
    *spelling = (struct spelling){
        .arena = arena, .spelled = pb_copy(arena, spelled), .meant = pb_copy(arena, meant)};
    HASH_ADD_KEYPTR(hh, slurm->spellings, key, strlen(key), spelling);
}

void slurm_apply_spellings(struct arena *arena, struct slurm *slurm, Inventory *inventory)
{
    struct spelling *spelling, *next;
    /* One look may have begun before the native was made, so it takes two to forget it. */
    HASH_ITER (hh, slurm->spellings, spelling, next) {
        if (spelling->missed++ > 1)
            forget(slurm, spelling);
    }
    PB_EACH (Native, native, inventory, natives) {
        HASH_FIND_STR(slurm->spellings, native->tag, spelling);
        if (spelling && pb_equal(arena, native->access, spelling->spelled)) {
            native->access = pb_copy(arena, spelling->meant);
            spelling->missed = 0;
        }
    }
}
