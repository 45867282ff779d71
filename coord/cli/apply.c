/* apply: makes the site's reservations match a file. */
#include <stdio.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/quantity.h"
#include "cli/alter.h"
#include "cli/ask.h"
#include "cli/book.h"
#include "cli/declaration.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "cli/windows.h"
#include "plan/record.h"

struct step {
    const char *action; /* "delete", "alter" or "create" */
    const Record *record;
    struct declaration *wanted;
    struct words differences;
};

struct steps {
    struct step *items;
    size_t count;
};

/* One that has begun cannot start again, so any start that is past will do. */
static bool starts_well(const struct declaration *wanted, const Record *record)
{
    if (wanted->spec->series->rule[0])
        return wanted->start == record->spec->series->first_start;
    return wanted->start == record->slots[0]->start ||
           (wanted->start <= wanted->cli.now && record->slots[0]->start <= wanted->cli.now);
}

static bool window_differs(const struct declaration *wanted, const Record *record)
{
    const Series *is = record->spec->series, *should = wanted->spec->series;
    if (!starts_well(wanted, record))
        return true;
    return should->rule[0]
               ? wanted->end - wanted->start != is->duration ||
                     !text_equal(should->rule, is->rule) || !text_equal(should->zone, is->zone)
               : wanted->end != record->slots[0]->end;
}

static char *joined(struct cli *cli, char *const *items, size_t count)
{
    return text_join(cli->arena, items, count, ",");
}

static char *window_of(struct cli *cli, int64_t start, int64_t end, const Series *series)
{
    return arena_printf(cli->arena, "%s%s%s", moment_window(cli->arena, start, end),
                        series->rule[0] ? " " : "", series->rule);
}

static void note(struct cli *cli, struct words *differences, const char *what, const char *is,
                 const char *should)
{
    if (!text_equal(is, should))
        words_add(cli->arena, differences,
                  arena_printf(cli->arena, "%s: %s -> %s", what, is[0] ? is : "none",
                               should[0] ? should : "none"));
}

/* The issuer shares named hosts out among their partitions. This takes that back, for hosts that
 * the file gives no partition. */
static Need *as_asked(struct arena *arena, const Need *need, const Need *asked)
{
    Need *plain = pb_copy(arena, need);
    struct words hosts = {0};
    bool is_bare = false;
    PB_EACH (Share, share, asked, shares)
        is_bare |= !share->partition[0];
    if (!is_bare || !need_is_named(need))
        return plain;
    PB_EACH (Share, share, need, shares)
        words_add_copies(arena, &hosts, hostlist_names(arena, share->hosts));
    plain->n_shares = 1;
    plain->shares[0]->partition = "";
    plain->shares[0]->hosts = hostlist_fold(arena, hosts, HOSTLIST_SHORT);
    return plain;
}

static struct words compare(struct cli *cli, const struct declaration *wanted, const Record *record)
{
    struct arena *arena = cli->arena;
    const Spec *is = record->spec;
    Spec *should = wanted->spec;
    const Series *series = is->series;
    struct words found = {0};
    if (is->kind != should->kind || !series->rule[0] != !should->series->rule[0] || is->rolling)
        cli_fail(cli, EXIT_REFUSED, "exists",
                 "%s%s has that name and is of another kind; give this one another name",
                 wanted->cli.context, record->id);
    if (is->declared_in[0] && !text_equal(is->declared_in, should->declared_in))
        cli_fail(cli, EXIT_REFUSED, "exists",
                 "%s%s has that name and belongs to the file named '%s'", wanted->cli.context,
                 record->id, is->declared_in);
    if (!should->access->n_users && !should->access->n_accounts)
        should->access = is->access;
    if (window_differs(wanted, record))
        note(cli, &found, "when",
             series->rule[0]
                 ? window_of(cli, series->first_start, series->first_start + series->duration,
                             series)
                 : window_of(cli, record->slots[0]->start, record->slots[0]->end, series),
             arena_printf(arena, "%s %s",
                          window_of(cli, wanted->start, wanted->end, should->series),
                          should->series->zone));
    if (!pb_equal(arena, as_asked(arena, is->need, should->need),
                  as_asked(arena, should->need, should->need)))
        words_add(arena, &found,
                  arena_printf(arena, "nodes: %s -> as the file asks",
                               print_shares(cli, record_current_slot(record, cli->now))));
    note(cli, &found, "users", joined(cli, is->access->users, is->access->n_users),
         joined(cli, should->access->users, should->access->n_users));
    note(cli, &found, "accounts", joined(cli, is->access->accounts, is->access->n_accounts),
         joined(cli, should->access->accounts, should->access->n_accounts));
    note(cli, &found, "mail", joined(cli, is->mail, is->n_mail),
         joined(cli, should->mail, should->n_mail));
    note(cli, &found, "reason", is->reason, should->reason);
    note(cli, &found, "remind", duration_format(arena, is->remind),
         duration_format(arena, should->remind));
    note(cli, &found, "release-idle", duration_format(arena, is->release_idle),
         duration_format(arena, should->release_idle));
    note(cli, &found, "file", is->declared_in, should->declared_in);
    return found;
}

