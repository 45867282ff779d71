/* The calendar, vacancies and placement, against plain versions that look at everything. */
#include "plan/availability.h"
#include "plan/placement.h"
#include "plan/queues.h"
#include "plan/vacancy.h"
#include "unit.h"

#define NODES 100
#define OCCUPANTS 60
#define HORIZON 300

struct sample {
    struct view view;
    struct calendar *calendar;
    struct machine *machine;
    struct occupant occupants[OCCUPANTS];
    bool present[OCCUPANTS];
};

static struct sample *new_sample(struct arena *arena, int64_t gap)
{
    struct sample *sample = ARENA_NEW(arena, struct sample);
    Inventory *inventory = PB_NEW(arena, inventory);
    PB_ADD(arena, inventory, groups, PB_NEW(arena, node_group));
    inventory->groups[0]->nodes = "n[0-99]";
    sample->calendar = calendar_create();
    sample->machine = machine_create();
    machine_update(arena, sample->machine, inventory, NULL, 0);
    sample->view = (struct view){sample->machine, sample->calendar, gap, "", KIND__ADVANCE};
    return sample;
}

static void free_sample(struct sample *sample)
{
    calendar_destroy(sample->calendar);
    machine_destroy(sample->machine);
}

static void toggle(struct arena *arena, struct sample *sample, uint64_t *random)
{
    size_t index = random_next(random) % OCCUPANTS;
    struct occupant *occupant = &sample->occupants[index];
    if (!(sample->present[index] = !sample->present[index])) {
        calendar_remove(sample->calendar, occupant);
        return;
    }
    int64_t start = random_between(random, 1, HORIZON);
    uint64_t first = random_next(random) % NODES;
    *occupant = (struct occupant){start,
                                  start + random_between(random, 1, 40),
                                  nodeset_new(arena),
                                  "",
                                  "",
                                  random_next(random) % 3 ? USE_COMMITTED : USE_FOREIGN};
    roaring_bitmap_add_range(occupant->nodes, first, MIN(NODES, first + 1 + index));
    calendar_add(sample->calendar, occupant);
}

static uint32_t count_free_plainly(const struct sample *sample, int64_t start, int64_t end)
{
    uint32_t free = 0;
    for (uint32_t node = 0; node < NODES; node++) {
        bool taken = false;
        for (size_t i = 0; i < OCCUPANTS; i++) {
            const struct occupant *other = &sample->occupants[i];
            taken |= sample->present[i] && other->start < end + sample->view.gap &&
                     other->end + sample->view.gap > start &&
                     roaring_bitmap_contains(other->nodes, node);
        }
        free += !taken;
    }
    return free;
}

static Want *want_of(struct arena *arena, int64_t start, int64_t length)
{
    Want *want = PB_NEW(arena, want);
    want->start = start;
    want->end = start + length;
    want->count = NODES;
    return want;
}

TEST(the_indexes_find_what_a_scan_finds)
{
    struct sample *sample = new_sample(arena, 0);
    uint64_t random = 1;
    for (int round = 0; round < 2000; round++) {
        toggle(arena, sample, &random);
        const Want *want =
            want_of(arena, random_between(&random, 0, HORIZON), random_between(&random, 1, 30));
        nodeset *node = nodeset_new(arena);
        roaring_bitmap_add(node, (uint32_t)(random_next(&random) % NODES));
        size_t during = 0, obstacles = 0, on_node = 0;
        for (size_t i = 0; i < OCCUPANTS; i++) {
            const struct occupant *other = &sample->occupants[i];
            bool overlaps =
                sample->present[i] && other->start < want->end && other->end > want->start;
            during += overlaps;
            obstacles += overlaps && other->use == USE_FOREIGN;
            on_node += sample->present[i] && roaring_bitmap_intersect(other->nodes, node);
        }
        assert_int_equal(calendar_during(arena, sample->calendar, want->start, want->end).count,
                         during);
        assert_int_equal(calendar_obstacles(arena, sample->calendar, want->start, want->end).count,
                         obstacles);
        assert_int_equal(calendar_on_nodes(arena, sample->calendar, node).count, on_node);
        assert_int_equal(nodeset_count(vacancy_find(arena, &sample->view, want).free),
                         count_free_plainly(sample, want->start, want->end));
    }
    free_sample(sample);
}

TEST(the_outlook_is_right_for_every_start_on_every_page)
{
    uint64_t random = 2;
    for (int round = 0; round < 30; round++) {
        struct sample *sample = new_sample(arena, round % 3);
        int64_t length = random_between(&random, 1, 30);
        for (int i = 0; i < OCCUPANTS; i++)
            toggle(arena, sample, &random);
        for (int64_t start = 5; start < HORIZON + 50;) {
            int64_t before = round % 2 ? start + random_between(&random, 1, 20) : 0;
            const Availability *availability =
                availability_find(arena, &sample->view, want_of(arena, start, length), before, 3);
            assert_true(!before || (availability->until && availability->until <= before + 1));
            assert_true(!availability->until || availability->until > start);
            for (size_t at = 0; start < (availability->until ? availability->until : HORIZON + 50);
                 start++) {
                at += at + 1 < availability->n_starts && availability->starts[at + 1] == start;
                assert_int_equal(availability->free[at],
                                 count_free_plainly(sample, start, start + length));
            }
        }
        free_sample(sample);
    }
}

