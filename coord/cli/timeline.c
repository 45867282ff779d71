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
#include "plan/record.h"

#define LABEL_WIDTH 22
#define TICK_WIDTH 14
#define BARS_MAX 20
#define LEVELS 8

struct window {
    const Record *record;
    const Slot *slot;
};

struct chart {
    struct cli *cli;
    int64_t start, end;
    struct words only;
    struct window *windows;
    size_t count, columns;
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

static void collect(struct chart *chart)
{
    struct cli *cli = chart->cli;
    size_t count;
    Record **records = ask_list(cli, chart->start < cli->now, &count);
    for (size_t i = 0; i < count; i++)
        PB_EACH (Slot, slot, records[i], slots) {
            bool is_here = false;
            PB_EACH (Shard, shard, slot, shards)
                is_here |= input_allows(chart->only, shard->partition);
            if (is_here && records[i]->phase != PHASE__DELETED && slot->start < chart->end &&
                slot->end > chart->start)
                ARENA_PUSH(cli->arena, chart->windows, chart->count,
                           ((struct window){records[i], slot}));
        }
}

static size_t column_of(const struct chart *chart, int64_t moment)
{
    moment = MIN(MAX(moment, chart->start), chart->end - 1);
    return (size_t)((moment - chart->start) * (int64_t)chart->columns /
                    (chart->end - chart->start));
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

struct change {
    int64_t at, nodes, works;
};

static int by_time(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return (a->at > b->at) - (a->at < b->at);
}

/* A column shows the most that is booked at any one moment within it. */
static void draw_partition(const struct chart *chart, const PeerStatus *peer)
{
    struct arena *arena = chart->cli->arena;
    struct change *changes = NULL, *peaks = ARENA_ARRAY(arena, struct change, chart->columns),
                  sum = {0};
    size_t count = 0;
    for (size_t i = 0; i < chart->count; i++) {
        const Slot *slot = chart->windows[i].slot;
        const Shard *shard = slot_shard(slot, peer->name);
        int64_t works = chart->windows[i].record->spec->kind == KIND__MAINTENANCE;
        if (!shard)
            continue;
        ARENA_PUSH(arena, changes, count, ((struct change){slot->start, shard->node_count, works}));
        ARENA_PUSH(arena, changes, count,
                   ((struct change){slot->end, -(int64_t)shard->node_count, -works}));
    }
    if (count)
        qsort(changes, count, sizeof *changes, by_time);
    for (size_t i = 0; i + 1 < count; i++) {
        int64_t from = MAX(changes[i].at, chart->start), to = MIN(changes[i + 1].at, chart->end);
        sum.nodes += changes[i].nodes;
        sum.works += changes[i].works;
        for (size_t column = column_of(chart, from);
             from < to && column <= column_of(chart, to - 1); column++)
            peaks[column] = (struct change){0, MAX(peaks[column].nodes, sum.nodes),
                                            MAX(peaks[column].works, sum.works)};
    }
    int64_t size = MAX(peer->node_count, 1);
    draw_label(chart, peer->up ? arena_printf(arena, "%s (%u)", peer->name, peer->node_count)
                               : arena_printf(arena, "%s (down)", peer->name));
    for (const struct change *peak = peaks; peak < peaks + chart->columns; peak++)
        draw_cell(chart,
                  peak->nodes >= size ? LEVELS
                                      : (size_t)((peak->nodes * (LEVELS - 1) + size - 1) / size),
                  peak->works > 0);
    putchar('\n');
}

static size_t draw_reservation(const struct chart *chart, size_t first)
{
    const Record *record = chart->windows[first].record;
    bool *taken = ARENA_ARRAY(chart->cli->arena, bool, chart->columns);
    size_t next = first;
    for (; next < chart->count && chart->windows[next].record == record; next++)
        for (size_t column = column_of(chart, chart->windows[next].slot->start);
             column <= column_of(chart, chart->windows[next].slot->end - 1); column++)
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
    int64_t span = chart->end - chart->start;
    chart->columns = MAX(terminal_width(), LABEL_WIDTH + TICK_WIDTH) - LABEL_WIDTH;
    chart->has_colour = isatty(STDOUT_FILENO) && !text_or_empty(getenv("NO_COLOR"))[0] &&
                        !text_equal(text_or_empty(getenv("TERM")), "dumb");
    chart->has_blocks = setlocale(LC_CTYPE, "") && text_equal(nl_langinfo(CODESET), "UTF-8");
    draw_label(chart, print_formatted(cli, chart->start, "%Y %Z"));
    for (size_t column = 0; column + TICK_WIDTH <= chart->columns; column += TICK_WIDTH)
        printf("|%-*s", TICK_WIDTH - 1,
               print_formatted(cli, chart->start + span * (int64_t)column / (int64_t)chart->columns,
                               "%b %d %H:%M"));
    putchar('\n');
    PB_EACH (PeerStatus, peer, status, peers)
        if (!peer->retired && (peer->node_count || !peer->up) &&
            input_allows(chart->only, peer->name))
            draw_partition(chart, peer);
    size_t next = 0;
    if (chart->count)
        putchar('\n');
    for (size_t bars = 0; bars < BARS_MAX && next < chart->count; bars++)
        next = draw_reservation(chart, next);
    if (next < chart->count)
        cli_print(cli, "... and more; see 'resv list'\n");
}

static void print_json(const struct chart *chart)
{
    struct arena *arena = chart->cli->arena;
    json_object *json = json_object_new_object();
    json_put_time(arena, json, "start", chart->start);
    json_put_time(arena, json, "end", chart->end);
    json_object *windows = json_put_array(json, "windows");
    for (size_t i = 0; i < chart->count; i++) {
        const Record *record = chart->windows[i].record;
        const Slot *slot = chart->windows[i].slot;
        json_object *item = json_add_object(windows);
        json_put_text(item, "id", record->id);
        json_put_text(item, "name", record->spec->name);
        json_put_text(item, "kind", kind_name(record->spec->kind));
        json_put_text(item, "state", record_state(arena, record, chart->cli->now));
        json_put_time(arena, item, "start", slot->start);
        json_put_time(arena, item, "end", slot->end);
        json_put(item, "node_counts", render_node_counts(slot));
    }
    cli_print_json(chart->cli, json);
}

void verb_timeline(struct cli *cli)
{
    struct zone zone = input_zone(cli, NULL);
    struct chart chart = {cli,
                          cli_has(cli, FLAG_START) ? input_time(cli, FLAG_START, zone) : cli->now,
                          .only = input_partitions(cli)};
    cli_exclude(cli, FLAG_END, FLAG_DURATION);
    chart.end = cli_has(cli, FLAG_END)
                    ? input_time(cli, FLAG_END, zone)
                    : chart.start + (cli_has(cli, FLAG_DURATION) ? input_length(cli, FLAG_DURATION)
                                                                 : 7 * DAY);
    if (chart.end <= chart.start)
        cli_bad_input(cli, "the period is empty; give an --end after the --start");
    collect(&chart);
    if (cli->json)
        print_json(&chart);
    else
        draw(&chart, ask(cli, client_request(cli->arena, REQUEST__BODY_STATUS, "")));
}
