/* resvd.json. docs/configuration.md describes the keys. */
#pragma once

#include "base/quantity.h"
#include "config/auth.h"
#include "config/cluster.h"
#include "core/core.h"
#include "sched/scheduler.h"

#define CONFIG_DEFAULT_FILE "/etc/resv/resvd.json"
#define CONFIG_DEFAULT_HORIZON (90 * DAY)

struct hook {
    struct words events, command;
    int64_t timeout_ms;
};

/* A scheduler's configuration file on this host, for sending jobs to another partition. */
struct local_gateway {
    char *partition, *conf;
};

/* What a partition's scheduler calls itself. */
struct cluster_name {
    char *partition, *cluster;
};

/* Paths are absolute. */
struct config {
    struct arena *arena;
    char *file, *cluster_file, *key_file, *data, *socket, *listen, *http, *hosts_file;
    char *clients_listen, *munge_socket; /* "" if not given */
    struct scheduler_config scheduler;
    struct auth_config auth;
    struct hook *hooks;
    size_t hook_count;
    struct words operators;
    struct words request_mail; /* the addresses and @groups that hear of requests */
    struct words sendmail;     /* none unless it is given */
    struct local_gateway *gateways;
    size_t gateway_count;
    struct cluster cluster;  /* empty until config_read_cluster */
    struct core_config core; /* its members too come from there; the daemon sets its gateway */

    /* Only a client file has these. */
    struct cluster servers; /* with their addresses for clients */
    struct cluster_name *cluster_names;
    size_t cluster_name_count;
    bool is_home_certain; /* this host's scheduler commands are known to go to core.partition */
};

/* The caller owns the result; NULL on failure. Destroy accepts NULL. */
struct config *config_read(const char *file, struct error *error);
struct config *config_parse(const char *file, const char *text, struct error *error);
void config_destroy(struct config *config);

/* The same for a file that may also be a client file. With a NULL text it reads the file. */
struct config *config_parse_any(const char *file, const char *text, struct error *error);

static inline bool config_is_client(const struct config *config)
{
    return config->servers.count > 0;
}

/* The cluster file must list this peer. */
bool config_read_cluster(struct config *config, struct error *error);
