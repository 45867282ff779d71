#include "cli/arguments.h"

#include <getopt.h>
#include <stdlib.h>

#include "base/id.h"
#include "base/invariant.h"
#include "base/version.h"
#include "cli/compat/compat.h"
#include "cli/help.h"
#include "cli/verbs.h"

#define FIRST_CODE 256

/* Slurm calls resv's partitions clusters. */
#define CLUSTERS "clusters"
#define CLUSTERS_LETTER 'M'

static void add_names(struct cli *cli, struct words *names, const struct flag_use *uses)
{
    for (const struct flag_use *use = uses; use && use->help; use++)
        words_add(cli->arena, names, flag_name(use->flag));
}

static struct words flags_of(struct cli *cli, const struct verb *verb)
{
    struct words names = {0};
    if (verb)
        add_names(cli, &names, verb->flags);
    else
        words_add(cli->arena, &names, flag_name(FLAG_VERSION));
    add_names(cli, &names, COMMON_FLAGS);
    return names;
}

static bool takes_flag(struct cli *cli, enum flag flag)
{
    struct words allowed = flags_of(cli, cli->verb);
    return words_have(allowed.items, allowed.count, flag_name(flag));
}

/* resv's word for one of Slurm's, if it is among the names; else NULL. */
static const char *slurm_word(struct words names, const char *typed)
{
    static const char *const words[][2] = {
        {"N", "nodes"},         {"t", "duration"},    {"time", "duration"},  {"p", "queue"},
        {"partition", "queue"}, {"w", "hosts"},       {"nodelist", "hosts"}, {"A", "accounts"},
        {"begin", "start"},     {"cancel", "delete"}, {"update", "alter"},   {"release", "alter"}};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (text_equal(typed, words[i][0]) && words_have(names.items, names.count, words[i][1]))
            return words[i][1];
    return NULL;
}

static const struct verb *find_verb(struct cli *cli, const char *name)
{
    const struct verb *found = verb_named(name);
    if (found)
        return found;
    struct words names = {0};
    for (const struct verb_group *group = VERB_GROUPS; group->title; group++)
        for (const struct verb *verb = group->verbs; verb->name; verb++)
            words_add(cli->arena, &names, verb->name);
    cli_fail(cli, EXIT_BAD_INPUT, "usage",
             "unknown command '%.60s'; did you mean '%s'? See 'resv --help'", name,
             slurm_word(names, name)
                 ? slurm_word(names, name)
                 : text_nearest(name, (const char *const *)names.items, names.count));
}

static _Noreturn void refuse_flag(struct cli *cli, const char *typed)
{
    struct words names = flags_of(cli, cli->verb);
    const char *name = typed + strspn(typed, "-"), *verb = cli->verb ? cli->verb->name : "";
    name = arena_strndup(cli->arena, name, strcspn(name, "="));
    if (words_have(names.items, names.count, name) && text_starts(typed, "--"))
        cli_fail(cli, EXIT_BAD_INPUT, "usage", "--%s takes no value", name);
    if (text_equal(verb, "run") && (cli->arguments.count > 1 || text_starts(typed, "-n")))
        cli_fail(cli, EXIT_BAD_INPUT, "usage",
                 "run: unknown flag '%.60s'; put the command and its flags after '--', as in: -- "
                 "mpiexec -n 4 ./app",
                 typed);
    if (text_equal(verb, "srun") || text_equal(verb, "salloc"))
        cli_fail(cli, EXIT_BAD_INPUT, "usage",
                 "%s: unknown flag '%.60s'; put %s's own flags after '--'", verb, typed, verb);
    const char *meant = slurm_word(names, name);
    /* Another command's flag is no typing error, and what looks like it may do the opposite. */
    for (enum flag flag = 0;
         flag < FLAG_COUNT && cli->verb && !meant && !text_equal(verb, "submit"); flag++)
        if (text_equal(name, flag_name(flag)) && text_starts(typed, "--"))
            cli_fail(
                cli, EXIT_BAD_INPUT, "usage",
                "%s: unknown flag '--%s', which only other commands take; see 'resv %s --help'",
                verb, name, verb);
    cli_fail(
        cli, EXIT_BAD_INPUT, "usage", "%s%sunknown flag '%.60s'; %s", verb, verb[0] ? ": " : "",
        typed,
        text_equal(verb, "submit")
            ? "put sbatch's or qsub's flags after '--'"
            : arena_printf(
                  cli->arena, "did you mean --%s? See 'resv %s%s--help'",
                  meant ? meant : text_nearest(name, (const char *const *)names.items, names.count),
                  verb, verb[0] ? " " : ""));
}

static void take_argument(struct cli *cli, char *word)
{
    if (cli->verb)
        words_add(cli->arena, &cli->arguments, word);
    else if (text_equal(word, "help"))
        words_add(cli->arena, &cli->flags[FLAG_HELP], "");
    else
        cli->verb = find_verb(cli, word);
}

static void take_flag(struct cli *cli, enum flag flag, const char *name, const char *typed)
{
    /* getopt takes abbreviations, which a later flag could make mean something else. */
    if (text_starts(typed, "--") && strcspn(typed + 2, "=") != strlen(name))
        refuse_flag(cli, typed);
    if (optarg && text_starts(optarg, "--") && !strchr(typed, '='))
        cli_fail(cli, EXIT_BAD_INPUT, "usage", "%s needs a value, but %.60s follows it", typed,
                 optarg);
    if (optarg && !text_is_utf8(optarg) && flag != FLAG_CONFIG)
        cli_bad_input(cli, "the value of --%s is not UTF-8", name);
    if (cli->verb && !text_equal(name, flag_name(flag)) && !takes_flag(cli, flag))
        refuse_flag(cli, typed);
    words_add(cli->arena, &cli->flags[flag], optarg ? optarg : "");
}

