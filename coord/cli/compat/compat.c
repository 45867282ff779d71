#include "cli/compat/compat.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/invariant.h"
#include "base/moment.h"
#include "cli/compat/times.h"
#include "client/fields.h"

void compat_refuse(struct cli *cli, const char *option, const char *why)
{
    cli_fail(cli, EXIT_BAD_INPUT, "unsupported", "%.80s cannot be honoured: %s", option, why);
}

void compat_read_field(struct cli *cli, const char *option, const char *field, struct words values,
                       Patch *patch)
{
    struct error error;
    if (!field_read(cli->arena, field, values, false, patch, &error))
        cli_bad_input(cli, "%s: %s", option, error.text);
}

void compat_read_value(struct cli *cli, const char *option, const char *field, const char *value,
                       Patch *patch)
{
    compat_read_field(cli, option, field, (struct words){&(char *){pb_text(value)}, value != NULL},
                      patch);
}

int64_t compat_local_time(struct cli *cli, const char *option, struct tm fields)
{
    int64_t moments[2], shown = timegm(&fields);
    int count = moment_resolve(moment_local_zone(), shown, moments);
    if (count != 1)
        cli_bad_input(cli, "%s: %s %s here, as the clocks change; set TZ=UTC and give it in that",
                      option, moment_short(cli->arena, shown),
                      count ? "comes twice" : "does not exist");
    return moments[0];
}

int64_t compat_read_pbs_length(struct cli *cli, const char *option, const char *text)
{
    int64_t seconds = 0;
    if (!compat_pbs_length(text, &seconds))
        cli_bad_input(cli, "bad %s '%.60s': write [[hours:]minutes:]seconds", option, text);
    return seconds;
}

const JobReport *compat_foreign_natives(struct cli *cli, const JobReport *report)
{
    JobReport *copy = PB_NEW(cli->arena, job_report);
    struct words repeating = {0};
    if (report->error[0])
        cli_warn(cli, "%s's own reservations may be missing or out of date: %s", report->partition,
                 report->error);
    PB_EACH (Native, native, report, natives) {
        if (words_have(repeating.items, repeating.count, native->name))
            continue;
        if (native->repeats)
            words_add(cli->arena, &repeating, native->name);
        PB_ADD(cli->arena, copy, natives, native);
    }
    return copy;
}

const char *compat_verb_of_link(const char *argv0)
{
    static char *const names[] = {"pbs_rsub", "pbs_rstat", "pbs_ralter", "pbs_rdel", "scontrol"};
    const char *name = strrchr(argv0, '/') ? strrchr(argv0, '/') + 1 : argv0;
    return !words_have(names, COUNT_OF(names), name) ? NULL
           : text_starts(name, "pbs_")               ? name + strlen("pbs_")
                                                     : name;
}

void compat_run_real(struct cli *cli, const char *program, char **arguments)
{
    struct words folders = text_split(cli->arena, text_or_empty(getenv("PATH")), ":");
    struct stat self = {0}, other;
    stat("/proc/self/exe", &self);
    for (size_t i = 0; i < folders.count; i++) {
        const char *path = arena_printf(cli->arena, "%s/%s", folders.items[i], program);
        if (stat(path, &other) == 0 && (other.st_dev != self.st_dev || other.st_ino != self.st_ino))
            execv(path, arguments);
    }
    cli_fail(cli, EXIT_BAD_INPUT, "usage", "this %s is a link to resv, and PATH has no real one",
             program);
}
