/* Paxos on the runtime alone: three jurors, and values that are only a text. */
#include "unit.h"

#include "paxos/acceptor.h"
#include "paxos/commit_broadcast.h"
#include "paxos/decision.h"
#include "paxos/learner.h"
#include "paxos/paxos.h"
#include "paxos/proposer.h"
#include "paxos/read.h"
#include "paxos/register.h"
#include "runtime/fanout.h"
#include "runtime/identity.h"
#include "runtime/outbox.h"
#include "runtime/peers.h"
#include "runtime/persist.h"
#include "runtime/runtime.h"

#define ID "R1.a"
#define NOTHING "nothing was written"

enum {
    A,
    B,
    C,
    PEER_COUNT
};

static const struct member MEMBERS[] = {{"a", false}, {"b", false}, {"c", false}};

struct letter {
    int from, to;
    Bytes bytes;
};

static struct {
    struct arena *arena;
    int64_t now_ms;
    struct core *cores[PEER_COUNT];
    bool is_cut_off[PEER_COUNT], has_slow_disk[PEER_COUNT];
    Batch *unsynced[PEER_COUNT], *disk[PEER_COUNT];
    struct letter *letters;
    size_t letter_count, delivered;
} site;

static void on_message(struct core *core, const struct peer *from, const Message *message)
{
    static handler_fn *const handlers[] = {[MESSAGE__BODY_PING] = peers_on_ping,
                                           [MESSAGE__BODY_PONG] = identity_on_pong,
                                           [MESSAGE__BODY_PREPARE] = acceptor_on_prepare,
                                           [MESSAGE__BODY_PROMISE] = proposer_on_promise,
                                           [MESSAGE__BODY_WRITE] = acceptor_on_write,
                                           [MESSAGE__BODY_ACCEPTED] = proposer_on_accepted,
                                           [MESSAGE__BODY_REJECTED] = proposer_on_rejected,
                                           [MESSAGE__BODY_CHOSEN] = decision_on_chosen,
                                           [MESSAGE__BODY_LEARNED] = commit_broadcast_on_learned,
                                           [MESSAGE__BODY_FINAL] = learner_on_final,
                                           [MESSAGE__BODY_QUERY] = acceptor_on_query,
                                           [MESSAGE__BODY_REPORT] = fanout_on_answer};
    handlers[message->body_case](core, from, message);
}

static void ignore(struct core *core)
{
    (void)core;
}

static void ignore_entry(struct core *core, struct entry *entry)
{
    (void)core, (void)entry;
}

static void ignore_peer(struct core *core, const struct peer *peer)
{
    (void)core, (void)peer;
}

static void ignore_return(struct core *core, const struct peer *peer, bool was_away)
{
    (void)core, (void)peer, (void)was_away;
}

static const struct runtime_hooks RUNTIME = {paxos_create_entry,
                                             paxos_store_entry,
                                             ignore_entry,
                                             on_message,
                                             ignore_peer,
                                             ignore_return,
                                             ignore,
                                             ignore,
                                             ignore};

static Record *unpack(struct arena *arena, Bytes bytes)
{
    return PB_UNPACK(arena, record, bytes);
}

static struct jury_needs no_needs(const Record *record)
{
    (void)record;
    return (struct jury_needs){0};
}

static struct words no_audience(struct arena *arena, const Record *value)
{
    (void)arena, (void)value;
    return (struct words){0};
}

static bool keeps(struct core *core, const struct entry *entry, const Record *value)
{
    (void)core, (void)entry, (void)value;
    return true;
}

static void on_value(struct core *core, struct entry *entry, const Record *value, bool is_chosen)
{
    (void)core, (void)entry, (void)value, (void)is_chosen;
}

static void on_chosen(struct core *core, struct entry *entry, const Record *before,
                      const Record *value)
{
    (void)core, (void)entry;
    assert_true(!before || stamp_before(stamp_from(before->stamp), stamp_from(value->stamp)));
}

static void destroy_entry(struct core *core, struct entry *entry)
{
    paxos_end_work(entry);
    paxos_destroy_entry(core, entry);
    entry_destroy(core, entry);
}

static Record *new_value(struct core *core, struct juries juries, char *text)
{
    Record *value = PB_NEW(core->arena, record);
    value->id = ID;
    value->owner = "a";
    value->creator = text;
    JURIES_SET(value, juries);
    return value;
}

static Record *recover_value(struct core *core, struct entry *entry, struct juries juries)
{
    (void)entry;
    return new_value(core, juries, NOTHING);
}

