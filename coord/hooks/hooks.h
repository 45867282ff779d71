/* Runs a site's hooks, and sends mail. A callback is never called before the call that takes it
 * returns. */
#pragma once

#include <uv.h>

#include "config/config.h"

/* It lives as long as the process. */
struct hooks *hooks_create(uv_loop_t *loop);
void hooks_stop(struct hooks *hooks);

/* `refusal` is NULL unless an `admit` hook said no, and is borrowed. */
typedef void hooks_done_fn(void *context, const char *refusal);

/* Runs the hooks for the record's first pending event, one after the other, and then sends its
 * mail. A failure is logged and not tried again. Copies what it needs. */
void hooks_notify(struct hooks *hooks, const struct config *config, const Record *record,
                  hooks_done_fn *done, void *context);

/* Asks the `admit` hooks. One that fails or times out refuses. Copies what it needs. */
void hooks_admit(struct hooks *hooks, const struct config *config, const AdmitCall *call,
                 hooks_done_fn *done, void *context);
