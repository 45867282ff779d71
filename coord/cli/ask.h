/* Requests to the daemon. Unless a function says otherwise, it fails the run if the request fails.
 */
#pragma once

#include "cli/cli.h"
#include "client/client.h"

/* Returns a failure like any other reply. */
Reply *ask_and_see(struct cli *cli, const Request *request);

Reply *ask(struct cli *cli, const Request *request);

/* About the reservation that the first argument names. */
Reply *ask_about(struct cli *cli, Request__BodyCase body);

Record *ask_record_in(struct cli *cli, const Reply *reply);

/* The newest record of each reservation, by start. Warns of the peers that gave no answer, or
 * with --complete fails. */
Record **ask_list(struct cli *cli, bool with_past, size_t *count);

void ask_warn_of_silent(struct cli *cli, char *const *peers, size_t count);

/* Fails with the code "incomplete" if there are any. `cure` says how to do without them. */
void ask_require_all(struct cli *cli, struct words silent, const char *cure);
