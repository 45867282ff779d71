#include "cli/cli.h"

#include <stdio.h>
#include <stdlib.h>

#define FLAG_NAME(constant, name, argument) name,
#define FLAG_ARGUMENT(constant, name, argument) argument,

const char *flag_name(enum flag flag)
{
    static const char *const names[] = {FLAGS(FLAG_NAME)};
    return names[flag];
}

const char *flag_argument(enum flag flag)
{
    static const char *const arguments[] = {FLAGS(FLAG_ARGUMENT)};
    return arguments[flag];
}

#define FORMAT(cli, format, text) \
    do { \
        va_list arguments; \
        va_start(arguments, format); \
        (text) = text_escape((cli)->arena, arena_vprintf((cli)->arena, format, arguments), "\n"); \
        va_end(arguments); \
    } while (0)

void cli_print_json(struct cli *cli, json_object *json)
{
    fputs(json_finish(cli->arena, json, true), stdout);
}

void cli_print_document(struct cli *cli, const char *key, const char *text)
{
    if (!cli->json) {
        fputs(text, stdout);
        return;
    }
    json_object *json = json_object_new_object();
    json_put_text(json, key, text);
    cli_print_json(cli, json);
}

static void add_suggestion(struct arena *arena, json_object *array, const Suggestion *suggestion)
{
    json_object *item = json_add_object(array);
    struct text shares = {.arena = arena};
    PB_EACH (Share, share, suggestion, shares) {
        text_separate(&shares, ",");
        text_addf(&shares, "%s:%u", share->partition, share->count);
    }
    if (suggestion->start)
        json_put_time(arena, item, "start", suggestion->start);
    if (shares.length)
        json_put_text(item, "nodes", shares.bytes);
    else if (suggestion->nodes)
        json_put_number(item, "nodes", suggestion->nodes);
}

void cli_fail_as(struct cli *cli, const Reply *reply)
{
    const Failure *failure = reply->failure;
    const char *message =
        arena_printf(cli->arena, "%s%s", text_or_empty(cli->context), failure->message);
    cli->is_quiet = false;
    if (cli->json) {
        json_object *json = json_object_new_object(), *error = json_object_new_object();
        json_put(json, "error", error);
        json_put_text(error, "code", failure->code);
        json_put_text(error, "message", message);
        json_object *jobs = reply->n_jobs ? json_put_array(error, "jobs") : NULL;
        PB_EACH (Job, job, reply, jobs)
            json_object_array_add(jobs, render_job(cli->arena, job));
        json_object *suggestions =
            failure->n_suggestions ? json_put_array(error, "suggestions") : NULL;
        PB_EACH (Suggestion, suggestion, failure, suggestions)
            add_suggestion(cli->arena, suggestions, suggestion);
        cli_print_json(cli, json);
    } else {
        cli_warn(cli, "%s", message);
    }
    exit((int)failure->status);
}

void cli_fail(struct cli *cli, enum exit_status status, const char *code, const char *format, ...)
{
    Reply *reply = PB_NEW(cli->arena, reply);
    FORMAT(cli, format, reply->failure->message);
    reply->failure->status = (Failure__Status)status;
    reply->failure->code = pb_text(code);
    cli_fail_as(cli, reply);
}

void cli_warn(struct cli *cli, const char *format, ...)
{
    const char *text;
    if (cli->is_quiet)
        return;
    FORMAT(cli, format, text);
    fflush(stdout);
    fprintf(stderr, "resv: %s\n", text);
}

void cli_print(struct cli *cli, const char *format, ...)
{
    const char *text;
    FORMAT(cli, format, text);
    fputs(text, stdout);
}

char *cli_value(struct cli *cli, enum flag flag)
{
    struct words values = cli->flags[flag];
    for (size_t i = 1; i < values.count; i++)
        if (!text_equal(values.items[i], values.items[0]))
            cli_bad_input(cli, "--%s is given twice, as '%.60s' and '%.60s'; give it once",
                          flag_name(flag), values.items[0], values.items[i]);
    return values.count ? values.items[0] : NULL;
}

void cli_exclude(struct cli *cli, enum flag one, enum flag other)
{
    if (cli_has(cli, one) && cli_has(cli, other))
        cli_bad_input(cli, "--%s and --%s do not go together; give one of them", flag_name(one),
                      flag_name(other));
}

struct config *cli_config(struct cli *cli)
{
    struct error error;
    const char *file =
        cli_has(cli, FLAG_CONFIG) ? cli_value(cli, FLAG_CONFIG) : getenv("RESV_CONFIG");
    bool named = file && file[0];
    if (!cli->config && !(cli->config = config_read(named ? file : CONFIG_DEFAULT_FILE, &error)))
        cli_fail(cli, EXIT_BAD_INPUT, "bad_config", "%s%s", error.text,
                 named ? "" : "; name a peer's resvd.json with --config or RESV_CONFIG");
    return cli->config;
}
