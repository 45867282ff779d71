#include "sched/slurm/access.h"

#include <ctype.h>
#include <strings.h>

#include "base/invariant.h"
#include "plan/access.h"
#include "sched/slurm/judge.h"

bool slurm_lists(struct words list, const char *name)
{
    for (size_t i = 0; i < list.count; i++)
        if (strcasecmp(list.items[i], name) == 0)
            return true;
    return false;
}

struct associations slurm_associations_of(const struct judge *judge, int64_t uid)
{
    const struct slurm_accounting *all = &judge->question->accounting;
    size_t first = 0, end = all->count;
    while (first < end) {
        size_t middle = (first + end) / 2;
        if (all->associations[middle].uid < uid)
            first = middle + 1;
        else
            end = middle;
    }
    while (end < all->count && all->associations[end].uid == uid)
        end++;
    return end > first ? (struct associations){all->associations + first, all->associations + end}
                       : (struct associations){0};
}

bool slurm_is_below(const struct slurm_association *association, struct words accounts)
{
    while (association && !slurm_lists(accounts, association->account))
        association = association->parent;
    return association != NULL;
}

static struct words names_of(struct arena *arena, const Access *access, bool groups)
{
    struct words names = {0};
    PB_EACH (char, name, access, users)
        if ((name[0] == '@') == groups)
            words_add(arena, &names, name + groups);
    return names;
}

struct words slurm_users_of(struct arena *arena, const Access *access)
{
    return names_of(arena, access, false);
}

struct words slurm_groups_of(struct arena *arena, const Access *access)
{
    return names_of(arena, access, true);
}

bool slurm_checks_access(const struct slurm_facts *facts, const Access *access)
{
    return facts->enforces_associations || (facts->has_accounting && access->n_accounts);
}

bool slurm_must_translate(const struct slurm_facts *facts, const Access *access)
{
    bool has_users = false, has_groups = false, has_privileged = false, has_slurm_user = false;
    PB_EACH (char, name, access, users) {
        *(name[0] == '@' ? &has_groups : &has_users) = true;
        has_privileged |= slurm_is_privileged(facts, name);
        has_slurm_user |= slurm_is_privileged(facts, name) && !text_equal(name, "root");
    }
    return (has_users && has_groups) ||
           (slurm_checks_access(facts, access) &&
            (has_slurm_user || (access->n_accounts && (has_groups || has_privileged))));
}

/* Slurm puts a job's account in lower case, and then compares it exactly. */
Access *slurm_translate_plainly(struct arena *arena, const Access *access)
{
    Access *translated = pb_copy(arena, access);
    struct words accounts = PB_WORDS(translated, accounts), root = {0};
    PB_EACH (char, account, translated, accounts)
        for (char *at = account; *at; at++)
            *at = (char)tolower((unsigned char)*at);
    words_sort(&accounts);
    PB_SET_WORDS(translated, accounts, accounts);
    words_add(arena, &root, "root");
    if (!access->n_users && !access->n_accounts)
        PB_SET_WORDS(translated, users, root);
    return translated;
}

/* The first refusal stands. */
__attribute__((format(printf, 2, 3))) static void refuse(struct judge *judge, const char *format,
                                                         ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!judge->admission->refusal[0])
        judge->admission->refusal = arena_vprintf(judge->arena, format, arguments);
    va_end(arguments);
}

static size_t count_in(struct associations associations, const char *account)
{
    size_t count = 0;
    for (const struct slurm_association *at = associations.first; at != associations.end; at++)
        count += strcasecmp(at->account, account) == 0;
    return count;
}

static void add_submitter(struct judge *judge, const struct slurm_person *person,
                          struct associations associations)
{
    ARENA_PUSH(judge->arena, judge->submitters, judge->submitter_count,
               ((struct submitter){person, associations}));
}

/* Under enforcement, an account that is named without users lets in those below it too. */
static void judge_accounts(struct judge *judge)
{
    struct associations all = slurm_associations_of(judge, -1);
    struct words admitted = {0};
    bool inherits =
        judge->facts->enforces_associations && !access_admitted(judge->question->access).count;
    words_add_copies(judge->arena, &admitted, judge->accounts);
    for (size_t i = 0; i < judge->accounts.count; i++) {
        const char *account = judge->accounts.items[i];
        if (judge->is_checked && !count_in(all, account)) {
            judge->cannot_translate = true;
            refuse(judge,
                   "there is no account %s on the cluster %s; 'sacctmgr show association' lists "
                   "those that it has",
                   account, judge->facts->cluster);
        }
    }
    for (const struct slurm_association *at = all.first; at != all.end; at++) {
        if (inherits && slurm_lists(judge->accounts, at->account))
            add_submitter(judge, NULL, (struct associations){at, at + 1});
        if (inherits && slurm_is_below(at, judge->accounts))
            words_add(judge->arena, &admitted, at->account);
    }
    words_sort(&admitted);
    PB_SET_WORDS(judge->admission, accounts, admitted);
}

