#include "cli/submit/slurm/sbatch_options.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "base/invariant.h"
#include "cli/compat/times.h"

#define DIRECTIVE "#SBATCH"

struct known_option {
    const char *name;
    char letter;
    enum {
        SWITCH,
        OPTIONAL,
        REQUIRED
    } value;              /* an optional one is never a word of its own */
    const char *variable; /* without its prefix, such as SBATCH_ */
};

/* All that have a letter, and those that resv reads. About the others it asks sbatch. */
static const struct known_option KNOWN[] = {
    {"account", 'A', REQUIRED, NULL},
    {"array", 'a', REQUIRED, NULL},
    {"begin", 'b', REQUIRED, NULL},
    {"chdir", 'D', REQUIRED, NULL},
    {"cluster", 0, REQUIRED, NULL},
    {"clusters", 'M', REQUIRED, NULL},
    {"constraint", 'C', REQUIRED, "CONSTRAINT"},
    {"core-spec", 'S', REQUIRED, NULL},
    {"cpus-per-task", 'c', REQUIRED, NULL},
    {"deadline", 0, REQUIRED, NULL},
    {"dependency", 'd', REQUIRED, NULL},
    {"distribution", 'm', REQUIRED, NULL},
    {"error", 'e', REQUIRED, NULL},
    {"exclude", 'x', REQUIRED, NULL},
    {"exclusive", 0, OPTIONAL, NULL},
    {"export", 0, REQUIRED, "EXPORT"},
    {"export-file", 0, REQUIRED, NULL},
    {"extra", 0, REQUIRED, NULL},
    {"extra-node-info", 'B', REQUIRED, NULL},
    {"gpus", 'G', REQUIRED, "GPUS"},
    {"gpus-per-node", 0, REQUIRED, "GPUS_PER_NODE"},
    {"gpus-per-task", 0, REQUIRED, "GPUS_PER_TASK"},
    {"gres", 0, REQUIRED, "GRES"},
    {"help", 'h', SWITCH, NULL},
    {"hold", 'H', SWITCH, NULL},
    {"ignore-pbs", 0, SWITCH, "IGNORE_PBS"},
    {"input", 'i', REQUIRED, NULL},
    {"job-name", 'J', REQUIRED, "JOB_NAME"},
    {"licenses", 'L', REQUIRED, NULL},
    {"mem", 0, REQUIRED, "MEM_PER_NODE"},
    {"mem-per-cpu", 0, REQUIRED, "MEM_PER_CPU"},
    {"mincpus", 0, REQUIRED, NULL},
    {"no-kill", 'k', OPTIONAL, NULL},
    {"nodefile", 'F', REQUIRED, NULL},
    {"nodelist", 'w', REQUIRED, NULL},
    {"nodes", 'N', REQUIRED, NULL},
    {"ntasks", 'n', REQUIRED, NULL},
    {"ntasks-per-node", 0, REQUIRED, NULL},
    {"output", 'o', REQUIRED, NULL},
    {"overcommit", 'O', SWITCH, "OVERCOMMIT"},
    {"oversubscribe", 's', SWITCH, NULL},
    {"parsable", 0, SWITCH, NULL},
    {"partition", 'p', REQUIRED, "PARTITION"},
    {"qos", 'q', REQUIRED, "QOS"},
    {"quiet", 'Q', SWITCH, NULL},
    {"reservation", 0, REQUIRED, NULL},
    {"tasks-per-node", 0, REQUIRED, NULL},
    {"test-only", 0, SWITCH, NULL},
    {"time", 't', REQUIRED, "TIMELIMIT"},
    {"time-min", 0, REQUIRED, NULL},
    {"usage", 0, SWITCH, NULL},
    {"verbose", 'v', SWITCH, NULL},
    {"version", 'V', SWITCH, NULL},
    {"wait", 'W', SWITCH, "WAIT"},
    {"wrap", 0, REQUIRED, NULL},
};

/* Where srun and salloc differ from that. */
static const struct known_option INTERACTIVE[] = {
    {"disable-status", 'X', SWITCH, NULL},
    {"immediate", 'I', OPTIONAL, NULL},
    {"kill-on-bad-exit", 'K', OPTIONAL, NULL},
    {"label", 'l', SWITCH, NULL},
    {"no-allocate", 'Z', SWITCH, NULL},
    {"preserve-env", 'E', SWITCH, NULL},
    {"pty", 0, OPTIONAL, NULL},
    {"relative", 'r', REQUIRED, NULL},
    {"threads", 'T', REQUIRED, NULL},
    {"unbuffered", 'u', SWITCH, NULL},
    {"wait", 'W', REQUIRED, NULL},
};

/* Of the two, `letter` is 0 or `name` is "". */
static const struct known_option *find_interactive(char letter, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(INTERACTIVE); i++)
        if ((letter && INTERACTIVE[i].letter == letter) || text_equal(INTERACTIVE[i].name, name))
            return &INTERACTIVE[i];
    return NULL;
}

/* An abbreviation may also fit an option that is not in the table. sbatch then refuses it. */
static const struct known_option *find_name(const char *name)
{
    const struct known_option *found = NULL;
    size_t matches = 0;
    for (const struct known_option *known = KNOWN; known < KNOWN + COUNT_OF(KNOWN); known++) {
        if (text_equal(known->name, name))
            return known;
        /* The two spellings of --clusters are one option. */
        if (text_starts(known->name, name) && !text_equal(known->name, "cluster")) {
            found = known;
            matches++;
        }
    }
    return matches == 1 ? found : NULL;
}

