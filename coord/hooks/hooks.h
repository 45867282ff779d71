/* A site's hooks, and mail. Callbacks never come from within the call. */
#pragma once

#include <uv.h>

#include "config/config.h"

/* It lives as long as the process. */
struct hooks *hooks_create(uv_loop_t *loop);
void hooks_stop(struct hooks *hooks);

/* `refusal` is NULL unless an `admit` hook said no, and is borrowed. */
typedef void hooks_done_fn(void *context, const char *refusal);

/* Runs the hooks for the record's first notice, one after the other, and then sends its mail.
 * A failure is logged and not tried again. Copies what it needs. */
void hooks_notify(struct hooks *hooks, const struct config *config, const Record *record,
                  hooks_done_fn *done, void *context);

/* Puts a create or alter to the `admit` hooks. One that fails or times out refuses it.
 * Returns false, and never calls `done`, if no hook has a say. */
bool hooks_admit(struct hooks *hooks, const struct config *config, const Request *request,
                 hooks_done_fn *done, void *context);
