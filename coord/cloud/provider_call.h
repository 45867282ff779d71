/* One call to a provider, for the providers' own files. */
#pragma once

#include "base/list.h"
#include "cloud/provider.h"
#include "process/process.h"

/* A vendor's credentials and whatever else is the same for many calls. Secrets stay in here. */
struct session {
    struct arena *arena;
    unsigned users;
    int64_t expires_at; /* by the wall clock */
    char *region, *user_data;
    char *key_id, *secret, *token;
    void *signing_key;
    char *disks; /* EC2: form fields that have the image's disks go with the instance */
};

struct errand {
    struct providers *providers;
    struct arena *arena;
    uv_loop_t *loop;
    struct http *http;
    struct runner *commands;
    const char *partition;
    const Pool *pool;
    const CloudCall *call;
    CloudAnswer *answer;
    struct session *session;
    void *state; /* the provider's own */

    /* provider.c's own. */
    struct link link;
    struct account *account;
    const struct vendor *vendor;
    uv_timer_t timer;
    uv_work_t work;
    struct error error;
    providers_done_fn *done;
    void *context;
};

struct vendor {
    const char *type;
    /* Off the loop: fills in the session from variables and files. NULL if it needs no session. */
    bool (*read_credentials)(struct session *session, const Provider *provider,
                             struct error *error);
    /* Fills in what takes requests, and ends with errand_signed_in or errand_end. */
    void (*sign_in)(struct errand *errand);
    /* Ends with errand_end. */
    void (*act)(struct errand *errand);
};

extern const struct vendor VENDOR_EXEC, VENDOR_EC2, VENDOR_OCI;

void errand_signed_in(struct errand *errand);
__attribute__((format(printf, 3, 4))) void
errand_end(struct errand *errand, CloudAnswer__Outcome outcome, const char *format, ...);

static inline void errand_succeed(struct errand *errand)
{
    errand_end(errand, CLOUD_ANSWER__OUTCOME__DONE, "%s", "");
}

/* "" unless it is an address or a host's name: it goes into a hosts file and a command. */
char *errand_address(struct errand *errand, const char *address);
void errand_add_instance(struct errand *errand, const char *id, const char *node,
                         const char *address, bool pending);

/* Of a start. */
const char *errand_type(const struct errand *errand);
bool errand_is_spot(const struct errand *errand);
char *errand_user_data(const struct errand *errand); /* in Base64; "" if there is none */
struct words errand_tags(const struct errand *errand);

/* The node of an instance with these tags, each KEY=VALUE; NULL unless it is this pool's. */
const char *errand_node_of(const struct errand *errand, struct words tags);

/* Fills in the time-out. */
void errand_send(struct errand *errand, struct http_request request, http_done_fn *done);
