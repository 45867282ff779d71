/* What the files of the EC2 provider share. */
#pragma once

#include "cloud/aws_query.h"

/* As DescribeImages has it. It lives in the session. */
struct ec2_image {
    char *state, *platform, *root_device;
    struct ec2_disk {
        char *device;
        uint64_t size_gb;
        bool outlives_instance;
    } * disks;
    size_t disk_count;
};

/* In ec2.c. The first page of the pool's instances is asked for with an empty token. */
struct aws_form ec2_listing_form(struct provider_call *call, const char *token);

/* Adds the item of a listing or a launch to the answer. */
Instance *ec2_take_instance(struct provider_call *call, const struct element *item,
                            const char *node);

/* In ec2_launch.c. This ends a sign-in. The session's `image` stays NULL if it cannot be seen. */
void ec2_read_image(struct provider_call *call);

/* Why no launch can work with that image, or NULL. */
const char *ec2_image_problem(struct provider_call *call);
struct aws_form ec2_launch_form(struct provider_call *call);
void ec2_launch(struct provider_call *call);

/* In ec2_capacity.c. The first adds to the answer's capacities, or sets its capacity_error. */
void ec2_list_capacity(struct provider_call *call, void (*then)(struct provider_call *call));
void ec2_create_capacity(struct provider_call *call, bool is_dry_run, aws_answered_fn *then);
void ec2_reserve(struct provider_call *call);
void ec2_release(struct provider_call *call);

/* In ec2_check.c. */
void ec2_check(struct provider_call *call);
