/* Whether PBS would take a reservation's users. */
#include "base/invariant.h"
#include "plan/access.h"
#include "process/blocking.h"
#include "sched/pbs/pbs.h"

struct lookup {
    uv_work_t work;
    struct arena *arena;
    const struct pbs_server *server;
    const Access *access;
    Admission *admission;
    driver_admitted_fn *done;
    void *context;
};

/* A group is accepted if PBS takes any of its members. */
static char *add_users(struct arena *arena, const struct pbs_server *server, char *name,
                       struct words *users)
{
    Access *one = PB_NEW(arena, access);
    struct words members = {0};
    PB_ADD(arena, one, users, name);
    char *unknown = translation_expand_groups(arena, one, &members), *barred = NULL;
    bool takes_any = false;
    for (size_t i = 0; i < members.count; i++) {
        barred = pbs_why_barred(arena, server, members.items[i]);
        takes_any |= !barred;
    }
    words_add_copies(arena, users, members);
    if (unknown || takes_any)
        return unknown;
    return name[0] == '@'
               ? arena_printf(arena, "no member of the group %s may submit: %s", name + 1, barred)
               : barred;
}

char *pbs_expand_groups(struct arena *arena, const struct pbs_server *server, const Access *access,
                        struct words *users)
{
    if (access_needs_operator(access))
        return ACCESS_EXTENSIONS
            " are for Slurm only; leave them out, or leave out PBS with --partitions";
    char *refusal = access->n_accounts && !access->n_users
                        ? "PBS admits users and not accounts; add --users"
                        : NULL;
    PB_EACH (char, name, access, users) {
        char *why = add_users(arena, server, name, users);
        refusal = refusal ? refusal : why;
    }
    words_sort(users);
    return refusal;
}

static void look_up(uv_work_t *work)
{
    struct lookup *lookup = CONTAINER_OF(work, struct lookup, work);
    struct words users = {0};
    lookup->admission->refusal =
        text_or_empty(pbs_expand_groups(lookup->arena, lookup->server, lookup->access, &users));
    PB_SET_WORDS(lookup->admission, users, users);
}

static void on_looked_up(uv_work_t *work, int status)
{
    (void)status;
    struct lookup *lookup = CONTAINER_OF(work, struct lookup, work);
    lookup->done(lookup->context, lookup->admission);
    arena_destroy(lookup->arena);
}

void pbs_admit(struct driver *driver, const Access *access, const char *booker,
               driver_admitted_fn *done, void *context)
{
    (void)booker; /* PBS keeps no accounts: a job's Account_Name is any text that its user likes. */
    struct pbs *pbs = (struct pbs *)driver;
    struct arena *arena = arena_create();
    struct lookup *lookup = ARENA_NEW(arena, struct lookup);
    *lookup = (struct lookup){.arena = arena,
                              .server = pbs_borrow_server(arena, pbs),
                              .access = pb_copy(arena, access),
                              .admission = PB_NEW(arena, admission),
                              .done = done,
                              .context = context};
    blocking_queue(pbs->commands.loop, BLOCKING_SCHEDULER, &lookup->work, look_up, on_looked_up);
}
