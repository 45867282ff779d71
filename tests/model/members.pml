/* Models one record while its jurors lose their disks, are rolled back or are retired: the quorum of
 * paxos/jury.c, the founding of a new jury in paxos/proposer.c, and the envelopes that
 * runtime/runtime.c ignores.
 *
 * -DWITHOUT_RULE removes one rule, and -DUNLESS_NAME one assumption. The first -DJURORS of -DPEERS
 * peers are the jury. The first -DFAULTS peers may each have one fault, and only peer 0 has a copy
 * of its store.
 *
 * Each of -DBALLOTS has a proposer, which need not be a juror, and writes once. Whenever it counts
 * votes, it may know of any of the faults so far. A retired peer may go on voting. A vote arrives at
 * once, but one that is cast before its peer's fault may also be lost, and one may arrive after it.
 *
 * A set of seats has one bit for each peer's first incarnation, and above those one for its second. */

#define BIT(i) (1 << (i))
#define FIRST(p) BIT(p)
#define SECOND(p) BIT((p) + 3)
#define BOTH(p) (FIRST(p) | SECOND(p))
#define SIZE(s) (((s) & 1) + ((s) >> 1 & 1) + ((s) >> 2 & 1) + ((s) >> 3 & 1) + ((s) >> 4 & 1) + ((s) >> 5 & 1))
#define SITE (BIT(PEERS) - 1)
#define JURY (BIT(JURORS) - 1)

mtype = { electing, writing, chosen };

typedef Proposer {
    mtype stage = electing;
    byte jury = JURY, value;
    byte highest; /* the highest record among the promises */
    byte votes;
    byte promisers, acceptors /* its two quorums */
};

/* A record is named by its ballot plus one, and 0 is "none". */
typedef Store { byte promise, accepted };
typedef Vote { mtype stage; byte ballot, peer, seat, accepted };

Proposer proposer[BALLOTS];
Store store[PEERS], copy;
Vote late;
byte gone, faults;
byte witnesses; /* the proposers that have seen a write which the copy lacks */
bool has_copy, is_past_copy, is_old_store;

hidden byte i, j, excused, view;
hidden Vote vote;

#define IS_REBORN(p) ((gone & BOTH(p)) == FIRST(p))
#define ME proposer[b]
#define PRESENT(lost) ((SITE & ~(lost)) | ((SITE & (lost)) << 3 & ~(lost)))
#define SURVIVORS (ME.jury & ~view)
#define MAJORITY (SIZE(ME.jury) / 2 + 1)

#ifdef WITHOUT_discount
#define VOTERS (ME.votes & ME.jury)
#else
#define VOTERS (ME.votes & SURVIVORS)
#endif

#ifdef WITHOUT_survivors
#define JURY_AGREES (SIZE(VOTERS) + SIZE(ME.jury & view) >= MAJORITY)
#else
#define JURY_AGREES (SIZE(VOTERS) >= MAJORITY || SIZE(VOTERS) >= SIZE(SURVIVORS))
#endif

#ifdef WITHOUT_everyone
#define SITE_AGREES (2 * SIZE(ME.votes & PRESENT(view)) > SIZE(PRESENT(view)))
#else
#define SITE_AGREES (!(PRESENT(view) & ~ME.votes))
#endif

#define HAS_QUORUM (SURVIVORS -> JURY_AGREES : SITE_AGREES)
#define QUORUM (SURVIVORS -> VOTERS : ME.votes & PRESENT(view))

/* To save states, a quorum is kept only if all of it can go. */
#define IF_MORTAL(seats) (((seats) & ~(BIT(FAULTS) - 1)) -> 0 : (seats))

/* The quorum shrinks so that a record can outlive its jurors. The price is that what only the
 * gone seats knew is lost: a value that they chose, or a promise that they gave. Nothing is excused
 * until a majority has gone. */
#define ALL_GONE(seats) (2 * SIZE(JURY & gone) > JURORS && (seats) && !((seats) & ~gone))

inline check_agreement() {
    for (i : 0 .. BALLOTS - 2) {
        excused = false;
#ifndef UNLESS_acceptor_survives
        excused = ALL_GONE(proposer[i].acceptors);
#endif
        for (j : i + 1 .. BALLOTS - 1) {
#ifndef UNLESS_promiser_survives
            excused = excused || ALL_GONE(proposer[j].promisers);
#endif
            assert(proposer[i].stage != chosen || proposer[j].stage != chosen || /* FORK */
                   proposer[i].value == proposer[j].value || excused)
        }
    }
    skip /* A d_step cannot end with a loop. */
}

inline move(to, from) {
    to.stage = from.stage; to.ballot = from.ballot; to.peer = from.peer;
    to.seat = from.seat; to.accepted = from.accepted
}

inline clear_late() {
    late.stage = 0; late.ballot = 0; late.peer = 0; late.seat = 0; late.accepted = 0
}

#define TO proposer[vote.ballot]

#ifdef UNLESS_witness_answers
#define WITNESS BIT(vote.ballot)
#else
#define WITNESS 1 /* It does not matter which. */
#endif

