/* The commands. Each prints its result, or fails and does not return. */
#pragma once

#include "cli/cli.h"

/* The commands for one kind of task. */
struct verb_group {
    const char *title;
    const struct verb *verbs; /* ends with one that has no name */
};

/* In the order of --help. Ends with one that has no title. */
extern const struct verb_group VERB_GROUPS[];

/* The flags that every command takes. */
extern const struct flag_use COMMON_FLAGS[];

/* NULL if there is none. */
const struct verb *verb_named(const char *name);

/* book.c */
void verb_create(struct cli *cli);
void verb_maint(struct cli *cli);

/* alter.c */
void verb_alter(struct cli *cli);
void verb_move(struct cli *cli);
void verb_delete(struct cli *cli);
void verb_approve(struct cli *cli);
void verb_reject(struct cli *cli);

/* show.c */
void verb_show(struct cli *cli);
void verb_history(struct cli *cli);
void verb_hosts(struct cli *cli);
void verb_wait(struct cli *cli);
void verb_jobs(struct cli *cli);

/* Each in the file of its name, but for ralter and rdel in rsub.c. */
void verb_list(struct cli *cli);
void verb_requests(struct cli *cli);
void verb_adopt(struct cli *cli);
void verb_rsub(struct cli *cli);
void verb_ralter(struct cli *cli);
void verb_rdel(struct cli *cli);
void verb_rstat(struct cli *cli);
void verb_scontrol(struct cli *cli);
void verb_route(struct cli *cli);
void verb_submit(struct cli *cli);
void verb_run(struct cli *cli);
void verb_timeline(struct cli *cli);
void verb_free(struct cli *cli);
void verb_watch(struct cli *cli);
void verb_doctor(struct cli *cli);
void verb_apply(struct cli *cli);
void verb_deploy(struct cli *cli);

/* publish.c */
void verb_banner(struct cli *cli);
void verb_calendar(struct cli *cli);
void verb_metrics(struct cli *cli);

/* site.c */
void verb_status(struct cli *cli);
void verb_nodes(struct cli *cli);

/* pools.c */
void verb_cloud(struct cli *cli);
void verb_slurm_conf(struct cli *cli);
void verb_power(struct cli *cli);

/* usage.c */
void verb_usage(struct cli *cli);

/* token.c */
void verb_token(struct cli *cli);
void verb_web(struct cli *cli);

/* admin/client_conf.c */
void verb_client_conf(struct cli *cli);

/* admin/init.c and admin/peer.c */
void verb_init(struct cli *cli);
void verb_peer(struct cli *cli);

/* admin/backup.c */
void verb_backup(struct cli *cli);
void verb_restore(struct cli *cli);
void verb_check(struct cli *cli);
