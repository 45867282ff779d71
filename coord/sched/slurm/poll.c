/* One poll of Slurm. Its commands run side by side, and their output is parsed off the loop. */
#include <uthash.h>

#include "base/invariant.h"
#include "plan/native.h"
#include "sched/slurm/slurm.h"
#include "sched/slurm/text.h"
#include "sched/slurm/tres.h"

/* How often a Slurm that has no licences is asked for them. */
#define LICENSES_MS 30000

enum source {
    NODES,
    RESERVATIONS,
    PARTITIONS,
    JOBS,
    CONFIG,
    LICENSES,
    SOURCE_COUNT
};

static const char *const SOURCES[SOURCE_COUNT][2] = {
    [NODES] = {"scontrol", "-o -a show nodes"},
    [RESERVATIONS] = {"scontrol", "-o show reservation"},
    [PARTITIONS] = {"scontrol", "-o -a show partition"},
    [JOBS] = {"squeue", "-h -a -O " SLURM_JOB_FORMAT},
    [CONFIG] = {"scontrol", "show config"},
    [LICENSES] = {"scontrol", "-o show licenses"},
};

struct poll {
    struct reading reading;
    struct slurm *slurm;
    driver_polled_fn *done;
    void *context;
    const Inventory *adopted;
    const char *site;
    Inventory *inventory;
    struct shared_facts *found;
};

/* A native whose tag is not its name. */
struct renaming {
    UT_hash_handle hh;
    char *tag;
};

/* An adopted native keeps its comment, which may be the mark of a site that is gone. */
static void find_tag(const struct poll *poll, Native *native)
{
    char *adopter = native_adopter(poll->adopted, native->name);
    char *site =
        text_starts(native->comment, SLURM_MARK) ? native->comment + strlen(SLURM_MARK) : "";
    char *colon = strchr(site, ':');
    if (adopter) {
        native->tag = adopter;
    } else if (colon && colon[1] && !strchr(site, ' ')) {
        native->of_other_site =
            !text_starts(site, poll->site) || site + strlen(poll->site) != colon;
        native->tag = native->of_other_site ? "" : colon + 1;
    }
}

static void find_tags(struct poll *poll)
{
    struct renaming *renamings = NULL, *renaming;
    PB_EACH (Native, native, poll->inventory, natives) {
        if (!native->tag[0])
            continue;
        find_tag(poll, native);
        renaming = ARENA_NEW(poll->reading.arena, struct renaming);
        renaming->tag = native->tag;
        HASH_ADD_KEYPTR(hh, renamings, native->name, strlen(native->name), renaming);
    }
    PB_EACH (Job, job, poll->inventory, jobs) {
        HASH_FIND_STR(renamings, job->native, renaming);
        char *tag = renaming ? renaming->tag : native_adopter(poll->adopted, job->native);
        job->native = tag ? tag : job->native;
    }
    HASH_CLEAR(hh, renamings);
}

static bool read_all(struct reading *reading)
{
    struct poll *poll = (struct poll *)reading;
    struct arena *arena = reading->arena;
    struct slurm_facts *facts = &poll->found->facts;
    char **outputs = reading->outputs;
    Inventory *inventory = poll->inventory;
    struct slurm_allocations *allocations = slurm_read_allocations(arena, outputs[NODES]);
    inventory->licenses =
        reading->count > LICENSES ? slurm_read_licenses(arena, outputs[LICENSES]) : "";
    slurm_read_partitions(poll->found->arena, outputs[PARTITIONS], facts, inventory);
    if (!slurm_read_config(poll->found->arena, outputs[CONFIG], facts, inventory,
                           &reading->error) ||
        !slurm_read_nodes(arena, outputs[NODES], inventory, &reading->error) ||
        !slurm_read_reservations(arena, outputs[RESERVATIONS], inventory, &reading->error) ||
        !slurm_read_jobs(arena, outputs[JOBS], inventory, &reading->error))
        return false;
    slurm_raise_uneven_jobs(arena, allocations, inventory);
    find_tags(poll);
    return true;
}

static void finish(struct reading *reading)
{
    struct poll *poll = (struct poll *)reading;
    struct slurm *slurm = poll->slurm;
    slurm->answers = !reading->error.text[0];
    if (slurm->answers) {
        slurm_facts_release(slurm->known);
        slurm->known = poll->found;
        slurm->known->holders++;
        if (reading->count > LICENSES)
            slurm->licenses_due_ms =
                poll->inventory->licenses[0] ? 0 : uv_now(slurm->commands.loop) + LICENSES_MS;
        translation_apply(reading->arena, &slurm->commands.translations, poll->inventory);
    }
    poll->done(poll->context, slurm->answers ? poll->inventory : NULL, reading->error.text);
    arena_destroy(reading->arena);
}

static void ask(struct poll *poll)
{
    struct commands *commands = &poll->slurm->commands;
    bool skips_licenses =
        poll->slurm->answers && uv_now(commands->loop) < poll->slurm->licenses_due_ms;
    poll->reading.count = skips_licenses ? LICENSES : SOURCE_COUNT;
    for (size_t i = 0; i < poll->reading.count; i++)
        poll->reading.commands[i] =
            slurm_command(poll->reading.arena, commands->config, SOURCES[i][0], SOURCES[i][1]);
    commands_read(commands, commands->readers, &poll->reading);
}

/* Old releases exit with 0 whatever they find. */
static void on_pinged(void *context, const struct process_result *result)
{
    struct poll *poll = context;
    if (strstr(result->output, " is UP") ||
        (result->succeeded && !strstr(result->output, " is DOWN"))) {
        ask(poll);
        return;
    }
    if (strstr(result->output, " is DOWN"))
        error_set(&poll->reading.error, "Unable to contact slurm controller: %s",
                  text_shorten(poll->reading.arena,
                               text_split(poll->reading.arena, result->output, "\n").items[0],
                               200));
    else
        error_set(&poll->reading.error, "%s", result->summary);
    finish(&poll->reading);
}

void slurm_poll(struct driver *driver, Bytes adopted, driver_polled_fn *done, void *context)
{
    struct slurm *slurm = (struct slurm *)driver;
    struct arena *arena = arena_create();
    struct poll *poll = ARENA_NEW(arena, struct poll);
    *poll = (struct poll){{arena, ARENA_ARRAY(arena, struct command, SOURCE_COUNT), SOURCE_COUNT,
                           NULL, read_all, .done = finish},
                          slurm,
                          done,
                          context,
                          PB_UNPACK(arena, inventory, adopted),
                          arena_strdup(arena, slurm->commands.config->site),
                          PB_NEW(arena, inventory),
                          slurm_facts_create()};
    arena_defer(arena, slurm_facts_release, poll->found);
    if (slurm->answers) {
        ask(poll);
        return;
    }
    /* Ping first, since the other commands hang while the controller is down. */
    struct command ping = slurm_command(arena, slurm->commands.config, "scontrol", "ping");
    runner_run(slurm->commands.readers, &ping, on_pinged, poll);
}