static bool takes_foreign_words(const struct cli *cli)
{
    return cli->verb && cli->verb->takes_foreign_words;
}

/* What follows "--" is then not for resv. */
static bool takes_job(const struct verb *verb)
{
    static char *const verbs[] = {"submit", "run", "srun", "salloc"};
    return verb && words_have(verbs, COUNT_OF(verbs), verb->name);
}

/* Among another program's words, only the flags that every command has are resv's. */
static void read_foreign_words(struct cli *cli, int argc, char **argv)
{
    for (int i = optind; i < argc; i++) {
        if (text_equal(argv[i], "--config") && i + 1 < argc)
            words_add(cli->arena, &cli->flags[FLAG_CONFIG], argv[++i]);
        else if (text_starts(argv[i], "--config="))
            words_add(cli->arena, &cli->flags[FLAG_CONFIG], strchr(argv[i], '=') + 1);
        else if (text_equal(argv[i], "--help") || text_equal(argv[i], "--version"))
            words_add(cli->arena, &cli->flags[argv[i][2] == 'h' ? FLAG_HELP : FLAG_VERSION], "");
        else if (!text_is_utf8(argv[i]))
            cli_bad_input(cli, "'%.60s' is not UTF-8", argv[i]);
        else if (!text_equal(argv[i], "--json"))
            words_add(cli->arena, &cli->passed_on, argv[i]);
    }
}

static void read_words(struct cli *cli, int argc, char **argv)
{
    struct option options[FLAG_COUNT + 2] = {
        [FLAG_COUNT] = {CLUSTERS, required_argument, NULL, CLUSTERS_LETTER}};
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
        options[flag] =
            (struct option){flag_name(flag), flag_argument(flag) ? required_argument : no_argument,
                            NULL, FIRST_CODE + (int)flag};
    opterr = 0;
    for (int at = optind, code; !takes_foreign_words(cli) &&
                                (code = getopt_long(argc, argv, "-:hM:", options, NULL)) != -1;
         at = optind) {
        if (code == 1)
            take_argument(cli, optarg);
        else if (code == 'h')
            words_add(cli->arena, &cli->flags[FLAG_HELP], "");
        else if (code == ':')
            cli_fail(cli, EXIT_BAD_INPUT, "usage", "%s needs a value", argv[at]);
        else if (code == '?')
            refuse_flag(cli, argv[at]);
        else if (code == CLUSTERS_LETTER)
            take_flag(cli, FLAG_PARTITIONS, CLUSTERS, argv[at]);
        else
            take_flag(cli, (enum flag)(code - FIRST_CODE), options[code - FIRST_CODE].name,
                      argv[at]);
    }
    if (takes_foreign_words(cli)) {
        read_foreign_words(cli, argc, argv);
        return;
    }
    bool passes_on = takes_job(cli->verb) && cli->arguments.count;
    for (int i = optind; i < argc; i++)
        words_add(cli->arena, passes_on ? &cli->passed_on : &cli->arguments, argv[i]);
}

void arguments_parse(struct cli *cli, int argc, char **argv)
{
    for (int i = 1; i < argc && !text_equal(argv[i], "--"); i++)
        cli->json |= text_equal(argv[i], "--json");
    const char *linked_verb = compat_verb_of_link(argv[0]);
    if (linked_verb && getenv(REAL_COMMAND_VARIABLE))
        compat_run_real(cli, basename(argv[0]), argv);
    cli->link = linked_verb ? argv : NULL;
    cli->verb = linked_verb ? find_verb(cli, linked_verb) : NULL;
    read_words(cli, argc, argv);
    if (cli_has(cli, FLAG_VERSION) || cli_has(cli, FLAG_HELP)) {
        /* Scripts learn Slurm's version from it. */
        if (linked_verb && text_equal(linked_verb, "scontrol"))
            compat_run_real(cli, linked_verb, argv);
        if (cli_has(cli, FLAG_HELP))
            help_print(cli);
        else
            cli_print(cli, cli->json ? "{\"version\": \"%s\"}\n" : "resv %s\n", RESV_VERSION);
        exit(EXIT_DONE);
    }
    const struct verb *verb = cli->verb;
    if (!verb)
        cli_fail(cli, EXIT_BAD_INPUT, "usage",
                 "give a command, such as create, list or status; see 'resv --help'");
    for (size_t i = 0; i < FLAG_COUNT; i++)
        if (cli->flags[i].count && !takes_flag(cli, (enum flag)i))
            refuse_flag(cli, arena_printf(cli->arena, "--%s", flag_name((enum flag)i)));
    int count = (int)cli->arguments.count;
    if (count > verb->most_arguments)
        cli_fail(cli, EXIT_BAD_INPUT, "usage",
                 "'%.60s' is one word too many; %s\nusage: resv %s %s",
                 cli->arguments.items[verb->most_arguments],
                 takes_job(verb) ? "put the job after '--'"
                 : id_parse(cli->arguments.items[verb->most_arguments], NULL)
                     ? "name one reservation at a time"
                     : "quote a value that has spaces, and join the items of a list with commas",
                 verb->name, verb->usage);
    if (count < verb->least_arguments)
        cli_fail(cli, EXIT_BAD_INPUT, "usage", "something is missing\nusage: resv %s %s",
                 verb->name, verb->usage);
}
