#include "daemon/tokens.h"

void tokens_answer(struct shell *shell, const struct effect *effect)
{
    clients_fail(shell->clients, effect->ticket, FAILURE__STATUS__REFUSED, "no_auth",
                 "this peer issues no tokens");
}
