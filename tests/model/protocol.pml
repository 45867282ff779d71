/* Models one reservation: its record on three peers, its claims in one partition, elections, jury
 * change and forgetting. Whatever was sent may arrive at any later time, again, or never.
 *
 * -DWITHOUT_RULE removes one rule. -DJURY and -DNEXT_JURY are sets of peers, as bits. -DBALLOTS,
 * -DCHANGES and -DRECORDS bound the elections, the changes and the writes.
 *
 * Ballots are numbered in their order. A promise and its receipt are one step, since a proposer can
 * put off acting on it. A stamp is ballot * 8 + version. */

#define PEERS 3
#define CLAIMS 2
#define BIT(i) (1 << (i))
#define SIZE(set) (((set) & 1) + ((set) >> 1 & 1) + ((set) >> 2 & 1))
#define MAJORITY(jury, who) ((jury) == 0 || 2 * SIZE((jury) & (who)) > SIZE(jury))

#ifdef WITHOUT_joint
#define AGREE(leaving, entering, who) MAJORITY(((entering) -> (entering) : (leaving)), who)
#else
#define AGREE(leaving, entering, who) (MAJORITY(leaving, who) && MAJORITY(entering, who))
#endif

mtype = { unused, electing, holding, writing, has_ballot, absent, held, committed };

typedef Record {
    byte stamp, claims, jury, next_jury;
    byte past; /* the records that it descends from */
    byte votes;
    bool over, chosen
};

typedef Proposer {
    mtype stage = unused;
    byte jury, next_jury, promised;
    byte last; /* the highest promised, or the last written */
    byte before, first, version, awaited
};

typedef Claim {
    mtype state = absent;
    byte stamp, jury;
    bool answered, dropped
};

Record record[RECORDS + 1]; /* 0 is "none" */
Proposer proposer[BALLOTS + 1];
Claim claim[CLAIMS];
byte promise[PEERS], accepted[PEERS];
byte records, ballots, claim_count, changes;
byte newest; /* the newest chosen */
byte known; /* the newest chosen stamp that the partition has learned */
bool forgotten;

hidden byte i, fresh, from, new_claims, leaving, entering, is_over;

/* Spin's inlines cannot take indexed fields as arguments. */
#define write(b, f, c, l, e, o) from = f; new_claims = c; leaving = l; entering = e; is_over = o; write_record()
#define start_election(l, e) leaving = l; entering = e; take_ballot()

inline check_backed() {
    for (i : 0 .. CLAIMS - 1) {
        assert(!(record[newest].claims & BIT(i)) || claim[i].state != absent) /* UNBACKED */
    }
    skip
}

inline write_record() {
    records++;
    fresh = records;
    proposer[b].version++;
    record[fresh].stamp = b * 8 + proposer[b].version;
    record[fresh].claims = new_claims;
    record[fresh].jury = leaving;
    record[fresh].next_jury = entering;
    record[fresh].over = is_over;
    record[fresh].past = (from -> record[from].past | BIT(from) : 0);
    for (i : 1 .. fresh - 1) {
        assert(record[i].stamp != record[fresh].stamp || record[i].claims == record[fresh].claims) /* STAMP */
    }
    proposer[b].before = from;
    proposer[b].last = fresh;
    proposer[b].stage = writing
}

inline hold(b, jury_carried) {
    claim[claim_count].stamp = b * 8 + proposer[b].version + 1;
    claim[claim_count].jury = jury_carried;
    proposer[b].awaited = claim_count;
    proposer[b].stage = holding;
    claim_count++
}

inline drop(c) {
    claim[c].dropped = claim[c].dropped || claim[c].state != absent;
    claim[c].state = absent
}

inline learn(r) {
    if
#ifndef WITHOUT_newest
    :: record[r].stamp < known
#endif
    :: else ->
        known = record[r].stamp;
        for (i : 0 .. CLAIMS - 1) {
            if
            :: claim[i].state != absent && (record[r].claims & BIT(i)) ->
                assert(!claim[i].dropped); /* REVIVED */
                claim[i].state = committed
#ifdef WITHOUT_stamp
            :: !(record[r].claims & BIT(i)) -> drop(i)
#else
            :: !(record[r].claims & BIT(i)) && record[r].stamp >= claim[i].stamp -> drop(i)
#endif
            :: else
            fi
        }
        check_backed()
    fi
}

