#include "cli/sbatch.h"

#include <stdlib.h>

#include "base/files.h"
#include "base/invariant.h"
#include "base/limits.h"

/* sbatch's options that take no value in a word of its own. */
static const char SHORT_SWITCHES[] = "hHkOQsvVW";
static char *const LONG_SWITCHES[] = {
    "contiguous", "exclusive", "get-user-env",  "help",       "hold",          "ignore-pbs",
    "nice",       "no-kill",   "no-requeue",    "overcommit", "oversubscribe", "parsable",
    "propagate",  "quiet",     "reboot",        "requeue",    "spread-job",    "stepmgr",
    "test-only",  "usage",     "use-min-nodes", "verbose",    "version",       "wait"};

static void note(struct sbatch_wishes *wishes, const char *name, char *value)
{
    if (text_equal(name, "N") || text_equal(name, "nodes")) {
        char *unit;
        unsigned long count = strtoul(value, &unit, 10);
        wishes->nodes = (uint32_t)MIN(
            MIN(count, HOSTS_MAX) * (*unit == 'k' || *unit == 'K' ? 1024 : 1), HOSTS_MAX);
    } else if ((text_equal(name, "w") || text_equal(name, "nodelist")) && !strchr(value, '/')) {
        wishes->hosts = value;
    } else if (text_equal(name, "export")) {
        wishes->exports = value;
    } else if (text_equal(name, "p") || text_equal(name, "partition")) {
        wishes->names_queue = true;
    } else if (text_equal(name, "wrap")) {
        wishes->has_script = true;
    } else if (text_equal(name, "M") || text_equal(name, "clusters") ||
               text_equal(name, "reservation")) {
        wishes->forbidden = name[1] ? name : "clusters";
    }
}

/* Returns how many words were options. */
static size_t read_options(struct arena *arena, struct words words, struct sbatch_wishes *wishes)
{
    size_t at = 0;
    for (; at < words.count && words.items[at][0] == '-' && !text_equal(words.items[at], "--");
         at++) {
        bool is_long = words.items[at][1] == '-';
        char *rest =
            words.items[at] + 1 + (is_long ? 1 : strspn(words.items[at] + 1, SHORT_SWITCHES));
        size_t length = is_long ? strcspn(rest, "=") : *rest != '\0';
        const char *name = arena_strndup(arena, rest, length);
        if (rest[length])
            note(wishes, name, rest + length + is_long);
        else if (length && !words_have(LONG_SWITCHES, COUNT_OF(LONG_SWITCHES), name) &&
                 at + 1 < words.count)
            note(wishes, name, words.items[++at]);
    }
    return at;
}

static void read_directives(struct arena *arena, const char *script, struct sbatch_wishes *wishes)
{
    struct words lines = text_split(arena, script, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = text_trim(arena, lines.items[i]);
        if (line[0] && line[0] != '#')
            break;
        if (text_starts(line, "#SBATCH"))
            read_options(arena, text_split(arena, line + strlen("#SBATCH"), " \t\"'"), wishes);
    }
}

struct sbatch_wishes sbatch_read(struct arena *arena, struct words arguments, const char *script)
{
    struct sbatch_wishes probe = {0}, wishes = {0};
    struct error error;
    size_t count = read_options(arena, arguments, &probe);
    if (count < arguments.count)
        script = files_read_text(arena, arguments.items[count], CONFIG_BYTES_MAX, &error);
    read_directives(arena, script ? script : "", &wishes);
    /* The command line wins, also over a reservation that the script names. */
    if (wishes.forbidden && text_equal(wishes.forbidden, "reservation"))
        wishes.forbidden = NULL;
    wishes.option_count = read_options(arena, arguments, &wishes);
    wishes.has_script |= count < arguments.count;
    return wishes;
}
