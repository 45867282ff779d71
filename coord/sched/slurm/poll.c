/* One poll of Slurm: one scontrol, and then squeue. A large cluster is first checked for changes.
 * The output is parsed off the loop. */
#include <inttypes.h>
#include <stdlib.h>
#include <uthash.h>

#include "base/hash.h"
#include "base/invariant.h"
#include "plan/native.h"
#include "sched/slurm/sections.h"
#include "sched/slurm/slurm.h"
#include "sched/slurm/text.h"
#include "sched/slurm/tres.h"

/* That is about 2,000 nodes, or 4,000 jobs. */
#define LARGE_OUTPUT_BYTES 1000000

struct poll {
    struct reading reading;
    struct slurm *slurm;
    enum poll_scope scope;
    driver_polled_fn *done;
    void *context;
    const Inventory *adopted;
    const char *site, *mark;
    Inventory *inventory;
    struct shared_facts *found;
    struct slurm_allocations *allocations;
    size_t output_bytes;
    uint64_t health_hash, load_hash;
    char *jobs; /* a copy of what squeue printed, if the cluster is small */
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

static void finish(struct poll *poll)
{
    struct slurm *slurm = poll->slurm;
    slurm->answers = !poll->reading.error.text[0];
    poll->done(poll->context, slurm->answers ? poll->inventory : NULL, poll->reading.error.text);
    arena_destroy(poll->reading.arena);
}

static void run(struct poll *poll, size_t count, bool (*read)(struct reading *reading),
                void (*done)(struct reading *reading))
{
    poll->reading.count = count;
    poll->reading.read = read;
    poll->reading.done = done;
    commands_read(&poll->slurm->commands, poll->slurm->commands.readers, &poll->reading);
}

static struct command command_for(const struct poll *poll, const char *program,
                                  const char *arguments)
{
    return slurm_command(poll->reading.arena, poll->slurm->commands.config, program, arguments);
}

static bool take_jobs(struct poll *poll, char *text)
{
    struct arena *arena = poll->reading.arena;
    if (!slurm_read_jobs(arena, text, poll->inventory, &poll->reading.error))
        return false;
    slurm_raise_uneven_jobs(arena, poll->allocations, poll->inventory);
    find_tags(poll);
    return true;
}

static bool read_jobs(struct reading *reading)
{
    struct poll *poll = (struct poll *)reading;
    poll->inventory->is_large =
        poll->output_bytes + strlen(reading->outputs[0]) > LARGE_OUTPUT_BYTES;
    poll->jobs =
        poll->inventory->is_large ? NULL : arena_strdup(reading->arena, reading->outputs[0]);
    return take_jobs(poll, reading->outputs[0]);
}

static void on_jobs(struct reading *reading)
{
    struct poll *poll = (struct poll *)reading;
    struct slurm *slurm = poll->slurm;
    if (!reading->error.text[0]) {
        slurm_facts_release(slurm->known);
        slurm->known = poll->found;
        slurm->known->holders++;
        slurm->is_large = poll->inventory->is_large;
        slurm->health_hash = poll->health_hash;
        slurm->load_hash = poll->load_hash;
        free(slurm->jobs);
        slurm->jobs = poll->jobs ? must_strdup(poll->jobs) : NULL;
        translation_apply(reading->arena, &slurm->commands.translations, poll->inventory);
    }
    finish(poll);
}

/* scontrol exits with 0 whatever became of the commands on its standard input. */
static bool cut_sections(struct poll *poll, char *sections[SECTION_COUNT])
{
    struct reading *reading = &poll->reading;
    bool is_whole = slurm_sections_cut(reading->arena, reading->outputs[0], poll->mark, sections);
    for (size_t i = 0; i < SECTION_COUNT && is_whole; i++)
        is_whole =
            sections[i][0] || !reading->complaint ||
            (i == SECTION_BURST_BUFFER && !strstr(sections[SECTION_CONFIG], "= burst_buffer/"));
    return is_whole ||
           error_set(&reading->error, "%s",
                     reading->complaint
                         ? reading->complaint
                         : "scontrol does not carry out the commands on its standard input");
}

static bool read_sections(struct reading *reading)
{
    struct poll *poll = (struct poll *)reading;
    struct arena *arena = reading->arena;
    struct slurm_facts *facts = &poll->found->facts;
    Inventory *inventory = poll->inventory;
    char *sections[SECTION_COUNT];
    poll->output_bytes = strlen(reading->outputs[0]);
    if (!cut_sections(poll, sections))
        return false;
    poll->load_hash = slurm_hash_load(sections[SECTION_NODES]);
    poll->allocations = slurm_read_allocations(arena, sections[SECTION_NODES]);
    inventory->licenses = slurm_read_licenses(arena, sections[SECTION_LICENSES]);
    inventory->licenses =
        slurm_add_burst_buffer(arena, inventory->licenses, sections[SECTION_BURST_BUFFER]);
    inventory->has_earlier_jobs = poll->jobs && poll->load_hash == poll->slurm->load_hash;
    slurm_read_partitions(poll->found->arena, sections[SECTION_PARTITIONS], facts, inventory);
    return slurm_read_config(poll->found->arena, sections[SECTION_CONFIG], facts, inventory,
                             &reading->error) &&
           slurm_read_nodes(arena, sections[SECTION_NODES], inventory, &reading->error) &&
           slurm_read_reservations(arena, sections[SECTION_RESERVATIONS], inventory,
                                   &reading->error) &&
           (!inventory->has_earlier_jobs || take_jobs(poll, arena_strdup(arena, poll->jobs)));
}

/* The jobs come after the nodes, so that a job which starts in between changes the next load. */
static void on_sections(struct reading *reading)
{
    struct poll *poll = (struct poll *)reading;
    if (reading->error.text[0] || poll->inventory->has_earlier_jobs) {
        on_jobs(reading);
        return;
    }
    reading->commands[0] = command_for(poll, "squeue", "-h -a -O " SLURM_JOB_FORMAT);
    run(poll, 1, read_jobs, on_jobs);
}

static void show_sections(struct poll *poll)
{
    struct command *command = poll->reading.commands;
    *command = command_for(poll, "scontrol", "-o -a");
    command->input = slurm_sections_input(poll->reading.arena, poll->mark);
    /* Each of its commands would wait for a controller that is down. */
    command->fatal_text = "Unable to contact";
    run(poll, 1, read_sections, on_sections);
}

static bool read_health(struct reading *reading)
{
    ((struct poll *)reading)->health_hash =
        hash_text(slurm_hash_reservations(reading->outputs[1]), reading->outputs[0]);
    return true;
}

/* If the check fails, as it does where sinfo is missing, the poll goes on without it. */
static void on_health(struct reading *reading)
{
    struct poll *poll = (struct poll *)reading;
    poll->inventory->is_unchanged = poll->scope == POLL_IF_CHANGED && !reading->error.text[0] &&
                                    poll->health_hash == poll->slurm->health_hash;
    reading->error.text[0] = '\0';
    if (poll->inventory->is_unchanged)
        finish(poll);
    else
        show_sections(poll);
}

static void begin(struct poll *poll)
{
    if (!poll->slurm->is_large) {
        show_sections(poll);
        return;
    }
    poll->reading.commands[0] = command_for(poll, "sinfo", "-h -a -t down,drain,fail -o %N|%T");
    poll->reading.commands[1] = command_for(poll, "scontrol", "-o show reservation");
    run(poll, 2, read_health, on_health);
}

/* Old releases exit with 0 whatever they find. */
static void on_pinged(void *context, const struct process_result *result)
{
    struct poll *poll = context;
    if (strstr(result->output, " is UP") ||
        (result->succeeded && !strstr(result->output, " is DOWN"))) {
        begin(poll);
        return;
    }
    if (strstr(result->output, " is DOWN"))
        error_set(&poll->reading.error, "Unable to contact slurm controller: %s",
                  text_shorten(poll->reading.arena,
                               text_split(poll->reading.arena, result->output, "\n").items[0],
                               200));
    else
        error_set(&poll->reading.error, "%s", result->summary);
    finish(poll);
}

void slurm_poll(struct driver *driver, Bytes adopted, enum poll_scope scope, driver_polled_fn *done,
                void *context)
{
    struct slurm *slurm = (struct slurm *)driver;
    struct arena *arena = arena_create();
    struct poll *poll = ARENA_NEW(arena, struct poll);
    *poll = (struct poll){
        {arena, ARENA_ARRAY(arena, struct command, 2)},
        slurm,
        scope,
        done,
        context,
        PB_UNPACK(arena, inventory, adopted),
        arena_strdup(arena, slurm->commands.config->site),
        arena_printf(arena, "end%08" PRIx32 "-", arc4random()),
        PB_NEW(arena, inventory),
        slurm_facts_create(),
        .jobs = scope == POLL_FOR_BOOKING && slurm->jobs ? arena_strdup(arena, slurm->jobs) : NULL};
    arena_defer(arena, slurm_facts_release, poll->found);
    if (slurm->answers) {
        begin(poll);
        return;
    }
    /* Ping first, since the other commands hang while the controller is down. */
    struct command ping = command_for(poll, "scontrol", "ping");
    runner_run(slurm->commands.readers, &ping, on_pinged, poll);
}