/* `account` is NULL if any would do. */
static void refuse_person(struct judge *judge, const struct slurm_person *person,
                          const char *account)
{
    const char *cluster = judge->facts->cluster;
    const struct slurm_accounting *all = &judge->question->accounting;
    for (size_t i = 0; i < all->count; i++)
        if (text_equal(all->associations[i].user, person->name) &&
            all->associations[i].uid != person->uid)
            refuse(judge, "the cluster %s does not know %s's uid yet; run 'scontrol reconfigure'",
                   cluster, person->name);
    if (account)
        refuse(judge,
               "%s%s%s is not in the account %s on the cluster %s, and Slurm wants every user in "
               "every account; name only users or only accounts, or run 'sacctmgr add user %s "
               "account=%s cluster=%s'",
               person->name, person->group ? " of the group " : "", text_or_empty(person->group),
               account, cluster, person->name, account, cluster);
    else
        refuse(judge,
               "%s has no association on the cluster %s, and so can run no job there; add one "
               "with 'sacctmgr add user %s account=ACCOUNT cluster=%s'",
               person->name, cluster, person->name, cluster);
}

/* Whether Slurm takes the user's name beside the named accounts. A member who is in none of them
 * was not meant, but one who is in only some would be locked out. */
static bool is_associated(struct judge *judge, const struct slurm_person *person,
                          struct associations own)
{
    const char *lacking = NULL;
    size_t met = 0;
    for (size_t i = 0; i < judge->accounts.count; i++) {
        size_t count = count_in(own, judge->accounts.items[i]);
        met += count > 0;
        lacking = count || lacking ? lacking : judge->accounts.items[i];
        if (count > 1 && judge->facts->enforces_associations &&
            judge->facts->release < SLURM_PAIRS_ALL)
            refuse(judge,
                   "%s has several associations with the account %s, and Slurm before 23.02.3 "
                   "would admit only one of them; name only users or only accounts",
                   person->name, judge->accounts.items[i]);
    }
    /* Without enforcement, a user with no association can give a job any account. */
    if (own.first
            ? !lacking
            : !judge->facts->enforces_associations && judge->facts->release >= SLURM_PAIRS_ALL)
        return true;
    if (!slurm_is_privileged(judge->facts, person->name) && (!person->group || met)) {
        refuse_person(judge, person, own.first ? lacking : NULL);
        judge->cannot_translate |= !person->group;
    }
    return false;
}

/* Whether the user's jobs may enter. */
static bool judge_person(struct judge *judge, const struct slurm_person *person)
{
    struct associations own = slurm_associations_of(judge, person->uid);
    if (text_equal(person->name, "nobody") && judge->facts->release >= SLURM_REJECTS_NOBODY) {
        judge->cannot_translate |= !person->group;
        if (!person->group)
            refuse(judge, "Slurm runs no jobs for the user nobody; name another");
        return false;
    }
    if (judge->is_checked && !is_associated(judge, person, own)) {
        judge->leaves_members_out |= person->group != NULL;
        return !person->group && slurm_is_privileged(judge->facts, person->name);
    }
    words_add(judge->arena, &judge->taken, person->name);
    add_submitter(judge, person, own);
    return true;
}

static void judge_people(struct judge *judge)
{
    const struct slurm_question *question = judge->question;
    struct words admitted = {0}, peopled = {0},
                 groups = slurm_groups_of(judge->arena, question->access);
    judge->admission->privileged = question->count && !groups.count;
    for (const struct slurm_person *person = question->people;
         person && person < question->people + question->count; person++) {
        judge->admission->privileged &= slurm_is_privileged(judge->facts, person->name);
        /* Slurm does not count root as a member. */
        if ((person->group && person->uid == 0) || !judge_person(judge, person))
            continue;
        words_add(judge->arena, &admitted, person->name);
        if (person->group && !words_have(peopled.items, peopled.count, person->group))
            words_add(judge->arena, &peopled, person->group);
    }
    for (size_t i = 0; i < groups.count; i++)
        if (!words_have(peopled.items, peopled.count, groups.items[i]))
            refuse(judge, "the group %s has no member who can run jobs on the cluster %s%s; %s",
                   groups.items[i], judge->facts->cluster,
                   judge->accounts.count ? " in the named accounts" : "",
                   judge->is_checked
                       ? "add members to it, and give them associations with 'sacctmgr add user'"
                       : "add members to it");
    words_sort(&admitted);
    words_sort(&judge->taken);
    PB_SET_WORDS(judge->admission, users, admitted);
}