inline accept(p, r) {
    accepted[p] = r;
    record[r].votes = (record[r].chosen -> 0 : record[r].votes | BIT(p));
    if
    :: !record[r].chosen && AGREE(record[r].jury, record[r].next_jury, record[r].votes) ->
        for (i : 1 .. records) {
            assert(!record[i].chosen || (record[i].over && record[r].over) || /* FORK */
                   (record[i].stamp < record[r].stamp -> record[r].past & BIT(i) : record[i].past & BIT(r)))
        }
        record[r].chosen = true;
        record[r].votes = 0;
        newest = (record[r].stamp > record[newest].stamp -> r : newest);
        check_backed()
    :: else
    fi
}

inline take_promise(b, p) {
    promise[p] = b;
    proposer[b].promised = proposer[b].promised | BIT(p);
    if
#ifdef WITHOUT_highest
    :: accepted[p] && (!proposer[b].last || record[accepted[p]].stamp < record[proposer[b].last].stamp) ->
#else
    :: record[accepted[p]].stamp > record[proposer[b].last].stamp ->
#endif
        proposer[b].last = accepted[p];
#ifndef WITHOUT_follow
        proposer[b].jury = record[accepted[p]].jury;
        proposer[b].next_jury = record[accepted[p]].next_jury
#endif
    :: else
    fi
}

inline take_ballot() {
    ballots++;
    proposer[ballots].stage = electing;
    proposer[ballots].jury = leaving;
    proposer[ballots].next_jury = entering
}

#ifdef WITHOUT_promise
#define KEEPS_PROMISE(p, r) true
#else
#define KEEPS_PROMISE(p, r) (record[r].stamp / 8 >= promise[p])
#endif

#define MAY_ACCEPT(p, r) (!forgotten && r <= records && ((record[r].jury | record[r].next_jury) & BIT(p)) && \
                          KEEPS_PROMISE(p, r) && record[r].stamp > record[accepted[p]].stamp)

#ifdef WITHOUT_newest
#define IS_NEWS(c) true
#else
#define IS_NEWS(c) (claim[c].stamp > known)
#endif

#define NOW record[proposer[b].last]
#define HAS_ROOM (records < RECORDS)
#define MAY_CHANGE (proposer[b].stage == has_ballot && b > 0 && !NOW.over && !NOW.next_jury && changes < CHANGES && HAS_ROOM)

#define FOR_RECORD(p, r) :: d_step { MAY_ACCEPT(p, r) -> accept(p, r) }
#define LEARNS(r) :: d_step { r <= records && record[r].chosen -> learn(r) }

active [PEERS] proctype acceptor() {
    byte p = _pid;
end:
    do
    FOR_RECORD(p, 1) FOR_RECORD(p, 2) FOR_RECORD(p, 3) FOR_RECORD(p, 4) FOR_RECORD(p, 5) FOR_RECORD(p, 6)
    :: d_step { ballots < BALLOTS && accepted[p] -> start_election(record[accepted[p]].jury, record[accepted[p]].next_jury) }
    od
}

#define PROMISES(p) :: d_step { !forgotten && proposer[b].stage == electing && b > promise[p] && \
                                ((proposer[b].jury | proposer[b].next_jury) & BIT(p)) -> take_promise(b, p) }

