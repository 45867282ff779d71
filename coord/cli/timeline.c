/* timeline: the partitions against time. */
#include <langinfo.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/invariant.h"
#include "base/quantity.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "plan/amount.h"
#include "view/timeline.h"

#define LABEL_WIDTH 22
#define TICK_WIDTH 14
#define BARS_MAX 20
#define LEVELS 8

struct chart {
    struct cli *cli;
    struct words only;
    struct timeline timeline;
    size_t columns;
    bool has_colour, has_blocks;
};

static size_t terminal_width(void)
{
    struct winsize size;
    uint64_t columns;
    if (text_to_number(text_or_empty(getenv("COLUMNS")), 2000, &columns) && columns)
        return columns;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

/* `level` is from 0 to LEVELS. */
static void draw_cell(const struct chart *chart, size_t level, bool maintenance)
{
    static const char *const blocks[] = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"},
                             *const plain[] = {".", "_", "_", "-", "-", "=", "=", "=", "#"};
    const char *cell = maintenance ? "M" : (chart->has_blocks ? blocks : plain)[level];
    if (chart->has_colour && level)
        printf("\033[%dm%s\033[0m", maintenance ? 33 : 36, cell);
    else
        fputs(cell, stdout);
}

/* Cut and padded by characters, not by bytes. */
static void draw_label(const struct chart *chart, const char *label)
{
    const char *text = text_escape(chart->cli->arena, label, "");
    int length = 0, shown = 0;
    for (; text[length] && (shown < LABEL_WIDTH - 1 || (text[length] & 0xC0) == 0x80); length++)
        shown += (text[length] & 0xC0) != 0x80;
    printf("%.*s%*s", length, text, LABEL_WIDTH - shown, "");
}

static void draw_partition(const struct chart *chart, const PeerStatus *peer)
{
    struct arena *arena = chart->cli->arena;
    const struct timeline_load *peaks =
        timeline_peaks(arena, &chart->timeline, peer->name, chart->columns);
    int64_t size = MAX(peer->node_count, 1) * (int64_t)NODE_WEIGHT;
    draw_label(chart, peer->up ? arena_printf(arena, "%s (%u)", peer->name, peer->node_count)
                               : arena_printf(arena, "%s (down)", peer->name));
    for (const struct timeline_load *peak = peaks; peak < peaks + chart->columns; peak++)
        draw_cell(chart,
                  peak->weight >= size ? LEVELS
                                       : (size_t)((peak->weight * (LEVELS - 1) + size - 1) / size),
                  peak->maintenance_windows > 0);
    putchar('\n');
}

/* Draws the windows of one record, from `first` on. Returns where those of the next begin. */
static size_t draw_reservation(const struct chart *chart, size_t first)
{
    const Record *record = chart->timeline.windows[first].record;
    bool *taken = ARENA_ARRAY(chart->cli->arena, bool, chart->columns);
    size_t next = first;
    for (; next < chart->timeline.count && chart->timeline.windows[next].record == record; next++)
        for (size_t column = timeline_column(&chart->timeline, chart->columns,
                                             chart->timeline.windows[next].slot->start);
             column <= timeline_column(&chart->timeline, chart->columns,
                                       chart->timeline.windows[next].slot->end - 1);
             column++)
            taken[column] = true;
    draw_label(chart, arena_printf(chart->cli->arena, "%s %s", record->id, record->spec->name));
    for (size_t column = 0; column < chart->columns; column++)
        draw_cell(chart, taken[column] ? LEVELS : 0,
                  taken[column] && record->spec->kind == KIND__MAINTENANCE);
    putchar('\n');
    return next;
}

static void draw(struct chart *chart, const Reply *status)
{
    struct cli *cli = chart->cli;
    int64_t span = chart->timeline.end - chart->timeline.start;
    chart->columns = MAX(terminal_width(), LABEL_WIDTH + TICK_WIDTH) - LABEL_WIDTH;
    chart->has_colour = isatty(STDOUT_FILENO) && !text_or_empty(getenv("NO_COLOR"))[0] &&
                        !text_equal(text_or_empty(getenv("TERM")), "dumb");
    chart->has_blocks = setlocale(LC_CTYPE, "") && text_equal(nl_langinfo(CODESET), "UTF-8");
    draw_label(chart, format_time_as(cli->arena, chart->timeline.start, "%Y %Z"));
    for (size_t column = 0; column + TICK_WIDTH <= chart->columns; column += TICK_WIDTH)
        printf(
            "|%-*s", TICK_WIDTH - 1,
            format_time_as(cli->arena,
                           chart->timeline.start + span * (int64_t)column / (int64_t)chart->columns,
                           "%b %d %H:%M"));
    putchar('\n');
    PB_EACH (PeerStatus, peer, status, peers)
        if (!peer->retired && (peer->node_count || !peer->up) &&
            filter_allows(chart->only, peer->name))
            draw_partition(chart, peer);
    size_t next = 0;
    if (chart->timeline.count)
        putchar('\n');
    for (size_t bars = 0; bars < BARS_MAX && next < chart->timeline.count; bars++)
        next = draw_reservation(chart, next);
    if (next < chart->timeline.count)
        cli_print(cli, "... and more; see 'resv list'\n");
}

void verb_timeline(struct cli *cli)
{
    struct zone zone = input_zone(cli, NULL);
    struct chart chart = {cli, input_partitions(cli)};
    cli_exclude(cli, FLAG_END, FLAG_DURATION);
    int64_t start = cli_has(cli, FLAG_START) ? input_time(cli, FLAG_START, zone) : cli->now,
            length = cli_has(cli, FLAG_DURATION) ? input_length(cli, FLAG_DURATION) : 7 * DAY,
            end = cli_has(cli, FLAG_END) ? input_time(cli, FLAG_END, zone) : start + length;
    if (end <= start)
        cli_bad_input(cli, "the period is empty; give an --end after the --start");
    chart.timeline = timeline_collect(
        cli->arena, ask_records_during(cli, start < cli->now, start, end), chart.only, start, end);
    if (cli->json)
        cli_print_json(cli, render_timeline(cli->arena, &chart.timeline, cli->now));
    else
        draw(&chart, ask_check(cli, client_status(cli_client(cli), cli->arena)));
}
