/* What PBS lets the daemon's user do. */
#include "sched/rights.h"

#include "sched/pbs/pbs.h"

void pbs_check_rights(struct rights_check *check)
{
    if (check->is_root)
        return;
    const char *user = check->user;
    struct arena *arena = check->arena;
    struct scheduler_config config = *check->config;
    config.bin = pbs_conf_bin(arena, config.conf, config.bin);
    struct command command = commands_build(arena, &config, "qstat", PBS_CONF_OVERRIDES);
    words_add_copies(arena, &command.argv, text_split(arena, "-B -f", " "));
    struct process_result server = process_run(arena, &command);
    if (!server.succeeded)
        return;
    struct words lines = text_split(arena, text_replace(arena, server.output, "\n\t", ""), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        struct words words = text_split(arena, lines.items[i], " =,(@");
        if (words_have(words.items, words.count, "managers") &&
            words_have(words.items, words.count, user))
            return;
    }
    check->cannot_book = true;
    rights_report(check, "no_rights",
                  arena_printf(arena, "qmgr -c 'set server managers += %s@HOST'", user),
                  "resvd runs as %s, who is no manager of PBS", user);
}
