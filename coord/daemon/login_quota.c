#include "daemon/login_quota.h"

#include <uthash.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "patch/failure.h"

#define REQUESTS_PER_USER_MAX 64
#define BYTES_PER_USER_MAX (8 * LOGIN_REQUEST_BYTES_MAX)
#define REQUESTS_MAX 1024

/* Small requests are taken even past this. */
#define BYTES_MAX ((size_t)64 << 20)
#define SMALL_BYTES_MAX 16384

struct login_user {
    UT_hash_handle hh;
    uid_t uid;
    size_t requests, bytes;
};

static enum quota_verdict judge(const struct login_quota *quota, const struct login_user *user,
                                size_t bytes, struct arena *arena, Failure *failure)
{
    if (bytes > LOGIN_REQUEST_BYTES_MAX) {
        failure_set(arena, failure, FAILURE__STATUS__BAD_INPUT, "too_large", LOGIN_TOO_LARGE);
        return QUOTA_USER_REFUSED;
    }
    if (user &&
        (user->requests == REQUESTS_PER_USER_MAX || user->bytes + bytes > BYTES_PER_USER_MAX)) {
        failure_refuse(arena, failure, "too_many",
                       "you have %zu requests of %zu MB under way from login nodes already; let "
                       "some finish",
                       user->requests, user->bytes >> 20);
        return QUOTA_USER_REFUSED;
    }
    if (quota->requests == REQUESTS_MAX ||
        (bytes > SMALL_BYTES_MAX && quota->bytes + bytes > BYTES_MAX)) {
        failure_refuse(arena, failure, "too_many",
                       "resvd is busy with requests from login nodes, and did nothing; try again "
                       "later");
        return QUOTA_PEER_BUSY;
    }
    return QUOTA_ADMITTED;
}

enum quota_verdict login_quota_enter(struct login_quota *quota, uid_t uid, size_t bytes,
                                     struct login_share *share, struct arena *arena,
                                     Failure *failure)
{
    struct login_user *user;
    HASH_FIND(hh, quota->users, &uid, sizeof uid, user);
    enum quota_verdict verdict = judge(quota, user, bytes, arena, failure);
    if (verdict != QUOTA_ADMITTED)
        return verdict;
    if (!user) {
        user = must_alloc(sizeof *user);
        user->uid = uid;
        HASH_ADD(hh, quota->users, uid, sizeof uid, user);
    }
    user->requests++;
    user->bytes += bytes;
    quota->requests++;
    quota->bytes += bytes;
    *share = (struct login_share){user, bytes};
    return QUOTA_ADMITTED;
}

void login_quota_leave(struct login_quota *quota, struct login_share *share)
{
    struct login_user *user = share->user;
    if (!user)
        return;
    quota->requests--;
    quota->bytes -= share->bytes;
    user->bytes -= share->bytes;
    if (--user->requests == 0) {
        HASH_DEL(quota->users, user);
        free(user);
    }
    *share = (struct login_share){0};
}