static void on_takeover(struct core *core, Record *draft)
{
    (void)core, (void)draft;
}

static Record *no_next_value(struct core *core, struct entry *entry, const Record *current)
{
    (void)core, (void)entry, (void)current;
    return NULL;
}

static void on_idle(struct core *core, struct entry *entry, const Record *current)
{
    (void)core, (void)entry, (void)current;
}

static const struct paxos_hooks PAXOS = {.unpack = unpack,
                                         .audience = no_audience,
                                         .jury_needs = no_needs,
                                         .keeps = keeps,
                                         .on_value = on_value,
                                         .on_chosen = on_chosen,
                                         .on_final = destroy_entry,
                                         .recover_value = recover_value,
                                         .on_takeover = on_takeover,
                                         .next_value = no_next_value,
                                         .on_idle = on_idle};

static struct core *begin_step(int peer)
{
    runtime_begin_step(site.cores[peer],
                       &(struct event){.now_ms = site.now_ms, .wall_ms = site.now_ms});
    return site.cores[peer];
}

static void end_step(int peer)
{
    struct effects effects = runtime_end_step(site.cores[peer]);
    for (size_t i = 0; i < effects.count; i++) {
        const struct effect *effect = &effects.items[i];
        if (effect->kind == EFFECT_STORE)
            site.unsynced[peer] = PB_UNPACK(site.arena, batch, effect->bytes);
        else if (effect->kind == EFFECT_SEND)
            ARENA_PUSH(site.arena, site.letters, site.letter_count,
                       ((struct letter){peer, effect->name[0] - 'a',
                                        pb_copy_bytes(site.arena, effect->bytes)}));
    }
}

/* In each millisecond, the messages that have left arrive, and then the disks sync. */
static void run_for(int64_t duration_ms)
{
    for (int64_t end = site.now_ms + duration_ms; site.now_ms < end;) {
        site.now_ms++;
        for (size_t sent = site.letter_count; site.delivered < sent; site.delivered++) {
            struct letter letter = site.letters[site.delivered];
            if (site.is_cut_off[letter.from] || site.is_cut_off[letter.to])
                continue;
            runtime_on_envelope(begin_step(letter.to), MEMBERS[letter.from].name, letter.bytes);
            end_step(letter.to);
        }
        for (int peer = 0; peer < PEER_COUNT; peer++) {
            struct core *core = begin_step(peer);
            if (site.unsynced[peer] && !site.has_slow_disk[peer]) {
                PB_EACH (Batch__Item, item, site.unsynced[peer], items)
                    PB_ADD(site.arena, site.disk[peer], items, item);
                site.unsynced[peer] = NULL;
                outbox_on_synced(core);
            }
            end_step(peer);
        }
    }
}

static const Batch__Item *on_disk(int peer, const char *key)
{
    const Batch__Item *last = NULL;
    PB_EACH (Batch__Item, item, site.disk[peer], items)
        last = text_equal(item->key, key) ? item : last;
    return last;
}

static void start(int peer)
{
    struct core_config config = {MEMBERS[peer].name, MEMBERS, PEER_COUNT, 3,
                                 .gateway = PB_NEW(site.arena, gateway)};
    site.cores[peer] = runtime_create(&config, (uint64_t)(site.now_ms + peer), &RUNTIME);
    struct core *core = begin_step(peer);
    const Batch__Item *identity = on_disk(peer, CORE_IDENTITY_KEY),
                      *entry = on_disk(peer, CORE_ENTRY_PREFIX ID);
    struct error error;
    paxos_create(core, &PAXOS);
    assert_true(!identity || identity_load(core, identity->value, &error));
    assert_true(!entry || paxos_load_entry(core, entry_get(core, ID),
                                           PB_UNPACK(core->arena, stored_entry, entry->value)));
    identity_start(core);
    end_step(peer);
}

static void stop(int peer)
{
    struct core *core = begin_step(peer);
    task_end_all(core);
    if (entry_first(core))
        destroy_entry(core, entry_first(core));
    paxos_destroy(core);
    runtime_destroy(core);
    site.unsynced[peer] = NULL;
}

static int set_up(void **state)
{
    (void)state;
    memset(&site, 0, sizeof site);
    site.arena = arena_create();
    site.now_ms = 1;
    for (int peer = 0; peer < PEER_COUNT; peer++) {
        site.disk[peer] = PB_NEW(site.arena, batch);
        start(peer);
    }
    run_for(20);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    for (int peer = 0; peer < PEER_COUNT; peer++)
        stop(peer);
    arena_destroy(site.arena);
    return 0;
}

