#include "daemon/callers.h"

#include <unistd.h>

#include "process/accounts.h"

bool callers_is_privileged(uid_t uid)
{
    return uid == 0 || uid == geteuid();
}

void callers_identify(struct arena *arena, uid_t uid, struct words operators, Caller *caller)
{
    caller->user = accounts_user_name(arena, uid);
    caller->is_operator = callers_is_privileged(uid) || accounts_is_listed(arena, uid, operators);
    if (!caller->is_operator)
        PB_SET_WORDS(caller, groups, accounts_groups_of(arena, caller->user));
}

void callers_identify_named(struct arena *arena, struct words operators, Caller *caller)
{
    int64_t uid = accounts_user_id(arena, caller->user);
    caller->has_no_account = uid < 0;
    if (uid >= 0)
        callers_identify(arena, (uid_t)uid, operators, caller);
}
