/* Asking a PBS server, as the user. */
#include "cli/submit/pbs/pbs_job.h"

char *pbs_ask_about_job(struct cli *cli, const struct target *target, const char *id, bool is_over,
                        struct pbs_row *row)
{
    struct arena *arena = cli->arena;
    const char *remote;
    struct command command = batch_command(cli, target->report, "qstat", &remote);
    struct pbs_rows rows = {0};
    command.output_limit = (size_t)16 << 20;
    words_add_copies(arena, &command.argv,
                     text_split(arena, is_over ? "-x -f " PBS_AS_ROWS : "-f " PBS_AS_ROWS, " "));
    words_add(arena, &command.argv,
              arena_printf(arena, "%.*s%s%s", (int)strspn(id, "0123456789[]"), id,
                           remote ? "." : "", text_or_empty(remote)));
    struct process_result result = process_run(arena, &command);
    pbs_rows_read(arena, result.output, "Job Id: ", "Job_Name=", &rows);
    *row = rows.count ? rows.items[0] : (struct pbs_row){0};
    return rows.count || strstr(result.errors, "Unknown Job Id") ? NULL : result.summary;
}
