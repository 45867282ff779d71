/* Gathers what access.c needs for its verdict: users and groups from the system, and then their
 * associations from the controller. */
#include "base/invariant.h"
#include "base/limits.h"
#include "plan/access.h"
#include "process/accounts.h"
#include "process/blocking.h"
#include "sched/slurm/slurm.h"

/* A longer list of users is left out, and Slurm then gives everyone's associations. */
#define FILTER_BYTES_MAX 100000

struct access_check {
    uv_work_t work;
    struct slurm *slurm;
    struct arena *arena;
    struct slurm_question question;
    bool only_translates, checks_rights;
    char *filter;
    char *accounting, *qos; /* as printed; NULL if not asked for */
    size_t pending;
    struct slurm_verdict verdict;
    slurm_translated_fn *done;
    void *context;
};

static void refuse(struct access_check *check, char *why, bool failed)
{
    check->verdict = (struct slurm_verdict){PB_NEW(check->arena, admission), NULL};
    check->verdict.admission->refusal = why;
    check->verdict.admission->failed = failed;
}

static struct words groups_of_queues(const struct access_check *check)
{
    struct words groups = {0};
    const struct slurm_facts *facts = check->question.facts;
    for (size_t i = 0; !check->only_translates && i < facts->queue_count; i++)
        words_add_copies(check->arena, &groups, facts->queues[i].allow_groups);
    words_sort(&groups);
    return groups;
}

static void add_people(struct access_check *check, char *name, struct words asked_for)
{
    struct arena *arena = check->arena;
    struct words names = {0};
    const char *group = name[0] == '@' ? name + 1 : NULL;
    if (group ? !accounts_add_members(arena, group, &names) : !accounts_has_user(arena, name))
        refuse(check,
               arena_printf(arena, "there is no %s %s on its server; check the spelling%s",
                            group ? "group" : "user", group ? group : name,
                            group ? "" : ". A group is written @NAME"),
               false);
    else if (!group)
        words_add(arena, &names, name);
    words_sort(&names);
    for (size_t i = 0; i < names.count; i++) {
        struct slurm_person person = {names.items[i], accounts_user_id(arena, names.items[i]),
                                      group,
                                      accounts_groups_among(arena, names.items[i], asked_for)};
        if (person.uid >= 0)
            ARENA_PUSH(arena, check->question.people, check->question.count, person);
    }
}

/* Adds the members of the groups that queues allow. A very large group is skipped, since it is
 * meant to admit nearly everyone. */
static void add_queue_members(struct access_check *check, struct words groups, struct text *filter)
{
    struct slurm_question *question = &check->question;
    struct text more = {.arena = check->arena};
    for (size_t i = 0; i < groups.count; i++) {
        struct words names = {0};
        accounts_add_members(check->arena, groups.items[i], &names);
        for (size_t k = 0; k < names.count && more.length < FILTER_BYTES_MAX / 2; k++) {
            struct slurm_person person = {
                names.items[k], accounts_user_id(check->arena, names.items[k]), groups.items[i]};
            if (person.uid >= 0)
                ARENA_PUSH(check->arena, question->queue_members, question->queue_member_count,
                           person);
            text_addf(&more, ",%s", person.name);
        }
    }
    question->knows_queue_members = more.length < FILTER_BYTES_MAX / 2;
    text_add(filter, question->knows_queue_members ? text_string(&more) : "");
}

static void look_up(uv_work_t *work)
{
    struct access_check *check = CONTAINER_OF(work, struct access_check, work);
    struct words asked_for = groups_of_queues(check);
    struct text filter = {.arena = check->arena};
    PB_EACH (char, name, check->question.access, users)
        if (!check->verdict.admission)
            add_people(check, name + access_denies(check->question.access), asked_for);
    text_addf(&filter, "users=%s", check->slurm->commands.user);
    if (check->question.booker)
        text_addf(&filter, ",%s", check->question.booker);
    for (size_t i = 0; i < check->question.count; i++)
        text_addf(&filter, ",%s", check->question.people[i].name);
    if (!check->question.access->n_users && check->question.facts->enforces_associations)
        add_queue_members(check, asked_for, &filter);
    check->filter = filter.length <= FILTER_BYTES_MAX ? text_string(&filter) : NULL;
}

static void judge(uv_work_t *work)
{
    struct access_check *check = CONTAINER_OF(work, struct access_check, work);
    struct slurm_question *question = &check->question;
    const char *user = check->slurm->commands.user;
    if (check->accounting)
        question->accounting = slurm_read_accounting(check->arena, check->accounting);
    if (check->qos)
        slurm_read_qos(check->arena, check->qos, &question->accounting);
    if (check->checks_rights && !slurm_level_of(question->facts, &question->accounting, user))
        refuse(check,
               arena_printf(check->arena,
                            "resvd runs as %s, whom Slurm does not let make reservations; run it "
                            "as %s, or make %s an operator in Slurm",
                            user, question->facts->slurm_user, user),
               false);
    else
        check->verdict = slurm_judge(check->arena, question);
}

