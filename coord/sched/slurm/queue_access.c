/* Slurm's rules for whose jobs a queue takes. */
#include <strings.h>

#include "plan/access.h"
#include "sched/slurm/judge.h"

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
                         ? slurm_is_below(association, names)
                         : slurm_lists(names, association->account);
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
        if (slurm_lists(names, association->qos.items[i]) == allows)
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
        if ((judge->accounts.count && !slurm_lists(judge->accounts, at->account)) ||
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
        is_member |= slurm_lists(queue->allow_groups, person->groups.items[i]);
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
        struct associations own = slurm_associations_of(judge, question->queue_members[i].uid);
        for (const struct slurm_association *at = own.first; at != own.end; at++)
            if (slurm_lists(queue->allow_groups, question->queue_members[i].group) &&
                slurm_is_below(at, (struct words){&account, 1}))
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

static bool is_selective(const struct slurm_queue *queue)
{
    return queue->root_only || queue->allow_groups.count || queue->allow_accounts.count;
}

/* Where every queue lists its users, "everyone" can only mean those whom the queue takes. */
static char *why_closed_to_everyone(const struct judge *judge, const struct slurm_queue *queue)
{
    for (size_t i = 0; is_selective(queue) && i < judge->facts->queue_count; i++)
        if (!is_selective(&judge->facts->queues[i]))
            return "it admits only some groups or accounts, and the reservation is for everyone";
    return NULL;
}

char *slurm_why_closed(struct judge *judge, const struct slurm_queue *queue)
{
    bool enforces = judge->facts->enforces_associations;
    if (queue->root_only && !judge->admission->privileged)
        return "only root may submit to it";
    if (access_denies(judge->question->access))
        return why_closed_to_everyone(judge, queue);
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
