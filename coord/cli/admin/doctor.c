/* doctor: what is wrong, and its cure. */
#include "doctor/doctor.h"

#include <stdlib.h>

#include "cli/ask.h"
#include "cli/input.h"
#include "cli/verbs.h"

static void print_findings(struct cli *cli, const struct doctor_findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        if (finding->cure)
            cli_print(cli, "%s\n  Cure: %s\n", finding->text, finding->cure);
        else
            cli_print(cli, "Note: %s.\n", finding->text);
    }
    if (findings->problem_count || findings->failed)
        return;
    if (findings->is_partial)
        cli_print(cli, "No problem was found, but not everything could be checked.\n");
    else
        cli_print(cli, "All is well. The store, and the rights for health checks and pools, were "
                       "checked on this host only.\n");
}

void verb_doctor(struct cli *cli)
{
    struct config *config = cli_peer_config(cli);
    Access *access = PB_NEW(cli->arena, access);
    PB_SET_WORDS(access, users, input_names(cli, FLAG_USERS));
    PB_SET_WORDS(access, accounts, input_names(cli, FLAG_ACCOUNTS));
    struct doctor_findings findings = doctor_examine(cli->arena, cli_client(cli), config, access);
    if (!cli->json)
        print_findings(cli, &findings);
    if (findings.failed)
        cli_fail_as(cli, findings.failed);
    if (cli->json)
        cli_print_json(cli, doctor_render(&findings));
    if (findings.problem_count)
        exit(EXIT_REFUSED);
}