active [BALLOTS + 1] proctype writer() {
    byte b = _pid - PEERS;
end:
    do
    :: d_step { b == 0 && proposer[b].stage == unused -> hold(b, JURY) }
    PROMISES(0) PROMISES(1) PROMISES(2)
    :: d_step {
        proposer[b].stage == electing && AGREE(proposer[b].jury, proposer[b].next_jury, proposer[b].promised) && HAS_ROOM ->
        if
        :: proposer[b].last -> write(b, proposer[b].last, NOW.claims, NOW.jury, NOW.next_jury, NOW.over)
        :: else -> write(b, 0, 0, proposer[b].jury, 0, true)
        fi;
#ifdef WITHOUT_run
        proposer[b].first = fresh;
#endif
        proposer[b].jury = 0;
        proposer[b].next_jury = 0;
        proposer[b].promised = 0
       }
    :: d_step { proposer[b].stage == writing && NOW.chosen -> proposer[b].stage = has_ballot; proposer[b].before = 0 }

    /* Create and alter: the new claim takes the place of the old. If its hold fails, the old content is written. */
    :: d_step {
        proposer[b].stage == holding && claim[proposer[b].awaited].answered && HAS_ROOM ->
        write(b, proposer[b].last, BIT(proposer[b].awaited), (b -> NOW.jury : JURY), 0, false)
       }
    :: d_step { proposer[b].stage == holding && b > 0 && HAS_ROOM -> write(b, proposer[b].last, NOW.claims, NOW.jury, 0, false) }
#ifdef WITHOUT_inforce
    :: d_step { MAY_CHANGE && claim_count < CLAIMS -> changes++; hold(b, NEXT_JURY) }
#else
    :: d_step { MAY_CHANGE && claim_count < CLAIMS -> changes++; hold(b, NOW.jury) }
#endif
    :: d_step { MAY_CHANGE -> changes++; write(b, proposer[b].last, 0, NOW.jury, 0, true) }

    :: d_step { MAY_CHANGE && NEXT_JURY && NOW.jury != NEXT_JURY -> changes++; write(b, proposer[b].last, NOW.claims, NOW.jury, NEXT_JURY, false) }
    :: d_step { proposer[b].stage == has_ballot && NOW.next_jury && HAS_ROOM -> write(b, proposer[b].last, NOW.claims, NOW.next_jury, 0, NOW.over) }

#ifdef WITHOUT_noundo
    :: d_step {
        proposer[b].stage == writing && proposer[b].version > 1 && !NOW.over && HAS_ROOM ->
        write(b, proposer[b].last, record[proposer[b].before].claims, NOW.jury, NOW.next_jury, false)
       }
#endif
#ifdef WITHOUT_rehold
    :: d_step { proposer[b].stage == has_ballot && b > 0 && !NOW.over && claim[1].answered && HAS_ROOM -> write(b, proposer[b].last, BIT(1), NOW.jury, 0, false) }
#endif
#ifdef WITHOUT_run
    /* The proposer restarts, picks the same ballot, and gets the old promises. */
    :: d_step { proposer[b].first && proposer[b].version > 1 -> proposer[b].last = proposer[b].first; proposer[b].version = 1; proposer[b].stage = writing; changes = 0 }
#endif
    od
}

#define HOLDS(c) :: d_step { c < claim_count && claim[c].state == absent && IS_NEWS(c) -> claim[c].state = held; claim[c].answered = true }
#define ASKS(c) :: d_step { ballots < BALLOTS && claim[c].state != absent -> start_election(claim[c].jury, 0) }

#ifdef WITHOUT_audit
#define WOULD_ASK(c) (claim[c].state == held)
#else
#define WOULD_ASK(c) (claim[c].state != absent)
#endif

active proctype partition() {
end:
    do
    HOLDS(0) HOLDS(1) ASKS(0) ASKS(1)
    LEARNS(1) LEARNS(2) LEARNS(3) LEARNS(4) LEARNS(5) LEARNS(6)
#ifdef WITHOUT_notimer
    :: d_step { claim[0].state == held -> drop(0); check_backed() }
#endif
    :: d_step { record[newest].over && !forgotten -> forgotten = true }

    /* The network heals, but every proposer has crashed and forgotten whom it had yet to tell. The
     * partition's own questions must be enough to settle its claims. */
    :: d_step {
        newest ->
        if
        :: (WOULD_ASK(0) || WOULD_ASK(1)) && !forgotten -> learn(newest)
#ifndef WITHOUT_final
        :: (WOULD_ASK(0) || WOULD_ASK(1)) && forgotten -> drop(0); drop(1); known = 255
#endif
        :: else
        fi;
        for (i : 0 .. CLAIMS - 1) {
            assert(claim[i].stamp > record[newest].stamp || /* LEAK */
                   claim[i].state == ((record[newest].claims & BIT(i)) -> committed : absent))
        }
        skip /* A d_step cannot end with a loop. */
       }
    od
}
