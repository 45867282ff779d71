/* One call to a provider, for the providers' own files. */
#pragma once

#include "base/list.h"
#include "cloud/provider.h"
#include "cloud/user_data.h"
#include "process/process.h"

#define PROVIDER_PAGES_MAX 10000 /* of all the listings of one call */

/* A vendor's credentials and whatever else is the same for many calls. Secrets stay in here. */
struct session {
    struct arena *arena;
    unsigned users;
    int64_t expires_at; /* by the wall clock */
    char *region, *domain, *endpoint, *ca_file;
    char *identity; /* whose keys these are, for people */
    char *key_id, *secret, *token;
    void *signing_key;
    struct words secrets; /* all that it has had, to keep them out of messages */
    struct user_data user_data;
    char *user_data_error; /* NULL if there is none. It stops only launches */
    uint32_t batch_max;
    char *warning; /* NULL if there is none */
    struct aws_chain *chain;
    struct ec2_image *image;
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
    size_t pages;
    void (*after_capacity)(struct provider_call *call); /* once capacity reservations are listed */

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

/* Ends the call with the outcome and the reason that its answer has already. */
static inline void provider_call_fail(struct provider_call *call)
{
    provider_call_end(call, call->answer->outcome, "%s", call->answer->why);
}

/* "" unless it is an address or a host's name: it goes into a hosts file and a command. */
char *provider_call_address(struct provider_call *call, const char *address);

/* These two add to the answer, which owns the result. `problem` is "" if it works. */
Instance *provider_call_add_instance(struct provider_call *call, const char *id, const char *node,
                                     const char *address);
Finding *provider_call_add_finding(struct provider_call *call, const char *what,
                                   const char *problem);

/* Adds a finding about the capacity reservations that a check has listed, if it has. */
void provider_call_note_capacity(struct provider_call *call);

/* A copy that is plain, short and has no secrets. */
char *provider_call_quote(const struct provider_call *call, const char *text);

/* These describe what a START call launches. */
const char *provider_call_type(const struct provider_call *call);
bool provider_call_is_spot(const struct provider_call *call);
struct words provider_call_tags(const struct provider_call *call);

/* In Base64; "" if there is none. */
char *provider_call_user_data(const struct provider_call *call);

/* Whether these tags, each KEY=VALUE, say that their bearer is this pool's. */
bool provider_call_owns(const struct provider_call *call, struct words tags);

/* NULL if there is no such tag. */
const char *provider_tag(struct words tags, const char *key);

/* The outcome of a request that got no answer, or a status that means the same with all vendors. */
CloudAnswer__Outcome provider_outcome_of(const struct http_response *response);

/* Sends the request with the pool's time-out. */
void provider_call_send(struct provider_call *call, struct http_request request, http_done_fn *done,
                        void *context);

/* Returns whether the instance's metadata service has answered. If not, it has ended the call. */
bool provider_call_has_metadata(struct provider_call *call, const struct http_response *response);

/* The tags of a new capacity reservation, and whether a listed one was made for other instances. */
struct words provider_call_capacity_tags(const struct provider_call *call);
bool provider_call_is_unfit(const struct provider_call *call, struct words tags);
