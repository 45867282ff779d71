/* Signed requests to EC2 and STS, which take a form and answer in XML. */
#pragma once

#include "cloud/provider_call.h"
#include "cloud/xml.h"

struct aws_form {
    const char *action;
    struct text fields;
    struct words given; /* KEY=VALUE from the site, which go before resv's own */
};

struct aws_form aws_form_new(struct provider_call *call, const char *action);

/* Leaves out an empty value, and a key that the site has given. */
__attribute__((format(printf, 3, 4))) void aws_put(struct aws_form *form, const char *value,
                                                   const char *key, ...);
void aws_put_number(struct aws_form *form, uint64_t value, const char *key);

/* Filters for what has the pool's tags. */
void aws_put_owner_filters(struct aws_form *form, const Provider *provider);

/* The tags, each KEY=VALUE, under a prefix such as "TagSpecification.1.". */
void aws_put_tags(struct aws_form *form, const char *prefix, struct words tags);

/* `root` is that of a good answer, or of the error that says that a dry run would have worked.
 * Otherwise it is NULL, and the outcome and the reason are in call->answer. */
typedef void aws_answered_fn(struct provider_call *call, const struct element *root);

void aws_send_to_ec2(struct provider_call *call, const struct aws_form *form,
                     aws_answered_fn *then);

/* It is signed only if the session has keys already. */
void aws_send_to_sts(struct provider_call *call, const char *endpoint, const struct aws_form *form,
                     aws_answered_fn *then);

/* An element's tags, each KEY=VALUE. */
struct words aws_tags_of(struct arena *arena, const struct element *item);

/* 0 if it is no time. */
int64_t aws_read_time(struct arena *arena, const char *text);
