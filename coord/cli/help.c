#include "cli/help.h"

#include "cli/verbs.h"

#define WIDTH 80
#define FLAG_TEXT_COLUMN 26
#define USAGE_INDENT 11

/* An option in square brackets is one word, so that no line ends inside it. */
static size_t word_length(const char *text)
{
    size_t length = text[0] == '[' ? strcspn(text, "]") : 0;
    return length + strcspn(text + length, " ");
}

/* Prints the text after `lead`, and indents the lines that follow the first. */
static void print_wrapped(struct cli *cli, const char *lead, const char *text, int indent)
{
    size_t column = strlen(lead);
    cli_print(cli, "%s", lead);
    for (const char *word = text; *word; word += strspn(word, " ")) {
        size_t length = word_length(word);
        if (word != text && column + 1 + length > WIDTH) {
            cli_print(cli, "\n%*s", indent, "");
            column = (size_t)indent;
        } else if (word != text) {
            cli_print(cli, " ");
            column++;
        }
        cli_print(cli, "%.*s", (int)length, word);
        column += length;
        word += length;
    }
    cli_print(cli, "\n");
}

/* Each line is a paragraph, but one that starts with a space is printed as it is. */
static void print_paragraphs(struct cli *cli, const char *text)
{
    while (*text) {
        const char *line = arena_strndup(cli->arena, text, strcspn(text, "\n"));
        if (line[0] == ' ')
            cli_print(cli, "%s\n", line);
        else
            print_wrapped(cli, "", line, 0);
        text += strlen(line);
        text += *text == '\n';
    }
}

static void print_examples(struct cli *cli, const char *examples)
{
    struct words lines = text_split(cli->arena, examples, "\n");
    cli_print(cli, "\nExample%s:\n", text_plural(lines.count));
    for (size_t i = 0; i < lines.count; i++)
        cli_print(cli, "  %s\n", lines.items[i]);
}

static void print_flags(struct cli *cli, const char *title, const struct flag_use *uses)
{
    cli_print(cli, "\n%s:\n", title);
    for (const struct flag_use *use = uses; use->help; use++) {
        const char *argument = use->argument ? use->argument : flag_argument(use->flag);
        const char *label = arena_printf(cli->arena, "  --%s%s%s  ", flag_name(use->flag),
                                         argument ? " " : "", text_or_empty(argument));
        print_wrapped(cli, arena_printf(cli->arena, "%-*s", FLAG_TEXT_COLUMN, label), use->help,
                      FLAG_TEXT_COLUMN);
    }
}

static void print_commands(struct cli *cli)
{
    print_paragraphs(cli, "usage: resv COMMAND [FLAGS]\n\n"
                          "Reserve nodes across several Slurm or PBS servers, all or nothing. The "
                          "nodes of one server are "
                          "called a partition; Slurm would call them a cluster.");
    print_examples(cli,
                   "resv create --nodes 24 --start 'tomorrow 08:00' --duration 4h --name climate\n"
                   "resv submit climate -- job.sh\n"
                   "resv list\n");
    for (const struct verb_group *group = VERB_GROUPS; group->title; group++) {
        cli_print(cli, "\n%s:\n", group->title);
        for (const struct verb *verb = group->verbs; verb->name; verb++)
            cli_print(cli, "  %-12s %s\n", verb->name, verb->summary);
    }
    print_paragraphs(cli, "\n'resv COMMAND --help' shows a command's examples and flags.\n"
                          "'resv --version' prints the version.\n\n"
                          "Exit status:\n"
                          "  0: done\n"
                          "  1: refused, and nothing changed\n"
                          "  2: bad input, and nothing changed\n"
                          "  3: the outcome is unknown, or resvd cannot be reached");
}

void help_print(struct cli *cli)
{
    const struct verb *verb = cli->verb;
    if (!verb) {
        print_commands(cli);
        return;
    }
    print_wrapped(cli, "usage: resv ", arena_printf(cli->arena, "%s %s", verb->name, verb->usage),
                  USAGE_INDENT);
    cli_print(cli, "\n%c%s.\n", verb->summary[0] - 'a' + 'A', verb->summary + 1);
    print_examples(cli, verb->examples);
    cli_print(cli, "\n");
    print_paragraphs(cli, verb->details);
    if (verb->flags)
        print_flags(cli, "Flags", verb->flags);
    print_flags(cli, "Flags of every command", COMMON_FLAGS);
}
