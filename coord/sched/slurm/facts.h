/* What Slurm prints about its settings, queues and associations. Pure. The readers may cut the text
 * up, and their results may borrow from it. */
#pragma once

#include "base/error.h"
#include "proto/pb.h"

#define SLURM_RELEASE(year, month, patch) ((year)*10000U + (month)*100U + (patch))

/* The first release of Slurm with each behaviour. */
#define SLURM_KEEPS_COMMENTS SLURM_RELEASE(23, 2, 0)
#define SLURM_ADDS_NODES SLURM_RELEASE(23, 2, 0)        /* to a reservation, with Nodes+= */
#define SLURM_INHERITS_ACCOUNTS SLURM_RELEASE(23, 2, 0) /* in AllowAccounts and DenyAccounts */
#define SLURM_PAIRS_ALL SLURM_RELEASE(23, 2, 3) /* associations of a named user and account */
#define SLURM_GUARDS_JOBS SLURM_RELEASE(23, 11, 0)
#define SLURM_RESERVES_GPUS SLURM_RELEASE(23, 11, 0) /* and takes TRESPerNode */
#define SLURM_REJECTS_NOBODY SLURM_RELEASE(25, 11, 0)

/* Who may submit to a queue. An empty list sets no limit. */
struct slurm_queue {
    char *name;
    struct words allow_groups, allow_accounts, deny_accounts, allow_qos, deny_qos;
    bool root_only;
};

struct slurm_facts {
    uint32_t release;
    char *cluster, *slurm_user;
    bool has_accounting, enforces_associations, enforces_qos;
    bool limits_rate; /* of requests from all but root and SlurmUser */
    struct words private_data;
    struct slurm_queue *queues;
    size_t queue_count;
};

/* scontrol show config, with SLURM_TIME_FORMAT=%s */
bool slurm_read_config(struct arena *arena, char *text, struct slurm_facts *facts,
                       Inventory *inventory, struct error *error);

/* scontrol -o show partition */
void slurm_read_partitions(struct arena *arena, char *text, struct slurm_facts *facts,
                           Inventory *inventory);

/* Slurm lets these two into every reservation, and lets them do everything. */
bool slurm_is_privileged(const struct slurm_facts *facts, const char *user);

struct slurm_association {
    char *account;
    char *user; /* "" for the account's own */
    int64_t uid;
    char *queue;                            /* "" if it is for all */
    struct words qos;                       /* from slurm_read_qos */
    const struct slurm_association *parent; /* an account's own; NULL at the top */
};

enum slurm_level {
    SLURM_LEVEL_NONE,
    SLURM_LEVEL_OPERATOR,
    SLURM_LEVEL_ADMINISTRATOR,
};

struct slurm_user {
    char *name;
    char *default_account; /* "" if the user has none on this cluster */
    enum slurm_level level;
};

struct slurm_accounting {
    struct slurm_association *associations; /* sorted by uid, so the accounts' own come first */
    size_t count;
    struct slurm_user *users;
    size_t user_count;
};

/* scontrol -o show assoc_mgr */
struct slurm_accounting slurm_read_accounting(struct arena *arena, char *text);

/* sacctmgr -nP show association format=SLURM_QOS_FORMAT */
#define SLURM_QOS_FORMAT "user,account,partition,qos"
void slurm_read_qos(struct arena *arena, char *text, struct slurm_accounting *accounting);

/* NULL if Slurm has no record of the user. */
const struct slurm_user *slurm_find_user(const struct slurm_accounting *accounting,
                                         const char *name);

enum slurm_level slurm_level_of(const struct slurm_facts *facts,
                                const struct slurm_accounting *accounting, const char *user);