static char *pick(struct arena *arena, const struct sample *sample, const char *free,
                  const char *kept, uint32_t count)
{
    struct vacancy vacancy = {.pinned = nodeset_new(arena),
                              .keepable = machine_parse(arena, sample->machine, kept)};
    vacancy.sound = vacancy.keepable;
    return machine_fold(
        arena, sample->machine,
        vacancy_pick(arena, &vacancy, machine_parse(arena, sample->machine, free), count));
}

TEST(neighbours_are_preferred)
{
    struct sample *sample = new_sample(arena, 0);
    assert_string_equal(pick(arena, sample, "n[0-9,20-23,30-31]", "", 3), "n[20-22]");
    assert_string_equal(pick(arena, sample, "n[0-9,20-23,30-31]", "", 12), "n[0-9,30-31]");
    assert_string_equal(pick(arena, sample, "n[0-1,20-29]", "n[27-29]", 5), "n[25-29]");
    free_sample(sample);
}

TEST(placement_uses_the_fewest_partitions)
{
    enum {
        COUNT = 6
    };
    uint64_t random = 3;
    for (int round = 0; round < 20000; round++) {
        struct bid bids[COUNT] = {{0}};
        uint32_t wanted = (uint32_t)random_between(&random, 1, 40), taken = 0, least = UINT32_MAX,
                 most = 0;
        int fewest = COUNT + 1, used = 0;
        for (size_t i = 0; i < COUNT; i++)
            bids[i] =
                (struct bid){.free = (uint32_t)random_between(&random, 0, 12), .preferred = i == 2};
        for (unsigned subset = 0; subset < 1 << COUNT; subset++) {
            uint32_t sum = 0;
            for (size_t i = 0; i < COUNT; i++)
                sum += subset >> i & 1 ? bids[i].free : 0;
            fewest = sum >= wanted ? MIN(fewest, __builtin_popcount(subset)) : fewest;
        }
        bool spread = round % 2;
        assert_int_equal(placement_by_count(bids, COUNT, wanted, wanted, spread), fewest <= COUNT);
        for (size_t i = 0; i < COUNT; i++) {
            assert_true(bids[i].take <= bids[i].free);
            taken += bids[i].take;
            used += bids[i].take > 0;
            most = MAX(most, bids[i].take);
            least = bids[i].take < bids[i].free ? MIN(least, bids[i].take) : least;
        }
        if (fewest <= COUNT)
            assert_true(taken == wanted &&
                        (spread ? least == UINT32_MAX || most <= least + 1 : used == fewest));
    }
}

TEST(a_shrink_spares_what_cannot_be_given_up)
{
    struct bid bids[] = {
        {.free = 8, .kept = 8}, {.free = 3, .kept = 3, .floor = 1}, {.free = 2, .kept = 2}};
    assert_true(placement_by_count(bids, 3, 6, 6, false));
    assert_true(bids[0].take == 5 && bids[1].take == 1 && bids[2].take == 0);
}

static void add_nodes(struct arena *arena, Inventory *inventory, char *nodes, const char *queues)
{
    NodeGroup *group = PB_NEW(arena, node_group);
    group->nodes = nodes;
    PB_SET_WORDS(group, queues, text_split(arena, queues, ","));
    PB_ADD(arena, inventory, groups, group);
}

TEST(a_job_reaches_nodes_through_one_open_queue)
{
    Inventory *inventory = PB_NEW(arena, inventory);
    add_nodes(arena, inventory, "n[0-3]", "batch,debug");
    add_nodes(arena, inventory, "n[4-5]", "batch");
    add_nodes(arena, inventory, "n[6-7]", "condo");
    add_nodes(arena, inventory, "n8", "");
    inventory->default_queue = "batch";
    struct machine *machine = machine_create();
    machine_update(arena, machine, inventory, NULL, 0);
    Admission *admission = PB_NEW(arena, admission);
    PB_ADD(arena, admission, closed, PB_NEW(arena, closed_queue));
    admission->closed[0]->name = "condo";
    admission->closed[0]->why = "it admits only physics";

    struct queues open = queues_open(arena, machine, PB_NEW(arena, filter), admission, 1, HOUR);
    assert_string_equal(machine_fold(arena, machine, open.reach), "n[0-5]");
    assert_string_equal(open.items[0].queue->name, "batch");
    assert_non_null(
        strstr(queues_explain(arena, machine, admission, machine_parse(arena, machine, "n6")),
               "it admits only physics"));

    open = queues_open(arena, machine, PB_NEW(arena, filter), NULL, 1, HOUR);
    const nodeset *spanning = machine_parse(arena, machine, "n[3-7]"),
                  *shared = machine_parse(arena, machine, "n[0-1]");
    struct words cover = queues_cover(arena, &open, spanning, (struct words){0});
    assert_string_equal(text_join(arena, cover.items, cover.count, ","), "batch,condo");
    assert_int_equal(queues_largest_job(machine, cover, spanning), 3);
    cover = queues_cover(arena, &open, shared, text_split(arena, "debug", ","));
    assert_string_equal(text_join(arena, cover.items, cover.count, ","), "debug");
    assert_int_equal(queues_largest_job(machine, cover, shared), 0);
    machine_destroy(machine);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_indexes_find_what_a_scan_finds),
        cmocka_unit_test(the_outlook_is_right_for_every_start_on_every_page),
        cmocka_unit_test(a_job_reaches_nodes_through_one_open_queue),
        cmocka_unit_test(neighbours_are_preferred),
        cmocka_unit_test(placement_uses_the_fewest_partitions),
        cmocka_unit_test(a_shrink_spares_what_cannot_be_given_up)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