static void finish(uv_work_t *work, int status)
{
    (void)status;
    struct access_check *check = CONTAINER_OF(work, struct access_check, work);
    check->done(check->context, check->verdict);
}

static void go_on(struct access_check *check)
{
    if (check->pending)
        return;
    if (check->verdict.admission)
        finish(&check->work, 0);
    else
        blocking_queue(check->slurm->commands.loop, BLOCKING_SCHEDULER, &check->work, judge,
                       finish);
}

static void on_accounting(void *context, const struct process_result *result)
{
    struct access_check *check = context;
    if (result->truncated)
        refuse(check, "its list of associations is too long to read", true);
    else if (!result->succeeded)
        refuse(check, arena_strdup(check->arena, result->summary), true);
    check->accounting = arena_strdup(check->arena, result->output);
    check->pending--;
    go_on(check);
}

/* Slurm runs jobs while slurmdbd is down, so a failure here closes only the queues that depend on
 * the QOS. */
static void on_qos(void *context, const struct process_result *result)
{
    struct access_check *check = context;
    if (!result->succeeded || result->truncated)
        check->question.qos_failure = arena_strdup(check->arena, result->summary);
    check->qos = arena_strdup(check->arena, result->output);
    check->pending--;
    go_on(check);
}

static void ask(struct access_check *check, const char *program, const char *arguments,
                const char *filter, process_done_fn *done)
{
    struct commands *commands = &check->slurm->commands;
    struct command command = slurm_command(check->arena, commands->config, program, arguments);
    if (filter)
        words_add(check->arena, &command.argv, filter);
    check->pending++;
    runner_run(commands->writers, &command, done, check);
}

static void on_looked_up(uv_work_t *work, int status)
{
    (void)status;
    struct access_check *check = CONTAINER_OF(work, struct access_check, work);
    const struct slurm_facts *facts = check->question.facts;
    bool is_open = !check->verdict.admission;
    if (is_open && slurm_asks_for_associations(&check->question))
        ask(check, "scontrol", "-o show assoc_mgr flags=users,assoc", check->filter, on_accounting);
    else if (is_open && check->checks_rights && facts->has_accounting)
        ask(check, "scontrol", "-o show assoc_mgr flags=users", check->filter, on_accounting);
    if (is_open && !check->only_translates && slurm_asks_for_qos(facts))
        ask(check, "sacctmgr",
            arena_printf(check->arena,
                         "-nP show association format=" SLURM_QOS_FORMAT " cluster=%s",
                         facts->cluster),
            check->question.access->n_users
                ? check->filter
                : arena_printf(check->arena, "accounts=%s",
                               text_join(check->arena, check->question.access->accounts,
                                         check->question.access->n_accounts, ",")),
            on_qos);
    go_on(check);
}

static void begin(struct access_check fields, const Access *access)
{
    struct access_check *check = arena_memdup(fields.arena, &fields, sizeof fields);
    const struct commands *commands = &check->slurm->commands;
    check->question.facts = slurm_facts_borrow(check->slurm, check->arena);
    check->question.access = pb_copy(check->arena, access);
    check->checks_rights = !check->only_translates && !commands->config->only_observes &&
                           !slurm_is_privileged(check->question.facts, commands->user);
    blocking_queue(commands->loop, BLOCKING_SCHEDULER, &check->work, look_up, on_looked_up);
}

void slurm_translate_access(struct slurm *slurm, struct arena *arena, const Access *access,
                            slurm_translated_fn *done, void *context)
{
    begin((struct access_check){.slurm = slurm,
                                .arena = arena,
                                .only_translates = true,
                                .done = done,
                                .context = context},
          access);
}

struct caller {
    struct arena *arena;
    driver_admitted_fn *done;
    void *context;
};

static void answer(void *context, struct slurm_verdict verdict)
{
    struct caller *caller = context;
    caller->done(caller->context, verdict.admission);
    arena_destroy(caller->arena);
}

void slurm_admit(struct driver *driver, const Access *access, const char *booker,
                 driver_admitted_fn *done, void *context)
{

    struct arena *arena = arena_create();
    struct caller *caller = ARENA_NEW(arena, struct caller);
    *caller = (struct caller){arena, done, context};
    begin((struct access_check){.slurm = (struct slurm *)driver,
                                .arena = arena,
                                .question.booker = booker[0] ? arena_strdup(arena, booker) : NULL,
                                .done = answer,
                                .context = caller},
          access);
}