static void judge_denied(struct judge *judge)
{
    for (size_t i = 0; i < judge->question->count; i++) {
        const struct slurm_person *person = &judge->question->people[i];
        if (slurm_is_privileged(judge->facts, person->name))
            refuse(judge,
                   "Slurm lets %s into every reservation; leave that user out of --deny-users",
                   person->name);
        else if (judge->is_checked && !slurm_associations_of(judge, person->uid).first)
            refuse(judge,
                   "%s has no association on the cluster %s, so Slurm cannot name that user, who "
                   "can run no job there; leave the user out of --deny-users",
                   person->name, judge->facts->cluster);
        PB_ADD(judge->arena, judge->admission, denied, person->name);
    }
    judge->cannot_translate = judge->admission->refusal[0] != '\0';
}

/* Only an association of the user's own counts. Naming an account above it would get round its
 * quota. */
static bool belongs_to(const struct slurm_accounting *all, const char *user, const char *account)
{
    for (size_t i = 0; i < all->count; i++)
        if (text_equal(all->associations[i].user, user) &&
            strcasecmp(all->associations[i].account, account) == 0)
            return true;
    return false;
}

static void list_own_accounts(struct judge *judge)
{
    const struct slurm_accounting *all = &judge->question->accounting;
    struct words accounts = {0};
    for (size_t i = 0; i < all->count; i++)
        if (text_equal(all->associations[i].user, judge->question->booker))
            for (const struct slurm_association *at = &all->associations[i]; at; at = at->parent)
                words_add(judge->arena, &accounts, at->account);
    words_sort(&accounts);
    PB_SET_WORDS(judge->admission, own_accounts, accounts);
}

static void judge_booker(struct judge *judge)
{
    const struct slurm_question *question = judge->question;
    if (!question->booker || !judge->facts->has_accounting)
        return;
    list_own_accounts(judge);
    const struct slurm_user *user = slurm_find_user(&question->accounting, question->booker);
    if (user && belongs_to(&question->accounting, user->name, user->default_account))
        judge->admission->default_account = user->default_account;
    PB_EACH (char, account, question->access, accounts)
        if (!belongs_to(&question->accounting, question->booker, account))
            PB_ADD(judge->arena, judge->admission, foreign_accounts, account);
}

bool slurm_asks_for_associations(const struct slurm_question *question)
{
    const struct slurm_facts *facts = question->facts;
    bool minds_accounts = false;
    for (size_t i = 0; i < facts->queue_count && facts->release < SLURM_INHERITS_ACCOUNTS; i++)
        minds_accounts |=
            facts->queues[i].allow_accounts.count || facts->queues[i].deny_accounts.count;
    return slurm_checks_access(facts, question->access) ||
           (facts->has_accounting && (minds_accounts || question->booker));
}

bool slurm_asks_for_qos(const struct slurm_facts *facts)
{
    bool asks = false;
    for (size_t i = 0; i < facts->queue_count; i++)
        asks |= facts->queues[i].allow_qos.count || facts->queues[i].deny_qos.count;
    return asks && facts->enforces_qos;
}

/* Slurm ignores a member who has no association, unless accounts are named too. */
static Access *translate(const struct judge *judge, Access *plain)
{
    size_t groups = slurm_groups_of(judge->arena, plain).count;
    if (judge->cannot_translate)
        return NULL;
    if (access_denies(plain) ||
        (groups == plain->n_users && (!plain->n_accounts || !judge->leaves_members_out)))
        return plain;
    if (!judge->taken.count)
        return slurm_translate_plainly(judge->arena, PB_NEW(judge->arena, access));
    PB_SET_WORDS(plain, users, judge->taken);
    return plain;
}

struct slurm_verdict slurm_judge(struct arena *arena, const struct slurm_question *question)
{
    Access *plain = slurm_translate_plainly(arena, question->access);
    struct judge judge = {arena, question, question->facts, PB_WORDS(plain, accounts),
                          .admission = PB_NEW(arena, admission)};
    judge.is_checked = slurm_checks_access(judge.facts, question->access);
    judge.admission->guards_jobs = judge.facts->release >= SLURM_GUARDS_JOBS;
    judge_accounts(&judge);
    (access_denies(plain) ? judge_denied : judge_people)(&judge);
    judge_booker(&judge);
    for (size_t i = 0; i < judge.facts->queue_count; i++) {
        ClosedQueue *closed = PB_NEW(arena, closed_queue);
        closed->name = judge.facts->queues[i].name;
        if ((closed->why = slurm_why_closed(&judge, &judge.facts->queues[i])))
            PB_ADD(arena, judge.admission, closed, closed);
    }
    return (struct slurm_verdict){judge.admission, translate(&judge, plain)};
}
