#include "cli/verbs.h"

#include "cli/verbs/groups.h"

const struct verb_group VERB_GROUPS[] = {
    {"Book nodes", BOOKING_VERBS},
    {"Change or cancel a reservation", CHANGING_VERBS},
    {"Answer the requests of users", REQUEST_VERBS},
    {"See what is reserved", VIEWING_VERBS},
    {"Run jobs in a reservation", JOB_VERBS},
    {"Bring the job commands of Slurm and PBS to a reservation", ROUTING_VERBS},
    {"Use the web page and the HTTP API", WEB_VERBS},
    {"Monitor the site", MONITORING_VERBS},
    {"Set up and maintain the servers", SETUP_VERBS},
    {"Use the syntax of Slurm or PBS", COMPAT_VERBS},
    {0},
};

const struct flag_use COMMON_FLAGS[] = {
    {FLAG_JSON, "print the result, or the error, as JSON"},
    {FLAG_CONFIG, "find resvd through this file (default: $RESV_CONFIG, or resvd.json or "
                  "client.json in /etc/resv)"},
    {FLAG_HELP, "print this help"},
    {0},
};

const struct verb *verb_named(const char *name)
{
    for (const struct verb_group *group = VERB_GROUPS; group->title; group++)
        for (const struct verb *verb = group->verbs; verb->name; verb++)
            if (text_equal(verb->name, name))
                return verb;
    return NULL;
}
