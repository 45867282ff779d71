/* The commands by task, with their flags and help. Each table ends with a command that has no name.
 *
 * Help is for someone who has never seen resv. Write whole phrases, and say what a flag does in
 * this command. Lines are wrapped when they are printed, except those that start with a space. */
#pragma once

#include "cli/verbs.h"

#define COMPLETE_HELP(things) \
    "exit with status 3 if a server does not answer, rather than warn and show the other " things

/* The flags that a command takes, as {FLAG_NAME, "what it does here"}, in the order of its help. */
#define TAKES(...) ((const struct flag_use[]){__VA_ARGS__, {0}})

extern const struct verb BOOKING_VERBS[];
extern const struct verb CHANGING_VERBS[];
extern const struct verb REQUEST_VERBS[];
extern const struct verb VIEWING_VERBS[];
extern const struct verb JOB_VERBS[];
extern const struct verb ROUTING_VERBS[];
extern const struct verb MONITORING_VERBS[];
extern const struct verb WEB_VERBS[];
extern const struct verb SETUP_VERBS[];
extern const struct verb COMPAT_VERBS[];

#define TIME_FORMS \
    "A TIME is written like 2027-03-01T08:00, 'tomorrow 08:00', 18:30 or +2h. A LENGTH is " \
    "written like 90m, 2h30m, 3d or 02:00:00."

#define HOST_FORMS \
    "A list of hosts is written like 'n[01-10,15]', or as @FILE with one host on each line. If " \
    "two partitions have a host of the same name, write PARTITION:LIST."

#define ZONE_OF_TIMES "read the times that you give in this time zone (default: yours)"

#define VERBOSE_HELP \
    "also show the names in the schedulers, and the servers that manage and store it"
