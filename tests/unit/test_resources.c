/* Shares, licences and displacement, against plain versions that look at every second. */
#include "plan/availability.h"
#include "plan/license_stock.h"
#include "plan/licenses.h"
#include "plan/occupancy_steps.h"
#include "unit.h"

#define NODES 8
#define OCCUPANTS 40
#define HORIZON 120
#define LICENSES 2

enum kind {
    WHOLE,
    PARTIAL,
    COUNTED,
    KINDS
};

enum resource {
    CPUS,
    GPUS,
    A100S,
    MEMORY,
    RESOURCES
};

static const char *const LICENSE_NAMES[LICENSES] = {"ansys", "matlab"};
static const uint32_t LICENSE_TOTALS[LICENSES] = {6, 3};

/* What jobs can have of n[0-3], and of n[4-7], whose cores have two threads. */
static const uint64_t SIZES[2][RESOURCES] = {{8, 0, 0, 8000}, {14, 4, 3, 16000}};

struct booking {
    struct occupant occupant;
    struct running_job job;
    enum kind kind;
    uint32_t licenses[LICENSES];
    bool present;
};

struct sample {
    struct view view;
    struct calendar *calendar;
    struct machine *machine;
    struct booking bookings[OCCUPANTS];
    unsigned lacked[RESOURCES]; /* how often each was the only thing short on a shared node */
    unsigned shared, whole_in_the_way;
};

