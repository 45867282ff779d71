/* The shell around the core: it turns I/O into events, and carries out effects. For the daemon's
 * own files. */
#pragma once

#include "base/list.h"
#include "cloud/hosts_file.h"
#include "cloud/provider.h"
#include "daemon/clients.h"
#include "daemon/writer.h"
#include "hooks/actions.h"
#include "hooks/hooks.h"
#include "hooks/probes.h"
#include "net/net.h"
#include "sched/driver.h"

struct shell {
    uv_loop_t *loop;
    struct config *config;
    struct core *core;
    struct store *store;
    struct writer *writer;
    struct net *net;
    struct web *web; /* NULL unless it is configured */
    struct clients *clients;
    struct logins *logins;
    struct driver *driver;
    struct hooks *hooks;
    struct probes *probes;
    struct actions *actions;
    struct providers *providers;
    struct hosts_file *hosts_file;
    struct link calendar_work; /* the first runs, and the rest wait */
    bool (*reload)(struct shell *shell, struct error *error);
    uv_timer_t timer;
    uv_idle_t backlog;
    uv_check_t turn;
    uint64_t turn_began_us, longest_stall_us; /* of the loop's CPU time */
    uint32_t token_key_digest;
    struct error config_error; /* why some of its configuration is not in force; "" if all is */
    bool has_skipped_tick;
    uv_signal_t signals[3];
    uv_fs_poll_t cluster_watch;
};

/* Takes the first step. All the parts must be there. */
void shell_start(struct shell *shell);

/* Fills in the clocks, steps the core, and carries out its effects. */
void shell_step(struct shell *shell, struct event event);

/* Callbacks for the parts; the context is the shell. */
void shell_on_message(void *context, const char *from, Bytes message);
void shell_on_written(void *context, const char *failure);
void shell_on_request(void *context, uint64_t ticket, const Request *request);
