#include "sched/slurm/access.h"

#include <ctype.h>
#include <strings.h>

#include "base/invariant.h"

/* Consecutive associations. Both pointers are NULL if there are none. */
struct associations {
    const struct slurm_association *first, *end;
};

/* Someone who must be able to run a job: a user, or if none is named, an account. */
struct submitter {
    const struct slurm_person *person; /* NULL for an account */
    struct associations associations;
};

struct judge {
    struct arena *arena;
    const struct slurm_question *question;
    const struct slurm_facts *facts;
    struct words accounts; /* the named ones, in lower case */
    struct submitter *submitters;
    size_t submitter_count;
    struct words taken; /* the users that Slurm takes by name */
    bool is_checked;    /* against the associations */
    bool leaves_members_out, cannot_translate;
    Admission *admission;
};

static bool has(struct words list, const char *name)
{
    for (size_t i = 0; i < list.count; i++)
        if (strcasecmp(list.items[i], name) == 0)
            return true;
    return false;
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

/* With a uid of -1, it gives the associations of the accounts themselves. */
static struct associations associations_of(const struct judge *judge, int64_t uid)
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

static size_t count_in(struct associations associations, const char *account)
{
    size_t count = 0;
    for (const struct slurm_association *at = associations.first; at != associations.end; at++)
        count += strcasecmp(at->account, account) == 0;
    return count;
}

static bool is_below(const struct slurm_association *association, struct words accounts)
{
    while (association && !has(accounts, association->account))
        association = association->parent;
    return association != NULL;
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
    struct associations all = associations_of(judge, -1);
    struct words admitted = {0};
    bool inherits = judge->facts->enforces_associations && !judge->question->access->n_users;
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
        if (inherits && has(judge->accounts, at->account))
            add_submitter(judge, NULL, (struct associations){at, at + 1});
        if (inherits && is_below(at, judge->accounts))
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
    struct associations own = associations_of(judge, person->uid);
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

/* A user of a sub-account belongs to the accounts above it too. */
static bool belongs_to(const struct slurm_accounting *all, const char *user, char *account)
{
    for (size_t i = 0; i < all->count; i++)
        if (text_equal(all->associations[i].user, user) &&
            is_below(&all->associations[i], (struct words){&account, 1}))
            return true;
    return false;
}

static void judge_booker(struct judge *judge)
{
    const struct slurm_question *question = judge->question;
    if (!question->booker || !judge->facts->has_accounting)
        return;
    const struct slurm_user *user = slurm_find_user(&question->accounting, question->booker);
    if (user && belongs_to(&question->accounting, user->name, user->default_account))
        judge->admission->default_account = user->default_account;
    PB_EACH (char, account, question->access, accounts)
        if (!belongs_to(&question->accounting, question->booker, account))
            PB_ADD(judge->arena, judge->admission, foreign_accounts, account);
}

static char *listed(struct judge *judge, const char *verb, const char *noun, struct words names)
{
    return arena_printf(
        judge->arena, "it %s the %s%s %s", verb, noun,
        text_equal(noun, "QOS") ? "" : text_plural(names.count),
        text_shorten(judge->arena, text_join(judge->arena, names.items, names.count, ", "), 200));
}

/* These return NULL if the queue is open. A list of what is allowed overrides one of what is not.
 */

static char *why_closed_to_account(struct judge *judge, const struct slurm_queue *queue,
                                   const struct slurm_association *association)
{
    bool allows = queue->allow_accounts.count > 0;
    struct words names = allows ? queue->allow_accounts : queue->deny_accounts;
    bool is_listed = judge->facts->release >= SLURM_INHERITS_ACCOUNTS
                         ? is_below(association, names)
                         : has(names, association->account);
    return is_listed == allows ? NULL
                               : listed(judge, allows ? "admits only" : "denies", "account", names);
}

static char *why_closed_to_qos(struct judge *judge, const struct slurm_queue *queue,
                               const struct slurm_association *association)
{
    bool allows = queue->allow_qos.count > 0;
    struct words names = allows ? queue->allow_qos : queue->deny_qos;
    if (!names.count || !judge->facts->enforces_qos)
        return NULL;
    if (judge->question->qos_failure)
        return arena_printf(judge->arena, "it depends on the QOS, which sacctmgr did not give (%s)",
                            judge->question->qos_failure);
    for (size_t i = 0; i < association->qos.count; i++)
        if (has(names, association->qos.items[i]) == allows)
            return NULL;
    return listed(judge, allows ? "admits only" : "denies", "QOS", names);
}

/* A job gets the association for its queue if the account has one, and else the one for all. */
static bool serves(const struct slurm_association *association, struct associations own,
                   const char *queue)
{
    if (association->queue[0])
        return strcasecmp(association->queue, queue) == 0;
    for (const struct slurm_association *other = own.first; other != own.end; other++)
        if (text_equal(other->account, association->account) && !strcasecmp(other->queue, queue))
            return false;
    return true;
}

static char *why_closed_to_associations(struct judge *judge, const struct slurm_queue *queue,
                                        struct associations own)
{
    char *why = "the user's associations are for other queues";
    for (const struct slurm_association *at = own.first; at != own.end; at++) {
        if ((judge->accounts.count && !has(judge->accounts, at->account)) ||
            !serves(at, own, queue->name))
            continue;
        why = why_closed_to_account(judge, queue, at);
        if (!why && !(why = why_closed_to_qos(judge, queue, at)))
            break;
    }
    return why;
}

static char *why_closed_to_person(struct judge *judge, const struct slurm_queue *queue,
                                  const struct slurm_person *person)
{
    bool is_member = !queue->allow_groups.count;
    if (slurm_is_privileged(judge->facts, person->name))
        return NULL;
    for (size_t i = 0; i < person->groups.count; i++)
        is_member |= has(queue->allow_groups, person->groups.items[i]);
    return is_member ? NULL : listed(judge, "admits only", "group", queue->allow_groups);
}

/* An account needs a user who is in one of the queue's groups. */
static char *why_closed_to_its_users(struct judge *judge, const struct slurm_queue *queue,
                                     char *account)
{
    const struct slurm_question *question = judge->question;
    if (!queue->allow_groups.count || !question->knows_queue_members)
        return NULL;
    for (size_t i = 0; i < question->queue_member_count; i++) {
        struct associations own = associations_of(judge, question->queue_members[i].uid);
        for (const struct slurm_association *at = own.first; at != own.end; at++)
            if (has(queue->allow_groups, question->queue_members[i].group) &&
                is_below(at, (struct words){&account, 1}))
                return NULL;
    }
    return listed(judge, "admits only", "group", queue->allow_groups);
}

/* Without enforcement, only old releases check a job's account. That is one which is named, or one
 * of the user's. With neither, a plain sbatch gives none. */
static char *why_closed_unenforced(struct judge *judge, const struct slurm_queue *queue,
                                   struct associations own)
{
    struct words accounts = judge->accounts;
    char *why = NULL;
    if (judge->facts->release >= SLURM_INHERITS_ACCOUNTS)
        return NULL;
    for (const struct slurm_association *at = own.first; at != own.end; at++)
        if (!judge->accounts.count)
            words_add(judge->arena, &accounts, at->account);
    if (!accounts.count)
        words_add(judge->arena, &accounts, "");
    for (size_t i = 0; i < accounts.count; i++) {
        struct slurm_association account = {.account = accounts.items[i]};
        why = why_closed_to_account(judge, queue, &account);
        /* A user needs one of the accounts. Accounts that are named alone each need the queue. */
        if (judge->question->access->n_users ? !why : why != NULL)
            break;
    }
    return why;
}

static char *why_closed(struct judge *judge, const struct slurm_queue *queue)
{
    bool enforces = judge->facts->enforces_associations;
    if (queue->root_only && !judge->admission->privileged)
        return "only root may submit to it";
    if (!enforces && !judge->question->access->n_users)
        return why_closed_unenforced(judge, queue, (struct associations){0});
    for (size_t i = 0; i < judge->submitter_count; i++) {
        const struct submitter *one = &judge->submitters[i];
        char *why = one->person
                        ? why_closed_to_person(judge, queue, one->person)
                        : why_closed_to_its_users(judge, queue, one->associations.first->account);
        if (!why)
            why = enforces ? why_closed_to_associations(judge, queue, one->associations)
                           : why_closed_unenforced(judge, queue, one->associations);
        if (why && one->person && judge->question->count > 1)
            return arena_printf(judge->arena, "%s, which leaves out %s", why, one->person->name);
        if (why)
            return why;
    }
    return NULL;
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
    if (groups == plain->n_users && (!plain->n_accounts || !judge->leaves_members_out))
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
    judge_people(&judge);
    judge_booker(&judge);
    for (size_t i = 0; i < judge.facts->queue_count; i++) {
        ClosedQueue *closed = PB_NEW(arena, closed_queue);
        closed->name = judge.facts->queues[i].name;
        if ((closed->why = why_closed(&judge, &judge.facts->queues[i])))
            PB_ADD(arena, judge.admission, closed, closed);
    }
    return (struct slurm_verdict){judge.admission, translate(&judge, plain)};
}
