#include "client/members.h"

#include "process/accounts.h"

/* Each goes to every scheduler. The accounts of further users do not count. */
#define QUESTIONS_MAX 100

struct words client_resolve_members(const struct client *client, struct arena *arena,
                                    struct record_filter *filter, struct records records)
{
    struct words silent = {0};
    size_t questions_left = 0;
    for (size_t i = 0; i < records.count; i++)
        if (!records.items[i]->spec->access->n_users && records.items[i]->spec->access->n_accounts)
            questions_left = QUESTIONS_MAX;
    for (size_t i = 0; i < filter->users.count; i++) {
        if (accounts_user_id(arena, filter->users.items[i]) < 0)
            continue;
        Request *request = client_request(arena, REQUEST__BODY_MEMBERSHIPS, "");
        Memberships *member = request->memberships = PB_NEW(arena, memberships);
        member->user = filter->users.items[i];
        PB_SET_WORDS(member, groups, accounts_groups_of(arena, member->user));
        ARENA_PUSH(arena, filter->members, filter->member_count, member);
        if (!questions_left)
            continue;
        /* A refusal leaves the accounts out: the site is private, or its resvd is too old. */
        const Reply *reply = client_send(client, arena, request);
        PB_SET_WORDS(member, accounts, PB_WORDS(reply->memberships, accounts));
        words_add_copies(arena, &silent, PB_WORDS(reply, silent));
        /* The result is incomplete anyway then, and each further question would wait as long. */
        questions_left = silent.count ? 0 : questions_left - 1;
    }
    words_sort(&silent);
    return silent;
}