static struct sample *new_sample(struct arena *arena, int64_t gap)
{
    struct sample *sample = ARENA_NEW(arena, struct sample);
    Inventory *inventory = PB_NEW(arena, inventory);
    NodeGroup *small = PB_NEW(arena, node_group), *large = PB_NEW(arena, node_group);
    small->nodes = "n[0-3]";
    small->cpus = 8;
    small->memory_mb = 8000;
    large->nodes = "n[4-7]";
    large->cpus = 16;
    large->system_cpus = large->threads = 2;
    large->gpus = 4;
    large->gpu_types = "a100:3,t4:1";
    large->memory_mb = 16000;
    PB_ADD(arena, inventory, groups, small);
    PB_ADD(arena, inventory, groups, large);
    inventory->licenses = "ansys:6,matlab:3";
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

static uint32_t draw(uint64_t *random, int64_t least, int64_t most)
{
    return (uint32_t)random_between(random, least, most);
}

/* `type` is one of GPU that it may name. */
static struct amount *draw_amount(struct arena *arena, uint64_t *random, const char *type)
{
    struct amount *amount = ARENA_NEW(arena, struct amount);
    amount->cpus = draw(random, 1, 6);
    amount->gpus = draw(random, 0, 1) ? draw(random, 1, 2) : 0;
    amount->memory_mb = draw(random, 0, 1) ? draw(random, 1, 9) * UINT64_C(1000) : 0;
    if (amount->gpus && draw(random, 0, 1))
        memcpy(amount->gpu_type, type, strlen(type));
    return amount;
}

static char *draw_licenses(struct arena *arena, uint64_t *random, uint32_t *counts)
{
    struct counts list = {0};
    for (size_t i = 0; i < LICENSES; i++) {
        counts[i] = draw(random, i == 0, 2);
        counts_add(arena, &list, LICENSE_NAMES[i], counts[i]);
    }
    return counts_write(arena, list);
}

static void toggle(struct arena *arena, struct sample *sample, uint64_t *random)
{
    static const enum kind kinds[] = {WHOLE, PARTIAL, PARTIAL, PARTIAL, PARTIAL, COUNTED};
    static const enum use uses[] = {USE_COMMITTED, USE_COMMITTED, USE_COMMITTED,
                                    USE_FOREIGN,   USE_HELD,      USE_JOB};
    struct booking *booking = &sample->bookings[draw(random, 0, OCCUPANTS - 1)];
    struct occupant *occupant = &booking->occupant;
    if (booking->present) {
        booking->present = false;
        calendar_remove(sample->calendar, occupant);
        return;
    }
    int64_t start = draw(random, 1, HORIZON);
    *booking = (struct booking){{start, start + draw(random, 1, 40), nodeset_new(arena), "", ""},
                                .present = true};
    booking->kind = kinds[draw(random, 0, COUNT_OF(kinds) - 1)];
    occupant->use = uses[draw(random, 0, COUNT_OF(uses) - 1)];
    if (occupant->use == USE_JOB) {
        /* Some jobs run within a reservation at first. */
        booking->job = (struct running_job){"1", 0, draw(random, 0, 1) ? start : 0};
        occupant->job = &booking->job;
        occupant->start = 0;
    }
    uint32_t first = draw(random, 0, NODES - 1), end = first + draw(random, 1, 4);
    if (booking->kind != COUNTED)
        roaring_bitmap_add_range(occupant->nodes, first, MIN(end, NODES));
    if (booking->kind == PARTIAL)
        occupant->amount = draw_amount(arena, random, draw(random, 0, 1) ? "a100" : "t4");
    if (booking->kind == COUNTED || (!occupant->job && !draw(random, 0, 4)))
        occupant->licenses = draw_licenses(arena, random, booking->licenses);
    calendar_add(sample->calendar, occupant);
}

struct question {
    int64_t start, length;
    const struct amount *amount;
    bool ignores_held;
};

static bool is_near(const struct sample *sample, const struct booking *booking,
                    struct question question)
{
    const struct occupant *other = &booking->occupant;
    int64_t gap = other->job ? 0 : sample->view.gap;
    return booking->present && !(question.ignores_held && other->use == USE_HELD) &&
           other->start < question.start + question.length + gap &&
           other->end + gap > question.start;
}

static bool counts_at(const struct sample *sample, const struct booking *booking,
                      struct question question, int64_t second)
{
    const struct occupant *other = &booking->occupant;
    return is_near(sample, booking, question) && other->start <= second && second < other->end &&
           booking->job.covered_until <= MIN(second, question.start + question.length - 1);
}

static void add_use(uint64_t *use, const struct amount *amount, uint32_t node)
{
    use[CPUS] += amount->cpus + (node >= 4 ? amount->cpus % 2 : 0);
    use[GPUS] += amount->gpus;
    use[A100S] += text_equal(amount->gpu_type, "t4") ? 0 : amount->gpus;
    use[MEMORY] += amount->memory_mb;
}

/* Returns a bit for each resource that the share wants, and that is short in that second. */
static unsigned short_at(const struct sample *sample, struct question question, uint32_t node,
                         int64_t second)
{
    uint64_t own[RESOURCES] = {0}, others[RESOURCES] = {0};
    unsigned lacking = 0;
    add_use(own, question.amount, node);
    own[A100S] = question.amount->gpu_type[0] ? own[A100S] : 0;
    for (const struct booking *at = sample->bookings; at < sample->bookings + OCCUPANTS; at++)
        if (at->kind == PARTIAL && counts_at(sample, at, question, second) &&
            roaring_bitmap_contains(at->occupant.nodes, node))
            add_use(others, at->occupant.amount, node);
    for (unsigned i = 0; i < RESOURCES; i++)
        lacking |= own[i] && own[i] + others[i] > SIZES[node / 4][i] ? 1U << i : 0;
    return lacking;
}

static bool is_free_plainly(struct sample *sample, struct question question, uint32_t node)
{
    unsigned on_node[KINDS] = {0}, lacking = 0;
    for (const struct booking *at = sample->bookings; at < sample->bookings + OCCUPANTS; at++)
        on_node[at->kind] +=
            is_near(sample, at, question) && roaring_bitmap_contains(at->occupant.nodes, node);
    sample->whole_in_the_way += on_node[WHOLE] > 0;
    if (on_node[WHOLE] || !question.amount)
        return !on_node[WHOLE] && !on_node[PARTIAL];
    for (int64_t second = question.start - sample->view.gap;
         second < question.start + question.length + sample->view.gap; second++)
        lacking |= short_at(sample, question, node, second);
    for (unsigned i = 0; i < RESOURCES; i++)
        sample->lacked[i] += node >= 4 && lacking == 1U << i;
    sample->shared += on_node[PARTIAL] && !lacking;
    return !lacking;
}

static unsigned free_plainly(struct sample *sample, struct question question)
{
    unsigned mask = 0;
    for (uint32_t node = 0; node < NODES; node++)
        mask |= is_free_plainly(sample, question, node) ? 1U << node : 0;
    return mask;
}

static uint32_t left_plainly(const struct sample *sample, struct question question, size_t license)
{
    uint32_t most = 0;
    for (int64_t second = question.start - sample->view.gap;
         second < question.start + question.length + sample->view.gap; second++) {
        uint32_t used = 0;
        for (const struct booking *at = sample->bookings; at < sample->bookings + OCCUPANTS; at++)
            used += counts_at(sample, at, question, second) ? at->licenses[license] : 0;
        most = MAX(most, used);
    }
    return LICENSE_TOTALS[license] - MIN(LICENSE_TOTALS[license], most);
}

static void check_licenses(const struct sample *sample, struct question question, const char *list)
{
    for (size_t i = 0; i < LICENSES; i++)
        assert_int_equal(counts_of(list, LICENSE_NAMES[i]), left_plainly(sample, question, i));
}

static unsigned mask_of(const nodeset *nodes)
{
    unsigned mask = 0;
    for (uint32_t node = 0; node < NODES; node++)
        mask |= roaring_bitmap_contains(nodes, node) ? 1U << node : 0;
    return mask;
}

static struct question draw_question(struct arena *arena, uint64_t *random)
{
    struct question question = {.start = draw(random, 5, HORIZON)};
    question.length = draw(random, 1, 25);
    question.amount = draw(random, 0, 3) ? draw_amount(arena, random, "a100") : NULL;
    return question;
}

static Want *want_of(struct arena *arena, struct question question)
{
    Want *want = PB_NEW(arena, want);
    want->start = question.start;
    want->end = question.start + question.length;
    want->count = NODES;
    want->filter->amount = amount_write(arena, question.amount);
    want->licenses = "ansys:2,matlab:1";
    return want;
}

static void check_variety(const struct sample *sample)
{
    assert_true(sample->shared > 20 && sample->whole_in_the_way > 20);
    for (size_t i = 0; i < RESOURCES; i++)
        assert_true(sample->lacked[i] > 20);
}

TEST(vacancies_and_licenses_are_what_each_second_leaves)
{
    uint64_t random = 1;
    for (int64_t gap = 0; gap < 4; gap += 3) {
        struct sample *sample = new_sample(arena, gap);
        unsigned outcomes[KINDS][2] = {{0}}, undecided = 0, hoped = 0;
        for (int round = 0; round < 3000; round++) {
            toggle(arena, sample, &random);
            struct question question = draw_question(arena, &random), sure = question;
            sure.ignores_held = true;
            const Want *want = want_of(arena, question);
            struct vacancy vacancy = vacancy_find(arena, &sample->view, want);
            struct license_stock stock = license_stock_find(arena, &sample->view, want);
            unsigned free = free_plainly(sample, question);
            assert_int_equal(mask_of(vacancy.free), free);
            assert_int_equal(mask_of(vacancy.undecided), free_plainly(sample, sure) & ~free);
            check_licenses(sample, question, stock.free);
            check_licenses(sample, sure, stock.hoped);
            assert_string_equal(stock.all, "ansys:6,matlab:3");
            outcomes[question.amount ? PARTIAL : WHOLE][nodeset_count(vacancy.free) >= 3]++;
            outcomes[COUNTED][counts_cover(arena, stock.free, want->licenses)]++;
            undecided += !nodeset_is_empty(vacancy.undecided);
            hoped += !text_equal(stock.free, stock.hoped);
        }
        for (size_t kind = 0; kind < KINDS; kind++)
            assert_true(outcomes[kind][false] > 50 && outcomes[kind][true] > 50);
        assert_true(undecided > 50 && hoped > 50);
        check_variety(sample);
        free_sample(sample);
    }
}

static uint32_t count_plainly(const struct sample *sample, int64_t second, unsigned uses)
{
    unsigned mask = 0;
    for (const struct booking *at = sample->bookings; at < sample->bookings + OCCUPANTS; at++)
        if (at->present && uses >> at->occupant.use & 1 && at->occupant.start <= second &&
            second < at->occupant.end)
            mask |= mask_of(at->occupant.nodes);
    return (uint32_t)__builtin_popcount(mask);
}

static void check_step(struct sample *sample, const OccupancyStep *step, int64_t second)
{
    unsigned claims = 1U << USE_HELD | 1U << USE_COMMITTED, natives = claims | 1U << USE_FOREIGN;
    uint32_t taken = step->reserved + step->foreign + step->jobs;
    assert_int_equal(step->free,
                     __builtin_popcount(free_plainly(sample, (struct question){second, 1})));
    assert_int_equal(step->reserved, count_plainly(sample, second, claims));
    assert_int_equal(step->reserved + step->foreign, count_plainly(sample, second, natives));
    assert_int_equal(taken, count_plainly(sample, second, natives | 1U << USE_JOB));
    assert_int_equal(taken + step->restricted + step->free, NODES);
}

TEST(the_occupancy_is_what_each_second_has)
{
    uint64_t random = 3;
    for (int64_t gap = 0; gap < 4; gap += 3) {
        struct sample *sample = new_sample(arena, gap);
        unsigned pages = 0, restricted = 0;
        for (int round = 0; round < 300; round++) {
            toggle(arena, sample, &random);
            for (int64_t second = draw(&random, 5, 40); second < HORIZON; pages++) {
                const Occupancy *page =
                    occupancy_steps_find(arena, &sample->view, "", second, HORIZON, 3);
                assert_true(page->until > second && page->steps[0]->start == second);
                for (size_t at = 0; second < page->until; second++) {
                    at += at + 1 < page->n_steps && page->steps[at + 1]->start == second;
                    check_step(sample, page->steps[at], second);
                    restricted += page->steps[at]->restricted;
                }
            }
        }
        assert_true(pages > 600 && (restricted > 0) == (gap > 0));
        free_sample(sample);
    }
}

/* Returns how often the licences changed from one start to the next. */
static unsigned check_outlook(struct arena *arena, struct sample *sample, struct question question)
{
    unsigned changes = 0;
    for (question.start = 5; question.start < HORIZON + 50;) {
        const Availability *page =
            availability_find(arena, &sample->view, want_of(arena, question), 0, 3);
        assert_true(!page->until || page->until > question.start);
        assert_int_equal(page->n_licenses, page->n_starts);
        for (size_t at = 0; question.start < (page->until ? page->until : HORIZON + 50);
             question.start++) {
            if (at + 1 < page->n_starts && page->starts[at + 1] == question.start) {
                at++;
                changes += !text_equal(page->licenses[at - 1], page->licenses[at]);
            }
            assert_int_equal(page->free[at], __builtin_popcount(free_plainly(sample, question)));
            check_licenses(sample, question, page->licenses[at]);
        }
    }
    return changes;
}

TEST(the_outlook_is_what_each_second_leaves)
{
    uint64_t random = 2;
    for (int64_t gap = 0; gap < 4; gap += 3) {
        struct sample *sample = new_sample(arena, gap);
        unsigned changes = 0, whole = 0;
        for (int round = 0; round < 50; round++) {
            for (int i = 0; i < OCCUPANTS; i++)
                toggle(arena, sample, &random);
            struct question question = draw_question(arena, &random);
            changes += check_outlook(arena, sample, question);
            whole += !question.amount;
        }
        assert_true(changes > 50 && whole > 3);
        check_variety(sample);
        free_sample(sample);
    }
}

static void add_share(struct arena *arena, struct sample *sample, const char *nodes,
                      const char *amount, int64_t start, int64_t end)
{
    struct occupant *occupant = ARENA_NEW(arena, struct occupant);
    *occupant =
        (struct occupant){start, end,           machine_parse(arena, sample->machine, nodes), "",
                          "",    USE_COMMITTED, .amount = amount_read(arena, amount)};
    calendar_add(sample->calendar, occupant);
}

static char *pick(struct arena *arena, const struct sample *sample, const char *amount,
                  uint32_t count)
{
    Want *want = want_of(arena, (struct question){10, 10, amount_read(arena, amount)});
    want->count = count;
    struct vacancy vacancy = vacancy_find(arena, &sample->view, want);
    return machine_fold(arena, sample->machine, vacancy_pick(arena, &vacancy, vacancy.free, count));
}

TEST(shares_go_to_the_fullest_node_that_has_room)
{
    struct sample *sample = new_sample(arena, 0);
    add_share(arena, sample, "n1", "cpus=2", 10, 20);
    add_share(arena, sample, "n2", "cpus=4", 10, 15);
    add_share(arena, sample, "n2", "cpus=4", 15, 20);
    add_share(arena, sample, "n3", "cpus=6,memory=7000M", 10, 20);
    assert_string_equal(pick(arena, sample, "cpus=2", 1), "n3");
    assert_string_equal(pick(arena, sample, "cpus=2", 2), "n[2-3]");
    assert_string_equal(pick(arena, sample, "cpus=2", 3), "n[1-3]");
    assert_string_equal(pick(arena, sample, "cpus=2,memory=2000M", 1), "n2");
    assert_string_equal(pick(arena, sample, "cpus=4", 1), "n2");
    assert_string_equal(pick(arena, sample, "cpus=5", 1), "n1");
    assert_string_equal(pick(arena, sample, "cpus=7", 1), "n0");
    assert_string_equal(pick(arena, sample, "", 1), "n0");
    free_sample(sample);
}

TEST(a_cautious_share_counts_those_that_follow_one_another)
{
    struct sample *sample = new_sample(arena, 0);
    add_share(arena, sample, "n0", "cpus=4", 10, 15);
    add_share(arena, sample, "n0", "cpus=4", 15, 20);
    Want *want = want_of(arena, (struct question){10, 10, amount_read(arena, "cpus=4")});
    want->hosts = "n0";
    assert_int_equal(mask_of(vacancy_find(arena, &sample->view, want).free), 1);
    want->is_cautious = true;
    struct vacancy vacancy = vacancy_find(arena, &sample->view, want);
    assert_int_equal(mask_of(vacancy.free), 0);
    assert_string_equal(vacancy.lacking, "CPUs");
    free_sample(sample);
}

/* UINT64_MAX if they have too few nodes. */
static uint64_t least_harm_plainly(Victim *const *victims, size_t count, uint32_t wanted)
{
    uint64_t least = UINT64_MAX;
    for (unsigned subset = 0; subset < 1U << count; subset++) {
        uint64_t nodes = 0, harm = 0;
        for (size_t i = 0; i < count; i++) {
            nodes += subset >> i & 1 ? victims[i]->node_count : 0;
            harm += subset >> i & 1 ? victims[i]->harm : 0;
        }
        least = nodes >= wanted ? MIN(least, harm) : least;
    }
    return least;
}

TEST(displacement_does_the_least_harm)
{
    enum {
        COUNT = 8
    };
    Victim *victims[COUNT];
    uint64_t random = 3;
    unsigned refused = 0, exact = 0, approximate = 0;
    for (size_t i = 0; i < COUNT; i++)
        victims[i] = PB_NEW(arena, victim);
    for (int round = 0; round < 6000; round++) {
        int64_t scale = round % 4 ? 1 : 30;
        uint32_t count = draw(&random, 0, COUNT), wanted = draw(&random, 1, 24 * scale), nodes = 0;
        for (size_t i = 0; i < count; i++) {
            victims[i]->node_count = draw(&random, 1, 8 * scale);
            victims[i]->harm = draw(&random, 0, 50);
        }
        uint64_t least = least_harm_plainly(victims, count, wanted), harm = 0;
        const uint32_t *taken = displacement_choose(arena, victims, count, wanted);
        assert_int_equal(taken == NULL, least == UINT64_MAX);
        refused += !taken;
        if (!taken)
            continue;
        for (size_t i = 0; i < count; i++) {
            assert_true(taken[i] <= victims[i]->node_count);
            nodes += taken[i];
            harm += taken[i] ? victims[i]->harm : 0;
        }
        assert_int_equal(nodes, wanted);
        if (wanted <= 256)
            assert_int_equal(harm, least);
        ++*(wanted <= 256 ? &exact : &approximate);
    }
    assert_true(refused > 100 && exact > 100 && approximate > 100);
}

typedef char *parse_fn(struct arena *arena, const char *text, struct error *error);

static void check_accepted(struct arena *arena, parse_fn *parse, const char *const *row)
{
    struct error error = {""};
    const char *parsed = parse(arena, row[0], &error);
    if (!parsed || !text_equal(parsed, row[1]))
        fail_msg("'%s' gives '%s' and not '%s'", row[0], parsed ? parsed : error.text, row[1]);
    assert_string_equal(parse(arena, row[1], &error), row[1]);
}

static void check_refused(struct arena *arena, parse_fn *parse, const char *const *row)
{
    struct error error = {""};
    const char *parsed = parse(arena, row[0], &error);
    if (parsed)
        fail_msg("'%s' is read as '%s'", row[0], parsed);
    assert_contains(error.text, row[1]);
}

TEST(shares_as_people_type_them)
{
    static const char *const accepted[][2] = {
        {"", ""},
        {"cpus=8", "cpus=8"},
        {"CPU=08", "cpus=8"},
        {" cpus = 8 , gpus = 2 , ", "cpus=8,gpus=2"},
        {"cores:4", "cores=4"},
        {"mem=32gb,ngpus=2,ncpus=8", "cpus=8,gpus=2,memory=32768M"},
        {"gpus=2", "cpus=2,gpus=2"},
        {"GPUs=A100:2", "cpus=2,gpus=A100:2"},
        {"gpu:1080:2", "cpus=2,gpus=1080:2"},
        {"cpu=1,gres/gpu:a100_1g.5gb=2", "cpus=1,gpus=a100_1g.5gb:2"},
        {"cpus=4,gpus=0,memory=0G", "cpus=4"},
        {"memory=1.5 GiB", "cpus=1,memory=1536M"},
        {"memory=1T", "cpus=1,memory=1048576M"},
        {"memory=1k", "cpus=1,memory=1M"},
        {"cpus=1000000", "cpus=1000000"}};
    static const char *const refused[][2] = {{"8", "bad share"},
                                             {"cpus", "bad share"},
                                             {"nodes=2", "bad share"},
                                             {"cpus=1,000", "bad share"},
                                             {"cpus=", "bad number"},
                                             {"cpus=-1", "bad number"},
                                             {"cpus=1.5", "bad number"},
                                             {"cpus=2-4", "bad number"},
                                             {"cpus=4k", "bad number"},
                                             {"cpus=0x10", "bad number"},
                                             {"cpus=8 gpus=2", "bad number"},
                                             {"cpus=8:mem=4G", "bad number"},
                                             {"cpus=1000001", "bad number"},
                                             {"cpus=4294967297", "bad number"},
                                             {"gpus=18446744073709551617", "bad number"},
                                             {"gpus=a100", "bad number"},
                                             {"gpus=2:a100", "bad number"},
                                             {"gpus=:2", "bad type"},
                                             {"gpus=2 cpus=8", "bad type"},
                                             {"gpus=2:cpus=8", "bad number"},
                                             {"memory=32", "with a unit"},
                                             {"memory=1,5G", "with a unit"},
                                             {"memory=-1G", "with a unit"},
                                             {"memory=999999999999999T", "with a unit"},
                                             {"cpus=0", "at least one CPU"},
                                             {"cpus=0,gpus=1", "at least one CPU"},
                                             {"gpus=0", "at least one CPU"},
                                             {"cpus=2,NCPUS=2", "repeats"},
                                             {"gpus=a100:1,gpus=t4:1", "repeats"},
                                             {"cpus=2,cores=1", "not both"}};
    for (size_t i = 0; i < COUNT_OF(accepted); i++)
        check_accepted(arena, amount_parse, accepted[i]);
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        check_refused(arena, amount_parse, refused[i]);
    check_refused(arena, amount_parse,
                  (const char *[]){arena_printf(arena, "gpus=%0*d:1", GPU_TYPE_LENGTH_MAX + 1, 0),
                                   "bad type"});
}

TEST(licenses_as_people_type_them)
{
    static const char *const accepted[][2] = {
        {"", ""},
        {"ansys", "ansys:1"},
        {"matlab:2,ansys:04", "ansys:4,matlab:2"},
        {" matlab=2 ,\tansys=4, ", "ansys:4,matlab:2"},
        {"ansys Ansys", "Ansys:1,ansys:1"},
        {"ansys@db:4,3dsmax", "3dsmax:1,ansys@db:4"},
        {"beta:ansys=2,alpha:ansys", "alpha:ansys:1,beta:ansys:2"},
        {"alpha:3dsmax", "alpha:3dsmax:1"},
        {"ansys:1000000000", "ansys:1000000000"}};
    static const char *const refused[][2] = {{"ansys:0", "bad count"},
                                             {"ansys:", "bad count"},
                                             {"ansys: 4", "bad count"},
                                             {"ansys:-1", "bad count"},
                                             {"ansys:+1", "bad count"},
                                             {"ansys:1.5", "bad count"},
                                             {"ansys:1000000001", "bad count"},
                                             {"ansys:4294967297", "bad count"},
                                             {"ansys:18446744073709551617", "bad count"},
                                             {"ansys=four", "bad count"},
                                             {"ansys=4k", "bad count"},
                                             {"ansys=2-4", "bad count"},
                                             {"ansys:2-4", "bad count"},
                                             {"4", "bad licence"},
                                             {":4", "bad licence"},
                                             {"ansys 4", "bad licence"},
                                             {"ansys:1,000", "bad licence"},
                                             {"ansys:4:2", "bad licence"},
                                             {"ansys*4", "bad licence"},
                                             {"ansys:4|matlab:2", "bad licence"},
                                             {"ansys:4;matlab:2", "bad licence"},
                                             {"ansys:4+matlab:2", "bad licence"},
                                             {"ansys=4+matlab=2", "bad licence"},
                                             {"a:b:ansys:4", "bad licence"},
                                             {"ansys,ansys:2", "named twice"},
                                             {"alpha:ansys:1,alpha:ansys=2", "named twice"},
                                             {"alpha:ansys:1,matlab:2", "or none"}};
    for (size_t i = 0; i < COUNT_OF(accepted); i++)
        check_accepted(arena, licenses_parse, accepted[i]);
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        check_refused(arena, licenses_parse, refused[i]);
    struct text many = {.arena = arena};
    for (int i = 0; i <= LICENSES_MAX; i++)
        text_addf(&many, "l%d ", i);
    check_refused(arena, licenses_parse, (const char *[]){many.bytes, "at most"});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vacancies_and_licenses_are_what_each_second_leaves),
        cmocka_unit_test(the_occupancy_is_what_each_second_has),
        cmocka_unit_test(the_outlook_is_what_each_second_leaves),
        cmocka_unit_test(shares_go_to_the_fullest_node_that_has_room),
        cmocka_unit_test(a_cautious_share_counts_those_that_follow_one_another),
        cmocka_unit_test(displacement_does_the_least_harm),
        cmocka_unit_test(shares_as_people_type_them),
        cmocka_unit_test(licenses_as_people_type_them)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