static struct juries whole_jury(struct core *core)
{
    struct juries juries = {0};
    for (int peer = 0; peer < PEER_COUNT; peer++) {
        PB_ADD(core->arena, &juries, jury, PB_NEW(core->arena, seat));
        juries.jury[peer]->peer = pb_text(MEMBERS[peer].name);
        juries.jury[peer]->incarnation = site.cores[peer]->identity->incarnation;
    }
    return juries;
}

static void write_first(char *text)
{
    struct core *core = begin_step(A);
    Record *value = new_value(core, whole_jury(core), text);
    value->stamp = stamp_message(core->arena, stamp_make(0, "a", core->identity->run, 1));
    proposer_write_first(core, entry_get(core, ID), value);
    end_step(A);
}

static void elect(int peer)
{
    struct core *core = begin_step(peer);
    register_note_juries(core, entry_get(core, ID), whole_jury(core), (struct stamp){0});
    proposer_settle(core, entry_get(core, ID), (struct stamp){0});
    end_step(peer);
}

/* "" if the peer knows of none. */
static const char *chosen_at(int peer)
{
    struct core *core = begin_step(peer);
    const struct entry *entry = entry_find(core, ID);
    const Record *value = entry ? register_chosen(core, entry) : NULL;
    return arena_strdup(site.arena, value ? value->creator : "");
}

/* Adds its letter to the value, once. */
struct appender {
    struct queued_write write;
    struct core *core;
    char letter;
};

static void append(struct queued_write *write, const Record *current)
{
    struct appender *appender = CONTAINER_OF(write, struct appender, write);
    struct arena *arena = appender->core->arena;
    if (strchr(current->creator, appender->letter)) {
        proposer_leave(write, true);
        return;
    }
    Record *next = pb_copy(arena, current);
    next->creator = arena_printf(arena, "%s%c", current->creator, appender->letter);
    proposer_write(write->proposer, next, (struct words){0});
}

static void on_interrupt(struct queued_write *write, bool for_good)
{
    (void)write;
    assert_false(for_good);
}

static void queue_append(int peer, char letter)
{
    struct appender *appender = ARENA_NEW(site.arena, struct appender);
    *appender =
        (struct appender){{.takes_over = true, .proceed = append, .interrupt = on_interrupt},
                          begin_step(peer),
                          letter};
    proposer_queue(appender->core, entry_get(appender->core, ID), &appender->write);
    end_step(peer);
}

struct reader {
    struct task task;
    const char *result;
};

static void on_read(void *task, enum found found, const Record *value)
{
    ((struct reader *)task)->result = arena_printf(site.arena, "%s %s",
                                                   found == FOUND_NEWEST   ? "newest"
                                                   : found == FOUND_CHOSEN ? "chosen"
                                                   : found == FOUND_FINAL  ? "final"
                                                                           : "unknown",
                                                   value ? value->creator : "");
}

static const char *read_at(int peer)
{
    struct reader *reader = task_start(begin_step(peer), NULL, sizeof *reader);
    read_start(&reader->task, ID, on_read);
    end_step(peer);
    run_for(READ_MS_MAX);
    return reader->result;
}

TEST(a_majority_chooses_and_the_rest_learn_later)
{
    site.is_cut_off[C] = true;
    write_first("x");
    run_for(20);
    assert_string_equal(chosen_at(A), "x");
    assert_string_equal(chosen_at(B), "x");
    assert_string_equal(chosen_at(C), "");
    site.is_cut_off[C] = false;
    run_for(1000);
    assert_string_equal(chosen_at(C), "x");
}

TEST(nothing_is_chosen_before_a_majority_has_synced)
{
    site.has_slow_disk[B] = site.has_slow_disk[C] = true;
    write_first("x");
    run_for(500);
    assert_string_equal(chosen_at(A), "");
    site.has_slow_disk[C] = false;
    run_for(20);
    assert_string_equal(chosen_at(A), "x");
}

TEST(an_election_finds_the_value_that_one_of_its_majority_accepted)
{
    site.is_cut_off[C] = site.has_slow_disk[B] = true;
    write_first("x");
    run_for(20);
    site.is_cut_off[A] = true;
    site.is_cut_off[C] = site.has_slow_disk[B] = false;
    elect(C);
    run_for(20);
    assert_string_equal(chosen_at(C), "x");
}

