/* What resv needs from a cloud: list a pool's instances, start and destroy them, and reserve
 * capacity. A provider decides nothing, and retries nothing. */
#pragma once

#include "config/config.h"
#include "http/http.h"

/* The answer is borrowed. */
typedef void providers_done_fn(void *context, const CloudAnswer *answer);

/* It lives as long as the process. Commands that run at its end are left to finish. */
struct providers *providers_create(uv_loop_t *loop, struct http *http);

/* The next call reads the credentials again. */
void providers_forget_credentials(struct providers *providers);

/* Takes a packed CloudCall, and copies what it needs. `done` is never called from within this. */
void providers_call(struct providers *providers, const struct config *config, Bytes packed,
                    providers_done_fn *done, void *context);

/* Blocks. Whether the clouds would take the pools' user data. */
bool providers_check_files(const struct config *config, struct error *error);
