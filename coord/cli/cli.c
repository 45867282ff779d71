#include "cli/cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "config/client_file.h"
#include "view/outcome.h"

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

void cli_fail_as(struct cli *cli, const Reply *reply)
{
    cli->is_quiet = false;
    if (cli->json)
        cli_print_json(cli, render_failure(cli->arena, reply));
    else
        cli_warn(cli, "%s", reply->failure->message);
    exit((int)reply->failure->status);
}

void cli_fail_with(struct cli *cli, Failure *failure)
{
    Reply *reply = PB_NEW(cli->arena, reply);
    reply->failure = failure;
    cli_fail_as(cli, reply);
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

static const char *default_file(void)
{
    bool has_no_peer = access(CONFIG_DEFAULT_FILE, F_OK) != 0;
    return has_no_peer && access(CLIENT_DEFAULT_FILE, F_OK) == 0 ? CLIENT_DEFAULT_FILE
                                                                 : CONFIG_DEFAULT_FILE;
}

struct config *cli_config(struct cli *cli)
{
    if (cli->config)
        return cli->config;
    struct error error;
    const char *file =
        cli_has(cli, FLAG_CONFIG) ? cli_value(cli, FLAG_CONFIG) : getenv("RESV_CONFIG");
    bool named = file && file[0];
    if (!(cli->config = config_parse_any(named ? file : default_file(), NULL, &error)))
        cli_fail(cli, EXIT_BAD_INPUT, "bad_config", "%s%s", error.text,
                 named ? ""
                       : "; name a peer's resvd.json with --config or RESV_CONFIG. A login node "
                         "needs " CLIENT_DEFAULT_FILE ", from 'resv client-conf'");
    if (config_is_client(cli->config)) {
        client_file_find_home(cli->config);
        cli->client.remote = remote_create(cli->config);
    }
    return cli->config;
}

struct config *cli_peer_config(struct cli *cli)
{
    struct config *config = cli_config(cli);
    if (config_is_client(config))
        cli_fail(cli, EXIT_BAD_INPUT, "needs_peer",
                 "'resv %s' needs a peer's own files, and %s is a login node's; run it on a host "
                 "with resvd",
                 cli->verb->name, config->file);
    return config;
}

const struct client *cli_client(struct cli *cli)
{
    const struct config *config = cli_config(cli);
    cli->client = (struct client){.socket = config->socket,
                                  .config_file = config->file,
                                  .remote = cli->client.remote,
                                  .horizon = config->core.horizon,
                                  .self_service_nodes = config->core.self_service.max_nodes};
    return &cli->client;
}