TEST(a_late_ballot_from_outside_the_jury_is_told_what_was_chosen)
{
    struct core *core = begin_step(A);
    struct juries two = whole_jury(core);
    two.n_jury = 2;
    Record *value = new_value(core, two, "x");
    value->stamp = stamp_message(core->arena, stamp_make(0, "a", core->identity->run, 1));
    proposer_write_first(core, entry_get(core, ID), value);
    end_step(A);
    for (const char *letter = "yz"; *letter; letter++) {
        run_for(20);
        queue_append(B, *letter);
    }
    run_for(20);
    assert_string_equal(chosen_at(C), "");

    core = begin_step(A);
    Message *message = message_new(core, ID, MESSAGE__BODY_PREPARE);
    message->prepare = PB_NEW(core->arena, prepare);
    message->prepare->ballot = stamp_message(core->arena, stamp_make(1, "c", 1, 0));
    struct juries former = whole_jury(core);
    JURIES_SET(message->prepare, former);
    acceptor_on_prepare(core, peers_find(core, "c"), message);
    end_step(A);
    run_for(20);
    assert_string_equal(chosen_at(C), "xyz");
}

TEST(a_promise_outlasts_a_restart_and_refuses_the_earlier_ballot)
{
    site.is_cut_off[A] = true;
    elect(C);
    while (!on_disk(B, CORE_ENTRY_PREFIX ID))
        run_for(1);
    site.is_cut_off[C] = true;
    stop(B);
    start(B);
    assert_false(register_has_accepted(entry_find(site.cores[B], ID)));
    site.is_cut_off[A] = false;
    write_first("x");
    run_for(100);
    assert_string_equal(chosen_at(A), "");
    assert_false(register_has_accepted(entry_find(site.cores[B], ID)));
}

TEST(an_id_that_no_majority_has_heard_of_is_decided_without_its_value)
{
    site.is_cut_off[A] = true;
    write_first("x");
    elect(B);
    run_for(20);
    site.is_cut_off[A] = false;
    run_for(1000);
    for (int peer = 0; peer < PEER_COUNT; peer++)
        assert_string_equal(chosen_at(peer), NOTHING);
}

TEST(rival_writers_each_build_on_what_was_chosen)
{
    write_first("x");
    run_for(20);
    for (int peer = 0; peer < PEER_COUNT; peer++)
        queue_append(peer, (char)('1' + peer));
    run_for(5000);
    const char *value = chosen_at(A);
    assert_int_equal(strlen(value), 4);
    assert_true(value[0] == 'x' && strchr(value, '1') && strchr(value, '2') && strchr(value, '3'));
    assert_string_equal(chosen_at(B), value);
    assert_string_equal(chosen_at(C), value);
}

TEST(a_read_is_the_newest_only_with_a_majority)
{
    write_first("x");
    run_for(20);
    site.is_cut_off[C] = true;
    queue_append(A, '1');
    assert_string_equal(read_at(C), "chosen x");
    site.is_cut_off[C] = false;
    site.is_cut_off[A] = true;
    run_for(1500);
    assert_string_equal(read_at(C), "newest x1");
}

TEST(an_id_that_is_final_at_one_juror_is_never_written_again)
{
    write_first("x");
    run_for(20);
    learner_finalize(begin_step(B), ID);
    end_step(B);
    site.is_cut_off[C] = true;
    elect(A);
    run_for(20);
    assert_null(entry_find(site.cores[A], ID));
    assert_string_equal(read_at(A), "final ");
}

#define ON_THREE_PEERS(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_THREE_PEERS(a_majority_chooses_and_the_rest_learn_later),
        ON_THREE_PEERS(nothing_is_chosen_before_a_majority_has_synced),
        ON_THREE_PEERS(an_election_finds_the_value_that_one_of_its_majority_accepted),
        ON_THREE_PEERS(a_late_ballot_from_outside_the_jury_is_told_what_was_chosen),
        ON_THREE_PEERS(a_promise_outlasts_a_restart_and_refuses_the_earlier_ballot),
        ON_THREE_PEERS(an_id_that_no_majority_has_heard_of_is_decided_without_its_value),
        ON_THREE_PEERS(rival_writers_each_build_on_what_was_chosen),
        ON_THREE_PEERS(a_read_is_the_newest_only_with_a_majority),
        ON_THREE_PEERS(an_id_that_is_final_at_one_juror_is_never_written_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
