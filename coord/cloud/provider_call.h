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

struct provider_call {
    struct providers *providers;
    struct arena *arena;
    uv_loop_t *loop;
    struct http *http;
    struct runner *commands;
    const char *partition;
    const Pool *pool;
    const CloudCall *request;
    CloudAnswer *answer;
    struct session *session;
    void *state; /* the provider's own */

    /* Private to provider.c. */
    struct link link;
    struct login *login;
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
    /* Completes the session with what only a request can tell. It ends with provider_call_signed_in
     * or provider_call_end. */
    void (*sign_in)(struct provider_call *call);
    /* Ends with provider_call_end. */
    void (*act)(struct provider_call *call);
};

extern const struct vendor VENDOR_EXEC, VENDOR_EC2, VENDOR_OCI;

void provider_call_signed_in(struct provider_call *call);
__attribute__((format(printf, 3, 4))) void provider_call_end(struct provider_call *call,
                                                             CloudAnswer__Outcome outcome,
                                                             const char *format, ...);

static inline void provider_call_succeed(struct provider_call *call)
{
    provider_call_end(call, CLOUD_ANSWER__OUTCOME__DONE, "%s", "");
}

/* "" unless it is an address or a host's name: it goes into a hosts file and a command. */
char *provider_call_address(struct provider_call *call, const char *address);
void provider_call_add_instance(struct provider_call *call, const char *id, const char *node,
                                const char *address, bool pending);

/* These describe the instance that a START call launches. */
const char *provider_call_type(const struct provider_call *call);
bool provider_call_is_spot(const struct provider_call *call);
char *
provider_call_user_data(const struct provider_call *call); /* in Base64; "" if there is none */
struct words provider_call_tags(const struct provider_call *call);

/* The node of an instance with these tags, each KEY=VALUE; NULL unless it is this pool's. */
const char *provider_call_node_of(const struct provider_call *call, struct words tags);

/* Sends the request with the pool's time-out. The callback's context is the call. */
void provider_call_send(struct provider_call *call, struct http_request request,
                        http_done_fn *done);
