#include "plan/membership.h"
#include "plan/access.h"
#include "plan/record.h"

#include <strings.h>

bool membership_is_listed(struct words list, const char *user, struct words groups)
{
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i][0] == '@' ? words_have_sorted(groups, list.items[i] + 1)
                                    : text_equal(list.items[i], user))
            return true;
    return false;
}

/* Slurm takes an account's name in any case. */
static bool has_account(const Memberships *user, const Access *access)
{
    PB_EACH (char, named, access, accounts)
        PB_EACH (char, own, user, accounts)
            if (strcasecmp(named, own) == 0)
                return true;
    return false;
}

bool membership_is_admitted(const Memberships *user, const Access *access)
{
    if (access_denies(access)) {
        bool is_denied = !user->user[0];
        PB_EACH (char, name, access, users)
            is_denied |= text_equal(name + 1, user->user);
        return !is_denied && (!access->n_accounts || has_account(user, access));
    }
    return access->n_users
               ? membership_is_listed(PB_WORDS(access, users), user->user, PB_WORDS(user, groups))
               : has_account(user, access);
}

bool membership_concerns(const Memberships *user, const Record *record)
{
    const Spec *spec = record->spec;
    return user->user[0] &&
           (text_equal(record->creator, user->user) ||
            membership_is_listed(PB_WORDS(spec, managers), user->user, PB_WORDS(user, groups)) ||
            (membership_is_admitted(user, spec->access) &&
             !(access_denies(spec->access) && record_is_unapproved(record))));
}