static const struct known_option *find_letter(char letter)
{
    for (size_t i = 0; i < COUNT_OF(KNOWN); i++)
        if (KNOWN[i].letter == letter)
            return &KNOWN[i];
    return NULL;
}

struct parser {
    struct arena *arena;
    struct words words;
    size_t at;
    struct sbatch_options options;
    bool is_interactive;
};

/* `attached` is the value if it is in the option's own word, and else NULL. */
static void add_option(struct parser *parser, const struct known_option *known, const char *name,
                       const char *word, char *attached)
{
    struct sbatch_option option = {.name = known ? known->name : name,
                                   .value = text_or_empty(attached),
                                   .component = parser->options.component_count - 1};
    bool has_next = parser->at < parser->words.count;
    words_add(parser->arena, &option.words, word);
    /* An unknown letter is most likely qsub's, and has a value. */
    if ((known ? known->value == REQUIRED : word[1] != '-') && !attached && has_next) {
        option.value = parser->words.items[parser->at++];
        words_add(parser->arena, &option.words, option.value);
    }
    option.is_unsure = !known && !attached && has_next && word[1] == '-';
    ARENA_PUSH(parser->arena, parser->options.items, parser->options.count, option);
}

static void read_option_word(struct parser *parser)
{
    char *word = parser->words.items[parser->at++];
    if (word[1] == '-') {
        char *value = arena_strdup(parser->arena, word + 2);
        const char *name = strsep(&value, "=");
        const struct known_option *own = parser->is_interactive ? find_interactive(0, name) : NULL;
        add_option(parser, own ? own : find_name(name), name, word, value);
        return;
    }
    for (char *rest = word + 1; *rest; rest++) {
        const struct known_option *own =
            parser->is_interactive ? find_interactive(*rest, "") : NULL;
        const struct known_option *known = own ? own : find_letter(*rest);
        bool is_switch = known && known->value == SWITCH;
        char *alone = arena_printf(parser->arena, "-%.*s", is_switch ? 1 : (int)strlen(rest), rest);
        add_option(parser, known, alone, alone, !is_switch && rest[1] ? rest + 1 : NULL);
        if (!is_switch)
            return;
    }
}

static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] && !text_equal(word, "--");
}

struct sbatch_options sbatch_parse_arguments_of(struct arena *arena, const char *program,
                                                struct words arguments)
{
    struct parser parser = {
        arena, arguments, 0, {.component_count = 1}, !text_equal(program, "sbatch")};
    while (parser.at < arguments.count) {
        if (is_option(arguments.items[parser.at])) {
            read_option_word(&parser);
        } else if (text_equal(arguments.items[parser.at], ":")) {
            parser.options.component_count++;
            parser.at++;
        } else {
            break;
        }
    }
    parser.options.word_count = parser.at;
    return parser.options;
}

struct sbatch_options sbatch_parse_arguments(struct arena *arena, struct words arguments)
{
    return sbatch_parse_arguments_of(arena, "sbatch", arguments);
}

/* Quotes and backslashes keep a word together, and a # starts a comment. */
static void split_directive(struct arena *arena, const char *line, struct words *words)
{
    while (*(line += strspn(line, " \t\r")) && *line != '#') {
        struct text word = {.arena = arena};
        for (char quote = 0; *line && (quote || !(isspace((unsigned char)*line) || *line == '#'));
             line++) {
            if (*line == '\\' && line[1])
                text_append(&word, ++line, 1);
            else if (quote ? *line == quote : *line == '"' || *line == '\'')
                quote = quote ? 0 : *line;
            else
                text_append(&word, line, 1);
        }
        words_add(arena, words, text_string(&word));
        line += isspace((unsigned char)*line) != 0;
    }
}

struct sbatch_options sbatch_parse_directives(struct arena *arena, const char *script)
{
    struct parser parser = {arena, {0}, 0, {.component_count = 1}, false};
    struct words lines = text_split(arena, text_or_empty(script), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        char first = lines.items[i][strspn(lines.items[i], " \t\r")];
        if (first && first != '#')
            break;
        if (text_starts(lines.items[i], DIRECTIVE))
            split_directive(arena, lines.items[i] + strlen(DIRECTIVE), &parser.words);
    }
    /* Any other word is the value of an unknown option, or a mistake that sbatch reports. */
    while (parser.at < parser.words.count) {
        const char *word = parser.words.items[parser.at];
        if (is_option(word)) {
            read_option_word(&parser);
            continue;
        }
        parser.options.component_count +=
            strcasecmp(word, "hetjob") == 0 || strcasecmp(word, "packjob") == 0;
        parser.at++;
    }
    return parser.options;
}

struct sbatch_options sbatch_parse_environment(struct arena *arena, const char *prefix)
{
    struct sbatch_options options = {.component_count = 1};
    for (size_t i = 0; i < COUNT_OF(KNOWN); i++) {
        const char *variable = KNOWN[i].variable;
        struct sbatch_option option = {
            .name = KNOWN[i].name,
            .value = variable ? getenv(arena_printf(arena, "%s_%s", prefix, variable)) : NULL};
        if (option.value)
            ARENA_PUSH(arena, options.items, options.count, option);
    }
    return options;
}

char *sbatch_value(struct sbatch_options options, const char *name)
{
    for (size_t i = options.count; i-- > 0;)
        if (text_equal(options.items[i].name, name))
            return options.items[i].value;
    return NULL;
}

int64_t sbatch_time_limit(const char *text)
{
    int64_t seconds;
    return text_is_digit(text[0]) && compat_slurm_length(text, &seconds) && seconds ? seconds
                                                                                    : INT64_MAX;
}
