/* What a job asks of PBS, read from qsub's arguments and the script. */
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "cli/submit/child.h"
#include "cli/submit/pbs/pbs_job.h"
#include "sched/pbs/text.h"

/* The command line wins over the script. */
struct sources {
    struct arena *arena;
    struct qsub_options typed, written;
};

static char *value_of(const struct sources *sources, char letter)
{
    char *typed = qsub_value(sources->typed, letter);
    return typed ? typed : qsub_value(sources->written, letter);
}

static char *setting_of(const struct sources *sources, char letter, const char *name)
{
    char *typed = qsub_setting(sources->arena, sources->typed, letter, name);
    return typed ? typed : qsub_setting(sources->arena, sources->written, letter, name);
}

/* What one chunk has of a resource; "" if it does not say. */
static const char *in_chunk(struct words parts, const char *name)
{
    for (size_t i = 0; i < parts.count; i++)
        if (text_starts(parts.items[i], name) && parts.items[i][strlen(name)] == '=')
            return parts.items[i] + strlen(name) + 1;
    return "";
}

/* Chunks may differ, so what a node needs is what the smallest of them does. */
static void read_chunks(struct arena *arena, const char *select, bool scatters,
                        struct job_needs *needs)
{
    struct words chunks = text_split(arena, select, "+"), hosts = pbs_named_hosts(arena, select);
    uint64_t total = 0;
    for (size_t i = 0; i < chunks.count; i++) {
        struct words parts = text_split(arena, chunks.items[i], ":");
        uint64_t count =
                     MIN(text_is_digit(chunks.items[i][0]) ? pbs_read_count(chunks.items[i]) : 1,
                         HOSTS_MAX),
                 cpus = MIN(pbs_read_count(in_chunk(parts, "ncpus")), UINT16_MAX),
                 gpus = MIN(pbs_read_count(in_chunk(parts, "ngpus")), UINT16_MAX), memory_mb = 0;
        if (!memory_parse(in_chunk(parts, "mem"), &memory_mb, &(struct error){""}))
            memory_mb = 0;
        total += count;
        needs->tasks += count * cpus;
        needs->gpus += count * gpus;
        needs->cpus_per_node = i ? MIN(needs->cpus_per_node, cpus) : cpus;
        needs->gpus_per_node = i ? MIN(needs->gpus_per_node, gpus) : gpus;
        /* PBS's memory is seldom whole megabytes: a node's is rounded down, and a job's up. */
        memory_mb -= memory_mb > 0;
        needs->memory_mb = i ? MIN(needs->memory_mb, memory_mb) : memory_mb;
    }
    /* Unless they are scattered, PBS may put several chunks on one host. */
    needs->nodes = scatters ? (uint32_t)MIN(total, HOSTS_MAX) : 1;
    needs->hosts = hosts.count ? text_join(arena, hosts.items, hosts.count, ",") : NULL;
}

static struct job_needs *read_needs(const struct sources *sources)
{
    struct arena *arena = sources->arena;
    struct job_needs *needs = ARENA_NEW(arena, struct job_needs);
    const char *select = setting_of(sources, 'l', "select"),
               *nodes = setting_of(sources, 'l', "nodes"),
               *place = text_or_empty(setting_of(sources, 'l', "place"));
    if (select || nodes)
        read_chunks(arena, select ? select : nodes,
                    !select || (strstr(place, "scatter") && !strstr(place, "vscatter")), needs);
    /* PBS takes these in place of a select, and not beside one. */
    else if (setting_of(sources, 'l', "ncpus") || setting_of(sources, 'l', "mem"))
        needs->nodes = 1;
    needs->time = pbs_read_duration(arena, text_or_empty(setting_of(sources, 'l', "walltime")));
    return needs;
}

/* NULL unless it is a plain file, which is all that qsub reads. */
static const char *read_script(struct arena *arena, const char *path)
{
    struct text bytes = {.arena = arena};
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && child_read_file(path, &bytes)
               ? text_string(&bytes)
               : NULL;
}

/* qsub takes options from after the script too, if the words happen to fall right. */
static bool names_queue(struct arena *arena, struct words arguments, struct qsub_options typed)
{
    bool found = qsub_value(typed, 'q');
    for (size_t at = typed.word_count;
         at < arguments.count && !text_equal(arguments.items[at], "--"); at++)
        found |= qsub_value(qsub_parse_arguments(arena, (struct words){arguments.items + at, 1}),
                            'q') != NULL;
    return found;
}

static bool is_true(const struct sources *sources, const char *attribute)
{
    return strcasecmp(text_or_empty(setting_of(sources, 'W', attribute)), "true") == 0;
}

static bool is_only_for_qsub(const struct qsub_option *option)
{
    return strchr("fIjPrRXz", option->letter) ||
           (strchr("lW", option->letter) && strchr(option->value, '='));
}

struct job_request *qsub_read_request(struct arena *arena, struct words arguments,
                                      const char *script)
{
    struct qsub_options typed = qsub_parse_arguments(arena, arguments);
    const char *operand =
                   typed.word_count < arguments.count ? arguments.items[typed.word_count] : "-",
               *prefix = qsub_value(typed, 'C') ? qsub_value(typed, 'C') : getenv("PBS_DPREFIX");
    if (!text_equal(operand, "-"))
        script = text_equal(operand, "--") ? NULL : read_script(arena, operand);
    struct sources sources = {arena, typed,
                              qsub_parse_directives(arena, script, prefix ? prefix : "#PBS")};
    struct qsub_request *request = ARENA_NEW(arena, struct qsub_request);
    *request = (struct qsub_request){.option_count = typed.word_count,
                                     .exports = value_of(&sources, 'v'),
                                     .wrap = qsub_value(typed, QSUB_WRAP),
                                     .dependency = setting_of(&sources, 'W', "depend"),
                                     .is_held = value_of(&sources, 'h') != NULL,
                                     .is_interactive = is_true(&sources, "interactive") ||
                                                       value_of(&sources, 'I'),
                                     .is_parsable = qsub_value(typed, QSUB_PARSABLE) != NULL,
                                     .is_quiet = value_of(&sources, 'z') != NULL,
                                     .blocks = is_true(&sources, "block"),
                                     .is_array = value_of(&sources, 'J') != NULL,
                                     .is_named = value_of(&sources, 'N') != NULL,
                                     .select = setting_of(&sources, 'l', "select")};
    request->common = (struct job_request){
        .needs = read_needs(&sources),
        .component_count = 1,
        .has_script = !text_equal(operand, "-") || request->wrap || qsub_value(typed, 'I'),
        .has_directives = sources.written.count > 0,
        /* The command line wins over a queue that the script names. */
        .forbidden = names_queue(arena, arguments, typed) ? "-q" : NULL};
    for (size_t i = 0; i < typed.count; i++)
        request->common.is_addressed |= is_only_for_qsub(&typed.items[i]);
    return &request->common;
}
