/* The qsub command that puts a job into a reservation. */
#include "base/invariant.h"
#include "base/quantity.h"
#include "cli/submit/pbs/pbs_job.h"

/* resv needs the id, so it is resv that keeps quiet for -z. */
static void add_users_options(struct cli *cli, const struct submission *submission,
                              struct command *command)
{
    struct qsub_options typed = qsub_parse_arguments(cli->arena, cli->passed_on);
    const char *depend = qsub_setting(cli->arena, typed, 'W', "depend");
    if (submission->dependency && !depend)
        words_add(cli->arena, &command->argv,
                  arena_printf(cli->arena, "-Wdepend=%s", submission->dependency));
    for (size_t i = 0; i < typed.count; i++) {
        struct qsub_option *option = &typed.items[i];
        if (submission->dependency && depend && option->letter == 'W')
            option->value = text_replace(cli->arena, option->value, depend, submission->dependency);
        if (option->letter == QSUB_WRAP || option->letter == QSUB_PARSABLE || option->letter == 'z')
            continue;
        words_add(cli->arena, &command->argv,
                  arena_printf(cli->arena, "-%c%s", option->letter,
                               option->is_apart ? "" : option->value));
        if (option->is_apart)
            words_add(cli->arena, &command->argv, option->value);
    }
}

static void add_variables(struct arena *arena, const struct submission *submission,
                          struct command *command)
{
    struct text exports = {.arena = arena};
    text_add(&exports, text_or_empty(request_of(submission)->exports));
    /* With -V the environment wins, and within another job it has that one's values. */
    words_add(arena, &command->settings, "RESV_SHARD");
    words_add(arena, &command->settings, "RESV_HOSTS");
    for (size_t i = 0; i < submission->variables.count; i++) {
        /* With commas in them, values come through only in quotes. */
        const char *variable = submission->variables.items[i], *value = strchr(variable, '=') + 1;
        text_separate(&exports, ",");
        text_addf(&exports, "%.*s'%s'", (int)(value - variable), variable, value);
        words_add(arena, &command->settings, variable);
    }
    words_add(arena, &command->argv, "-v");
    words_add(arena, &command->argv, text_string(&exports));
}

/* PBS starts a job whatever its walltime, so none is set: an extension then extends the job too. */
static void warn_if_too_long(struct cli *cli, const struct submission *submission)
{
    const struct target *target = submission->target;
    PB_EACH (Native, native, target->report, natives) {
        int64_t left = native->end - MAX(native->start, cli->now);
        PB_EACH (Piece, piece, native, pieces)
            if (text_equal(piece->name, target->native) &&
                request_of(submission)->common.needs->time > left)
                cli_warn(cli, "the job asks for %s, but PBS ends it with the reservation, after %s",
                         duration_format(cli->arena, request_of(submission)->common.needs->time),
                         duration_format(cli->arena, MAX(left, 0)));
    }
}

static void add_words(struct arena *arena, struct command *command, const char *words)
{
    words_add_copies(arena, &command->argv, text_split(arena, words, " "));
}

void qsub_compose(struct cli *cli, const struct submission *submission, const char *remote,
                  struct command *command)
{
    struct arena *arena = cli->arena;
    const struct qsub_request *request = request_of(submission);
    const char *queue = arena_printf(arena, "-q %s%s%s", submission->target->native,
                                     remote ? "@" : "", text_or_empty(remote));
    if (request->is_interactive)
        cli_bad_input(cli, "resv submits no interactive jobs; run: qsub -I %s", queue);
    cli->is_quiet |= request->is_quiet;
    warn_if_too_long(cli, submission);
    /* The queue is named last so that it wins, and also first in case a misread option takes the
     * last one as its value. */
    add_words(arena, command, queue);
    add_users_options(cli, submission, command);
    add_variables(arena, submission, command);
    if (submission->nodes)
        add_words(arena, command,
                  arena_printf(arena, "-l select=%u -l place=scatter", submission->nodes));
    add_words(arena, command, submission->held ? "-h" : "");
    add_words(arena, command, queue);
    for (size_t i = request->option_count; i < cli->passed_on.count; i++)
        words_add(arena, &command->argv, cli->passed_on.items[i]);
    /* qsub has no --wrap, but takes a script on its standard input. */
    if (request->wrap)
        command->input = arena_printf(arena, "%s\n", request->wrap);
}
