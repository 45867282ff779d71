/* Booking, for every front end of the command. */
#pragma once

#include "cli/cli.h"
#include "client/create.h"

/* Returns the reply, which may be a failure. With --dry-run it books nothing. */
Reply *book_order(struct cli *cli, const struct order *order);