static const Record *find_named(struct cli *cli, Record **records, size_t count,
                                const struct declaration *wanted)
{
    const Record *found = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!text_equal(records[i]->spec->name, wanted->spec->name))
            continue;
        if (found)
            cli_fail(cli, EXIT_BAD_INPUT, "ambiguous_name",
                     "%sboth %s and %s have that name; rename or delete one", wanted->cli.context,
                     found->id, records[i]->id);
        found = records[i];
    }
    return found;
}

/* Deletes come first and creates last, so that each finds the room that the others leave. */
static struct steps plan(struct cli *cli, struct declarations all)
{
    struct steps steps = {0}, creates = {0};
    struct words names = {0};
    size_t count;
    cli->needs_all_peers = true;
    Record **records = ask_list(cli, false, &count);
    for (size_t i = 0; i < all.count; i++)
        words_add(cli->arena, &names, all.items[i].spec->name);
    for (size_t i = 0; i < count; i++)
        if (text_equal(records[i]->spec->declared_in, all.name) &&
            !words_have(names.items, names.count, records[i]->spec->name))
            ARENA_PUSH(cli->arena, steps.items, steps.count, ((struct step){"delete", records[i]}));
    for (struct declaration *wanted = all.items; wanted < all.items + all.count; wanted++) {
        struct step step = {"alter", find_named(cli, records, count, wanted), wanted};
        if (step.record && (step.differences = compare(cli, wanted, step.record)).count)
            ARENA_PUSH(cli->arena, steps.items, steps.count, step);
        if (step.record || (wanted->end <= cli->now && !wanted->spec->series->rule[0]))
            continue;
        step.action = "create";
        words_add(cli->arena, &step.differences,
                  window_of(cli, wanted->start, wanted->end, wanted->spec->series));
        ARENA_PUSH(cli->arena, creates.items, creates.count, step);
    }
    for (size_t i = 0; i < creates.count; i++)
        ARENA_PUSH(cli->arena, steps.items, steps.count, creates.items[i]);
    return steps;
}

/* From now on its flags say the end, and the start only if that is still to come. */
static void restate_window(struct declaration *wanted)
{
    struct cli *cli = &wanted->cli;
    if (wanted->spec->series->rule[0] || wanted->start > cli->now)
        return;
    cli->flags[FLAG_START] = cli->flags[FLAG_DURATION] = cli->flags[FLAG_END] = (struct words){0};
    words_add(cli->arena, &cli->flags[FLAG_END], moment_iso(cli->arena, wanted->end));
}

static void edit(struct cli *cli, const Record *record, Alter *alter)
{
    const struct declaration *wanted = CONTAINER_OF(cli, struct declaration, cli);
    Series *series = alter->spec->series;
    alter->spec = pb_copy(cli->arena, wanted->spec);
    alter->spec->series = series;
    if (!window_differs(wanted, record))
        return;
    if (!starts_well(wanted, record) && !cli_has(cli, FLAG_START))
        words_add(cli->arena, &cli->flags[FLAG_START], "now");
    input_details(cli, alter->spec);
    windows_alter(cli, record, alter, NULL);
}

static void print_done(struct cli *cli, const Record *record)
{
    cli_print(cli, "%s (%s) is %s\n", record->spec->name, record->id,
              record_state(cli->arena, record, cli->now));
}

static void take(struct cli *cli, const struct step *step)
{
    struct cli *run = step->wanted ? &step->wanted->cli : cli;
    run->flags[FLAG_JOBS] = cli->flags[FLAG_JOBS];
    run->print_briefly = print_done;
    run->socket = cli->socket;
    run->is_step = true;
    run->arguments = (struct words){0};
    if (step->record)
        words_add(cli->arena, &run->arguments, step->record->id);
    if (!step->wanted) {
        verb_delete(run);
        return;
    }
    restate_window(step->wanted);
    if (step->record)
        alter_with(run, "alter", edit);
    else
        book_as(run, step->wanted->spec);
}

void verb_apply(struct cli *cli)
{
    struct steps steps = plan(cli, declarations_read(cli, cli->arguments.items[0]));
    json_object *json = json_object_new_array();
    for (size_t i = 0; i < steps.count; i++) {
        const struct step *step = &steps.items[i];
        const char *name = step->wanted ? step->wanted->spec->name : step->record->spec->name;
        json_object *item = json_add_object(json);
        json_put_text(item, "action", step->action);
        json_put_text(item, "name", name);
        json_put_text(item, "id", step->record ? step->record->id : NULL);
        json_put(item, "differences",
                 render_texts(step->differences.items, step->differences.count));
        if (!cli->json)
            cli_print(
                cli, "%s %s%s%s\n", step->action, name, step->differences.count ? "\n    " : "",
                text_join(cli->arena, step->differences.items, step->differences.count, "\n    "));
    }
    const char *text = json_finish(cli->arena, json, true);
    for (size_t i = 0; i < steps.count && !cli_has(cli, FLAG_DRY_RUN); i++)
        take(cli, &steps.items[i]);
    if (cli->json)
        fputs(text, stdout);
    else if (!steps.count || cli_has(cli, FLAG_DRY_RUN))
        cli_print(cli, steps.count ? "Nothing was changed.\n" : "The site matches the file.\n");
}
