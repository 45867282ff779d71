/* The settings of a PBS server, and whom it lets submit. */
#include <strings.h>

#include "base/invariant.h"
#include "plan/counts.h"
#include "sched/pbs/rows.h"
#include "sched/pbs/text.h"

struct pbs_server *pbs_server_create(const char *user, const char *site)
{
    struct arena *arena = arena_create();
    struct pbs_server *server = ARENA_NEW(arena, struct pbs_server);
    *server = (struct pbs_server){.arena = arena,
                                  .users = 1,
                                  .user = arena_strdup(arena, user),
                                  .site = arena_strdup(arena, site),
                                  .name = "",
                                  .licenses = "",
                                  .default_queue = ""};
    return server;
}

/* Whether a list of [+|-]USER[@HOST] lets the user in from some host. The first entry that matches
 * decides, and a bare sign decides for the rest. */
static bool acl_admits(struct words acl, const char *user)
{
    bool by_default = false;
    for (size_t i = 0; i < acl.count; i++) {
        bool denies = acl.items[i][0] == '-';
        const char *name = acl.items[i] + (denies || acl.items[i][0] == '+');
        by_default = name[0] ? by_default : !denies;
        if (!text_starts(name, user))
            continue;
        const char *host = name + strlen(user);
        if (!host[0] || text_equal(host, "@*") || (host[0] == '@' && !denies))
            return !denies;
    }
    return by_default;
}

char *pbs_why_barred(struct arena *arena, const struct pbs_server *server, const char *user)
{
    if (text_equal(user, "root"))
        return acl_admits(server->acl_roots, user)
                   ? NULL
                   : "PBS runs no jobs of root, who is not in its acl_roots; name others with "
                     "--users";
    if (!server->checks_users || acl_admits(server->acl_users, user) ||
        acl_admits(server->staff, user))
        return NULL;
    return arena_printf(arena, "PBS takes no jobs from %s, who is not in its server's acl_users",
                        user);
}

static void note_default(struct pbs_server *server, char *field)
{
    static char *const kinds[] = {"default_chunk", "resources_default", "resources_max"};
    const char *kind = strsep(&field, "."), *name = strsep(&field, "=");
    if (!field || !words_have(kinds, COUNT_OF(kinds), kind))
        return;
    size_t at = 0;
    while (at < server->default_count && !text_equal(server->defaults[at].name, name))
        at++;
    if (at == server->default_count)
        ARENA_PUSH(server->arena, server->defaults, server->default_count,
                   ((struct pbs_default){arena_strdup(server->arena, name), ""}));
    if (text_equal(kind, kinds[0]))
        server->defaults[at].in_chunk = arena_strdup(server->arena, field);
}

/* What hosts have too is only a limit for the whole server. */
static char *read_licenses(struct arena *arena, const struct pbs_row *row)
{
    static char *const of_hosts[] = {"ncpus", "ngpus", "mpiprocs", "ompthreads", "nodect"};
    struct counts counts = {0};
    for (size_t i = 0; i < row->fields.count; i++) {
        char *value = text_escape(arena, row->fields.items[i], "");
        const char *kind = strsep(&value, "."), *name = strsep(&value, "=");
        uint64_t count;
        if (value && text_equal(kind, "resources_available") && !strpbrk(name, ",:") &&
            !words_have(of_hosts, COUNT_OF(of_hosts), name) &&
            text_to_number(value, UINT64_MAX, &count))
            counts_add(arena, &counts, name, count);
    }
    return counts_write(arena, counts);
}

bool pbs_read_server(struct arena *arena, struct pbs_server *server, const char *text,
                     struct error *error)
{
    struct pbs_rows rows = {0};
    if (!pbs_rows_read(arena, text, "Server: ", "server_state=", &rows) || !rows.count)
        return error_set(error, "cannot read what qstat says of the server: %s",
                         text_shorten(arena, text, 80));
    const struct pbs_row *row = rows.items;
    struct arena *kept = server->arena;
    server->name = text_escape(kept, row->name, "");
    server->default_queue = text_escape(kept, pbs_row_value(row, "default_queue"), "");
    server->licenses = arena_strdup(kept, read_licenses(arena, row));
    server->checks_users = strcasecmp(pbs_row_value(row, "acl_user_enable"), "true") == 0;
    server->hides_jobs = strcasecmp(pbs_row_value(row, "query_other_jobs"), "true") != 0;
    server->keeps_history = strcasecmp(pbs_row_value(row, "job_history_enable"), "true") == 0;
    server->acl_users = text_split(kept, pbs_row_value(row, "acl_users"), ",");
    server->acl_roots = text_split(kept, pbs_row_value(row, "acl_roots"), ",");
    server->staff = text_split(kept,
                               arena_printf(arena, "%s,%s", pbs_row_value(row, "managers"),
                                            pbs_row_value(row, "operators")),
                               ",");
    server->is_manager =
        text_equal(server->user, "root") || acl_admits(server->staff, server->user);
    for (size_t i = 0; i < row->fields.count; i++)
        note_default(server, row->fields.items[i]);
    return true;
}
