/* Issues the tokens of the HTTP API. */
#pragma once

#include "daemon/shell.h"

/* Carries out an EFFECT_TOKEN, whose user the core has checked. It does not step the core. */
void tokens_answer(struct shell *shell, const struct effect *effect);