inline receive() {
#ifdef WITHOUT_seat
    vote.seat = FIRST(vote.peer);
#endif
#ifdef WITHOUT_former
    vote.seat = (IS_REBORN(vote.peer) -> SECOND(vote.peer) : vote.seat);
#endif
    witnesses = witnesses | (vote.peer == 0 && is_past_copy -> WITNESS : 0);
    if
    :: TO.stage == vote.stage && !(vote.peer == 0 && (witnesses & WITNESS) && is_old_store) ->
        TO.votes = TO.votes | vote.seat;
        if
        :: vote.accepted > TO.highest ->
            TO.highest = vote.accepted;
            TO.jury = proposer[vote.accepted - 1].jury
        :: else
        fi
    :: else
    fi
}

/* An acceptor does not look at the seats. Only the proposer does. */
inline answer(p) {
    is_past_copy = is_past_copy || (p == 0 && has_copy && (store[p].promise < b || (ME.stage == writing && store[p].accepted <= b)));
    store[p].promise = b;
    store[p].accepted = (ME.stage == writing -> b + 1 : store[p].accepted);
    vote.stage = ME.stage;
    vote.ballot = b;
    vote.peer = p;
    vote.seat = (IS_REBORN(p) -> SECOND(p) : FIRST(p));
    vote.accepted = (ME.stage == electing -> store[p].accepted : 0)
}

inline write(seats) {
    ME.promisers = IF_MORTAL(QUORUM);
    ME.value = (ME.highest -> proposer[ME.highest - 1].value : b);
    ME.jury = seats;
    ME.stage = writing;
    ME.highest = 0;
    ME.votes = 0
}

#ifdef WITHOUT_silence
#define NEWS 255
#else
#define NEWS gone
#endif

/* A vote from a new incarnation is news of that too. */
inline count(heard, founders) {
    view = (NEWS & (heard)) | ME.votes >> 3;
    if
    :: ME.stage == electing && HAS_QUORUM && SURVIVORS -> write(ME.jury)
    :: ME.stage == electing && HAS_QUORUM && !SURVIVORS && (PRESENT(view) & (founders)) -> write(PRESENT(view) & (founders))
    :: ME.stage == writing && HAS_QUORUM ->
        ME.acceptors = IF_MORTAL(QUORUM);
        ME.stage = chosen;
        ME.votes = 0;
        check_agreement()
    :: else
    fi
}

#define IS_ASKING (ME.stage == writing || (ME.stage == electing && b > 0))
#define MAY_ANSWER(p) (p < PEERS && IS_ASKING && b >= store[p].promise && !(ME.votes & (IS_REBORN(p) -> SECOND(p) : FIRST(p))))
#define ANSWERS(p) :: d_step { MAY_ANSWER(p) -> answer(p); receive() } \
                   :: d_step { MAY_ANSWER(p) && p == faults && p < FAULTS -> answer(p); move(late, vote) }
#define COUNTS(heard) :: d_step { ME.votes && (!(heard) || (NEWS & (heard))) -> count(heard, 255) }
#define FOUNDS(p) :: d_step { ME.votes && ME.stage == electing && !(ME.jury & ~gone) -> count(255, BOTH(p)) }

active [BALLOTS] proctype writer() {
    byte b = _pid;
end:
    do
    :: d_step { ME.stage == electing && b == 0 -> ME.stage = writing } /* Ballot 0 needs no promises. */
    ANSWERS(0) ANSWERS(1) ANSWERS(2)
    COUNTS(0) COUNTS(BOTH(0))
#if FAULTS > 1
    COUNTS(BOTH(1)) COUNTS(BOTH(0) | BOTH(1))
#endif
    FOUNDS(0) FOUNDS(1) FOUNDS(2)
    od
}

inline end_fault() {
    witnesses = (is_old_store -> witnesses : 0);
    copy.promise = 0; copy.accepted = 0; has_copy = false; is_past_copy = false;
    faults++
}

inline put_copy_back() {
    store[0].promise = copy.promise;
    store[0].accepted = copy.accepted
}

#ifdef WITHOUT_progress
#define IS_FOUND_OUT false
#else
#define IS_FOUND_OUT witnesses
#endif

active proctype world() {
end:
    do
    :: d_step { late.stage && late.peer < faults -> move(vote, late); clear_late(); receive() }
    :: d_step { !faults && !has_copy -> copy.promise = store[0].promise; copy.accepted = store[0].accepted; has_copy = true }

    /* The disk is lost. */
    :: d_step {
        faults < FAULTS && !has_copy ->
        store[faults].promise = 0;
        store[faults].accepted = 0;
#ifndef WITHOUT_incarnation
        gone = gone | FIRST(faults);
#endif
        end_fault()
       }

    /* A backup is restored, or the greeting shows that the store is an old copy. */
    :: d_step { has_copy -> put_copy_back(); gone = gone | FIRST(0); end_fault() }

    /* No one has seen what the copy lacks, so the peer keeps its seat. Those whom it has greeted ignore its earlier run. */
    :: d_step {
        has_copy && !IS_FOUND_OUT ->
        put_copy_back();
#ifndef WITHOUT_late
        clear_late();
#endif
        end_fault()
       }
#ifdef UNLESS_witness_answers
    /* The greeting runs out. The witnesses ignore the peer, but the others do not. */
    :: d_step { has_copy -> put_copy_back(); clear_late(); is_old_store = true; end_fault() }
#endif

    /* A peer is retired. */
    :: d_step { faults < FAULTS && !has_copy -> gone = gone | BOTH(faults); end_fault() }
#ifdef WITHOUT_forever
    :: d_step { (gone & BOTH(0)) == BOTH(0) -> gone = gone & ~BOTH(0) }
#endif
    od
}
