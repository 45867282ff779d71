#include "client/members.h"

#include "process/accounts.h"

/* Each costs a question to every scheduler. Further users count by name only. */
#define MEMBERS_MAX 100

struct words client_resolve_members(const struct client *client, struct arena *arena,
                                    struct record_filter *filter, struct records records)
{
    struct words silent = {0};
    bool has_accounts = false;
    for (size_t i = 0; i < records.count; i++)
        has_accounts |=
            !records.items[i]->spec->access->n_users && records.items[i]->spec->access->n_accounts;
    for (size_t i = 0; i < filter->users.count && filter->member_count < MEMBERS_MAX; i++) {
        if (filter->users.items[i][0] == '@')
            continue;
        Request *request = client_request(arena, REQUEST__BODY_MEMBERSHIPS, "");
        Memberships *member = request->memberships = PB_NEW(arena, memberships);
        member->user = filter->users.items[i];
        /* A refusal leaves the accounts out: the site is private, or its resvd is too old. */
        const Reply *reply =
            has_accounts ? client_send(client, arena, request) : PB_NEW(arena, reply);
        PB_SET_WORDS(member, accounts, PB_WORDS(reply->memberships, accounts));
        PB_SET_WORDS(member, groups, accounts_groups_of(arena, member->user));
        words_add_copies(arena, &silent, PB_WORDS(reply, silent));
        ARENA_PUSH(arena, filter->members, filter->member_count, member);
    }
    words_sort(&silent);
    return silent;
}
