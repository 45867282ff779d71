/* Everything that people type: host lists, counts, times, durations, sizes, shares, licences, ids,
 * rules, sbatch's flags, and the times of PBS and Slurm. */
#include "base/hostlist.h"
#include "base/id.h"
#include "base/moment.h"
#include "base/quantity.h"
#include "cli/compat/scontrol_sheet.h"
#include "cli/compat/times.h"
#include "cli/submit/batch.h"
#include "client/selection.h"
#include "fuzz.h"
#include "plan/amount.h"
#include "plan/licenses.h"
#include "series/series.h"

#define NOW 1800000000

/* Long lists are right but slow, and would crowd out everything else. */
static bool is_modest(const char *text)
{
    size_t brackets = 0;
    for (const char *at = text; *at; at++) {
        brackets += *at == '[';
        if (brackets && *at == '-' && strspn(at + 1, "0123456789") > 2)
            return false;
    }
    return brackets <= 2;
}

static void try_hosts(struct arena *arena, const char *text)
{
    struct error error;
    struct words names = {0};
    struct selection selection = {0};
    if (selection_add_file(arena, &selection, "file", text, &error))
        selection_to_need(arena, &selection, PB_NEW(arena, need));
    if (!hostlist_expand(arena, text, &names, &error)) {
        INVARIANT(text_is_plain(error.text));
        return;
    }
    for (enum hostlist_style style = HOSTLIST_SHORT; style <= HOSTLIST_PORTABLE; style++) {
        struct words again = hostlist_names(arena, hostlist_fold(arena, names, style));
        size_t count = again.count;
        hostlist_sort(&names);
        hostlist_sort(&again);
        INVARIANT(count == names.count && hostlist_subtract(arena, names, again).count == 0);
    }
}

static void try_compat(struct arena *arena, const char *text)
{
    struct tm now, fields;
    int64_t value, again;
    gmtime_r(&(time_t){NOW}, &now);
    if (compat_pbs_time(text, now, &fields) && strcspn(text, ".") == 4)
        INVARIANT(timegm(&fields) > NOW && timegm(&fields) < NOW + DAY + MINUTE);
    compat_slurm_time(text, now, &fields);
    if (compat_slurm_moment(text, NOW, &value))
        INVARIANT(value > 0 && value <= TIME_MAX);
    if (compat_pbs_length(text, &value))
        INVARIANT(value >= 0);
    if (compat_slurm_length(text, &value) && value < TIME_MAX)
        INVARIANT(compat_slurm_length(sheet_length(arena, value), &again) && again == value);
    struct sheet sheet = sheet_read(arena, text);
    sheet_set(arena, &sheet, "Nodes", "n1");
    INVARIANT(text_equal(sheet_get(sheet, "Nodes"), "n1"));
}

static void try_resources(struct arena *arena, const char *text)
{
    struct error error;
    const char *amount = amount_parse(arena, text, &error);
    if (amount)
        INVARIANT(amount_check(arena, amount, &error) &&
                  text_equal(amount_write(arena, amount_read(arena, amount)), amount));
    const char *licenses = licenses_parse(arena, text, &error);
    if (licenses)
        INVARIANT(licenses_check(arena, licenses, &error) &&
                  text_equal(counts_write(arena, counts_read(arena, licenses)), licenses));
    const char *counts = counts_write(arena, counts_read(arena, text));
    INVARIANT(text_equal(counts_write(arena, counts_read(arena, counts)), counts));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena *arena = arena_create();
    const char *text = arena_strndup(arena, size ? (const char *)data : "", size);
    struct error error;
    int64_t value, again;
    uint64_t megabytes;
    char id[ID_LENGTH_MAX + 1];
    if (is_modest(text))
        try_hosts(arena, text);
    if (moment_parse(text, NOW, moment_local_zone(), &value, &error))
        INVARIANT(
            moment_parse(moment_iso(arena, value), NOW, moment_local_zone(), &again, &error) &&
            again == value);
    if (duration_parse(text, &value, &error))
        INVARIANT(duration_parse(duration_format(arena, value), &again, &error) && again == value);
    try_compat(arena, text);
    try_resources(arena, text);
    memory_parse(text, &megabytes, &error);
    selection_parse_count(arena, text, PB_NEW(arena, need), &error);
    id_of_native(text, id);
    series_set_rule(arena, PB_NEW(arena, series), text, &error);
    /* As a script, since a word among the arguments would be opened as a file. */
    BATCH_SLURM.read(arena, (struct words){0}, arena_printf(arena, "#SBATCH %s", text));
    INVARIANT(text_is_plain(text_escape(arena, text, "")) &&
              text_is_plain(text_shorten(arena, text, 7)));
    arena_destroy(arena);
    return 0;
}
