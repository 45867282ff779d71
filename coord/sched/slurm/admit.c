/* Gathers what Slurm's rules of access need: people from the directory, and then their associations
 * from the controller. */
#include "base/invariant.h"
#include "base/limits.h"
#include "process/accounts.h"
#include "sched/slurm/slurm.h"

/* A longer list of users is left out, and Slurm then gives everyone's associations. */
#define FILTER_BYTES_MAX 100000

struct errand {
    uv_work_t work;
    struct slurm *slurm;
    struct arena *arena;
    struct slurm_question question;
    bool is_for_step, checks_rights;
    char *filter;
    char *accounting, *qos; /* as printed; NULL if not asked for */
    size_t pending;
    struct slurm_verdict verdict;
    slurm_spelled_fn *done;
    void *context;
};

static void refuse(struct errand *errand, char *why, bool failed)
{
    errand->verdict = (struct slurm_verdict){PB_NEW(errand->arena, admission), NULL};
    errand->verdict.admission->refusal = why;
    errand->verdict.admission->failed = failed;
}

static struct words groups_of_queues(const struct errand *errand)
{
    struct words groups = {0};
    const struct slurm_facts *facts = errand->question.facts;
    for (size_t i = 0; !errand->is_for_step && i < facts->queue_count; i++)
        words_add_copies(errand->arena, &groups, facts->queues[i].allow_groups);
    words_sort(&groups);
    return groups;
}

static void add_people(struct errand *errand, char *name, struct words asked_for)
{
    struct arena *arena = errand->arena;
    struct words names = {0};
    const char *group = name[0] == '@' ? name + 1 : NULL;
    if (group ? !accounts_add_members(arena, group, &names) : !accounts_has_user(arena, name))
        refuse(errand,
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
            ARENA_PUSH(arena, errand->question.people, errand->question.count, person);
    }
}

/* Those of a very large group are not worth asking about: it is meant to admit nearly everyone. */
static void add_insiders(struct errand *errand, struct words groups, struct text *filter)
{
    struct slurm_question *question = &errand->question;
    struct text more = {.arena = errand->arena};
    for (size_t i = 0; i < groups.count; i++) {
        struct words names = {0};
        accounts_add_members(errand->arena, groups.items[i], &names);
        for (size_t k = 0; k < names.count && more.length < FILTER_BYTES_MAX / 2; k++) {
            struct slurm_person person = {
                names.items[k], accounts_user_id(errand->arena, names.items[k]), groups.items[i]};
            if (person.uid >= 0)
                ARENA_PUSH(errand->arena, question->insiders, question->insider_count, person);
            text_addf(&more, ",%s", person.name);
        }
    }
    question->knows_insiders = more.length < FILTER_BYTES_MAX / 2;
    text_add(filter, question->knows_insiders ? text_string(&more) : "");
}

static void look_up(uv_work_t *work)
{
    struct errand *errand = CONTAINER_OF(work, struct errand, work);
    struct words asked_for = groups_of_queues(errand);
    struct text filter = {.arena = errand->arena};
    PB_EACH (char, name, errand->question.access, users)
        if (!errand->verdict.admission)
            add_people(errand, name, asked_for);
    text_addf(&filter, "users=%s", errand->slurm->commands.user);
    if (errand->question.booker)
        text_addf(&filter, ",%s", errand->question.booker);
    for (size_t i = 0; i < errand->question.count; i++)
        text_addf(&filter, ",%s", errand->question.people[i].name);
    if (!errand->question.access->n_users && errand->question.facts->enforces_associations)
        add_insiders(errand, asked_for, &filter);
    errand->filter = filter.length <= FILTER_BYTES_MAX ? text_string(&filter) : NULL;
}

static void judge(uv_work_t *work)
{
    struct errand *errand = CONTAINER_OF(work, struct errand, work);
    struct slurm_question *question = &errand->question;
    const char *user = errand->slurm->commands.user;
    if (errand->accounting)
        question->accounting = slurm_read_accounting(errand->arena, errand->accounting);
    if (errand->qos)
        slurm_read_qos(errand->arena, errand->qos, &question->accounting);
    if (errand->checks_rights && !slurm_level_of(question->facts, &question->accounting, user))
        refuse(errand,
               arena_printf(errand->arena,
                            "resvd runs as %s, whom Slurm does not let make reservations; run it "
                            "as %s, or make %s an operator in Slurm",
                            user, question->facts->slurm_user, user),
               false);
    else
        errand->verdict = slurm_judge(errand->arena, question);
}

