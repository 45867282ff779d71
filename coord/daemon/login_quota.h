/* Limits the requests under way from other hosts, for each user and in all. Those on the Unix
 * socket are counted apart, so that login nodes cannot crowd them out. */
#pragma once

#include <sys/types.h>

#include "proto/pb.h"

/* Zeroed, it has no requests. */
struct login_quota {
    struct login_user *users;
    size_t requests, bytes;
};

/* One request's part of it. Zeroed, it is none. */
struct login_share {
    struct login_user *user;
    size_t bytes;
};

enum quota_verdict {
    QUOTA_ADMITTED,
    QUOTA_USER_REFUSED,
    QUOTA_PEER_BUSY,
};

/* Sets the share if it admits a request of that size, and else the failure. */
enum quota_verdict login_quota_enter(struct login_quota *quota, uid_t uid, size_t bytes,
                                     struct login_share *share, struct arena *arena,
                                     Failure *failure);
void login_quota_leave(struct login_quota *quota, struct login_share *share);
