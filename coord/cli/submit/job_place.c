#include "cli/submit/job_place.h"

const char *job_place_choose(struct cli *cli, struct routes places,
                             const enum likelihood *likelihoods, const char *id)
{
    enum likelihood best = NOT_MEANT;
    struct words spellings = {0};
    const char *partition = "";
    for (size_t i = 0; i < places.count; i++) {
        if (likelihoods[i] < best)
            continue;
        spellings.count = likelihoods[i] > best ? 0 : spellings.count;
        best = likelihoods[i];
        partition = places.targets[i].shard->partition;
        words_add(cli->arena, &spellings, arena_printf(cli->arena, "%s@%s", id, partition));
    }
    const char *choices = text_join(cli->arena, spellings.items, spellings.count, " or ");
    if (best == NOT_MEANT)
        cli_fail(cli, EXIT_REFUSED, "unknown_job",
                 "no job %s of yours or in %s is known. For another, write %s", id,
                 places.record->id, choices);
    if (spellings.count > 1)
        cli_fail(cli, EXIT_BAD_INPUT, "ambiguous",
                 "the dependency on %s could mean more than one job; write %s", id, choices);
    return partition;
}