static void finish(uv_work_t *work, int status)
{
    (void)status;
    struct errand *errand = CONTAINER_OF(work, struct errand, work);
    errand->done(errand->context, errand->verdict);
}

static void go_on(struct errand *errand)
{
    if (errand->pending)
        return;
    if (errand->verdict.admission)
        finish(&errand->work, 0);
    else
        uv_queue_work(errand->slurm->commands.loop, &errand->work, judge, finish);
}

static void on_accounting(void *context, const struct ending *ending)
{
    struct errand *errand = context;
    if (ending->truncated)
        refuse(errand, "its list of associations is too long to read", true);
    else if (!ending->succeeded)
        refuse(errand, arena_strdup(errand->arena, ending->summary), true);
    errand->accounting = arena_strdup(errand->arena, ending->output);
    errand->pending--;
    go_on(errand);
}

/* Slurm runs jobs without slurmdbd, so its absence closes only the queues that depend on this. */
static void on_qos(void *context, const struct ending *ending)
{
    struct errand *errand = context;
    if (!ending->succeeded || ending->truncated)
        errand->question.qos_failure = arena_strdup(errand->arena, ending->summary);
    errand->qos = arena_strdup(errand->arena, ending->output);
    errand->pending--;
    go_on(errand);
}

static void ask(struct errand *errand, const char *program, const char *arguments,
                const char *filter, process_done_fn *done)
{
    struct commands *commands = &errand->slurm->commands;
    struct command command = slurm_command(errand->arena, commands->config, program, arguments);
    if (filter)
        words_add(errand->arena, &command.argv, filter);
    errand->pending++;
    runner_run(commands->writers, &command, done, errand);
}

static void on_looked_up(uv_work_t *work, int status)
{
    (void)status;
    struct errand *errand = CONTAINER_OF(work, struct errand, work);
    const struct slurm_facts *facts = errand->question.facts;
    bool is_open = !errand->verdict.admission;
    if (is_open && slurm_asks_for_associations(&errand->question))
        ask(errand, "scontrol", "-o show assoc_mgr flags=users,assoc", errand->filter,
            on_accounting);
    else if (is_open && errand->checks_rights && facts->has_accounting)
        ask(errand, "scontrol", "-o show assoc_mgr flags=users", errand->filter, on_accounting);
    if (is_open && !errand->is_for_step && slurm_asks_for_qos(facts))
        ask(errand, "sacctmgr",
            arena_printf(errand->arena,
                         "-nP show association format=" SLURM_QOS_FORMAT " cluster=%s",
                         facts->cluster),
            errand->question.access->n_users
                ? errand->filter
                : arena_printf(errand->arena, "accounts=%s",
                               text_join(errand->arena, errand->question.access->accounts,
                                         errand->question.access->n_accounts, ",")),
            on_qos);
    go_on(errand);
}

static void begin(struct errand fields, const Access *access)
{
    struct errand *errand = arena_memdup(fields.arena, &fields, sizeof fields);
    const struct commands *commands = &errand->slurm->commands;
    errand->question.facts = slurm_facts_borrow(errand->slurm, errand->arena);
    errand->question.access = pb_copy(errand->arena, access);
    errand->checks_rights = !errand->is_for_step && !commands->config->only_observes &&
                            !slurm_is_privileged(errand->question.facts, commands->user);
    uv_queue_work(commands->loop, &errand->work, look_up, on_looked_up);
}

void slurm_spell(struct slurm *slurm, struct arena *arena, const Access *access,
                 slurm_spelled_fn *done, void *context)
{
    begin(
        (struct errand){
            .slurm = slurm, .arena = arena, .is_for_step = true, .done = done, .context = context},
        access);
}

struct asker {
    struct arena *arena;
    driver_admitted_fn *done;
    void *context;
};

static void answer(void *context, struct slurm_verdict verdict)
{
    struct asker *asker = context;
    asker->done(asker->context, verdict.admission);
    arena_destroy(asker->arena);
}

void slurm_admit(struct driver *driver, const Access *access, const char *booker,
                 driver_admitted_fn *done, void *context)
{

    struct arena *arena = arena_create();
    struct asker *asker = ARENA_NEW(arena, struct asker);
    *asker = (struct asker){arena, done, context};
    begin((struct errand){.slurm = (struct slurm *)driver,
                          .arena = arena,
                          .question.booker = booker[0] ? arena_strdup(arena, booker) : NULL,
                          .done = answer,
                          .context = asker},
          access);
}
