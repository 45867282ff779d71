/* The client library: typed requests to resvd. Nothing in this folder prints or exits.
 *
 * Calls block, and each has a connection of its own, so threads may share a client that is not
 * remote. Results live in the arena. A Reply is never NULL; the request has failed if its failure
 * has a status. `id` may be a name. */
#pragma once

#include "client/connection.h"
#include "client/remote.h"
#include "patch/failure.h"
#include "view/records.h"

/* Its texts are borrowed. */
struct client {
    const char *socket;
    const char *config_file;     /* named in the message for a daemon that does not run */
    int timeout_seconds;         /* 0 for the connection's own */
    bool is_read_only;           /* it refuses to send any request that could change something */
    int64_t horizon;             /* how far ahead a new endless series is booked, in seconds */
    uint32_t self_service_nodes; /* the most that an ordinary user may book; 0 for no limit */
    const char *user;      /* whom the daemon's own HTTP server has signed in; NULL for no one */
    struct remote *remote; /* on a login node, in place of the socket and the settings above */
};

struct client_settings client_settings(const struct client *client);

Reply *client_send(const struct client *client, struct arena *arena, const Request *request);

/* The reservation that a reply is about. NULL if it has none, with the reason in its failure. */
Record *client_record_in(struct arena *arena, Reply *reply);

/* Refuses a reservation that was deleted, or never came to be. */
bool client_check_has_hosts(struct arena *arena, const Record *record, Failure *failure);

/* About one reservation. */
Reply *client_show(const struct client *client, struct arena *arena, const char *id);
Reply *client_jobs(const struct client *client, struct arena *arena, const char *id);
Reply *client_create(const struct client *client, struct arena *arena, Create *create,
                     bool is_dry_run);
Reply *client_delete(const struct client *client, struct arena *arena, const char *id,
                     JobPolicy job_policy, const char *retry_key, bool is_dry_run);

/* A patch that has no fingerprint gets one from its content. */
Reply *client_patch(const struct client *client, struct arena *arena, const char *id,
                    const Patch *patch, bool is_dry_run);

/* About the site. Each reply names the peers that gave no answer. */
Reply *client_status(const struct client *client, struct arena *arena);
Reply *client_nodes(const struct client *client, struct arena *arena);
Reply *client_cloud(const struct client *client, struct arena *arena);

/* Begins the check, or says how far it has come. */
Reply *client_check_cloud(const struct client *client, struct arena *arena, CloudCheck *check);
Reply *client_foreign(const struct client *client, struct arena *arena);

/* Says that the scheduler asks for these cloud nodes, or no longer does. */
Reply *client_power(const struct client *client, struct arena *arena, const char *hosts, bool up);

/* Fails with the code "incomplete" if there are any. `cure` says how to do without them, and may be
 * NULL. */
bool client_require_all(struct arena *arena, struct words silent, const char *cure,
                        Failure *failure);

struct site_list {
    Reply *reply;            /* the last: it has the failure, or says who the caller is */
    struct records records;  /* the newest of each reservation, by start */
    struct words silent;     /* the peers that gave no answer */
    size_t undecided;        /* reservations that may be missing or out of date */
    const Reply *first_page; /* it has the marks; NULL in a list by ids */
};

/* Reads all pages of all peers. Leaves out reservations that are over, unless `with_past`. */
struct site_list client_list(const struct client *client, struct arena *arena, bool with_past,
                             int64_t now);

/* The same, at the cost of the period alone. It may still have others. An end of 0 stands for all
 * time. */
struct site_list client_list_during(const struct client *client, struct arena *arena,
                                    bool with_past, int64_t start, int64_t end, int64_t now);

/* With the past, but at the cost of what has changed since an earlier list's first page. It may
 * still have others. */
struct site_list client_list_since(const struct client *client, struct arena *arena,
                                   const Reply *first_page, int64_t now);

/* The same for these ids alone. Those that are unknown are left out. */
struct site_list client_list_ids(const struct client *client, struct arena *arena, struct words ids,
                                 bool with_past, int64_t now);

char *client_describe_undecided(struct arena *arena, const struct site_list *list);

/* Like client_require_all, and also fails if any reservation is undecided. */
bool client_require_whole_list(struct arena *arena, const struct site_list *list, const char *cure,
                               Failure *failure);

/* The site's metrics, in Prometheus's text format. `text` is NULL if the list's reply has failed.
 */
struct site_list client_metrics(const struct client *client, struct arena *arena, int64_t now,
                                char **text);
