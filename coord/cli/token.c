/* token and web. */
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/verbs.h"

static const Reply *ask_for_token(struct cli *cli, bool for_link)
{
    Request *request = client_request(cli->arena, REQUEST__BODY_TOKEN, "");
    TokenRequest *token = request->token = PB_NEW(cli->arena, token_request);
    token->user = text_or_empty(cli_value(cli, FLAG_USER));
    token->lifespan = input_length(cli, FLAG_LIFESPAN);
    token->for_link = for_link;
    if (cli_has(cli, FLAG_USER) && !token->user[0])
        cli_bad_input(cli, "--user is empty; name a user, or leave it out");
    if (cli_has(cli, FLAG_LIFESPAN) && !token->lifespan)
        cli_bad_input(cli, "--lifespan must be more than zero");
    input_warn_of_unknown_users(cli, FLAG_USER);
    return ask(cli, request);
}

static void print_secret(struct cli *cli, const char *key, const char *text, int64_t expires_at)
{
    if (!cli->json) {
        cli_print(cli, "%s\n", text);
        return;
    }
    json_object *json = json_object_new_object();
    json_put_text(json, key, text);
    json_put_time(cli->arena, json, "expires", expires_at);
    cli_print_json(cli, json);
}

void verb_token(struct cli *cli)
{
    const Reply *reply = ask_for_token(cli, false);
    print_secret(cli, "token", reply->token, reply->token_expires_at);
}

void verb_web(struct cli *cli)
{
    const Reply *reply = ask_for_token(cli, true);
    print_secret(cli, "url", reply->link, reply->token_expires_at);
}
