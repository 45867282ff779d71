#include "plan/naming.h"

#include "plan/delegation.h"
#include "plan/record.h"

enum preference {
    PREFER_CLOSED,
    PREFER_CLOSED_OWN,
    PREFER_REQUEST,
    PREFER_OTHERS,
    PREFER_OPERATORS,
    PREFER_OWN_REQUEST,
    PREFER_MANAGED,
    PREFER_OWN,
};

static enum preference preference_of(const Record *record, const Caller *caller,
                                     enum naming_purpose purpose)
{
    /* A user chooses the name, even of what an operator grants. */
    bool by_operator = record->creator_role != CREATOR_ROLE__SELF_SERVICE;
    bool is_own = text_equal(record->creator, caller->user) || (caller->is_operator && by_operator);
    if (record->phase == PHASE__REQUESTED)
        return is_own && !caller->is_operator ? PREFER_OWN_REQUEST : PREFER_REQUEST;
    if (record->phase != PHASE__LIVE)
        return is_own ? PREFER_CLOSED_OWN : PREFER_CLOSED;
    if (!is_own && purpose == NAMING_TO_CHANGE && delegation_looks_after(record, caller))
        return PREFER_MANAGED;
    return is_own ? PREFER_OWN : by_operator ? PREFER_OPERATORS : PREFER_OTHERS;
}

/* The earliest of live reservations, and the last of closed ones, comes first. */
static int64_t order_of(const Record *record)
{
    if (record->phase != PHASE__LIVE)
        return -record->closed_at;
    if (record->named_at_ms)
        return (int64_t)(record->named_at_ms & INT64_MAX);
    return record->n_history ? record->history[0]->at * 1000 : 0;
}

/* The operator may have read one that was withdrawn since, so those count too. Returns 0, and
 * moves nothing, if none is open. */
static size_t keep_requests(Record **records, size_t count)
{
    size_t kept = 0;
    bool is_any_open = false;
    for (size_t i = 0; i < count; i++)
        is_any_open |= records[i]->phase == PHASE__REQUESTED;
    for (size_t i = 0; is_any_open && i < count; i++)
        if (records[i]->phase == PHASE__REQUESTED ||
            (records[i]->phase == PHASE__DELETED && record_is_unapproved(records[i])))
            records[kept++] = records[i];
    return kept;
}

size_t naming_resolve(Record **records, size_t count, const Caller *caller,
                      enum naming_purpose purpose)
{
    for (size_t i = 0; i < count; i++) {
        if (record_has_token(records[i], caller->history_token)) {
            records[0] = records[i];
            return 1;
        }
    }
    size_t requests = purpose == NAMING_TO_ANSWER ? keep_requests(records, count) : 0;
    if (requests)
        return requests;
    Record *best = NULL;
    enum preference most = PREFER_CLOSED;
    for (size_t i = 0; i < count; i++) {
        enum preference preference = preference_of(records[i], caller, purpose);
        if (!best || preference > most ||
            (preference == most && order_of(records[i]) < order_of(best))) {
            best = records[i];
            most = preference;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_rival = most >= PREFER_REQUEST &&
                        preference_of(records[i], caller, purpose) == most &&
                        (most != PREFER_OTHERS || caller->is_operator ||
                         order_of(records[i]) == order_of(best) ||
                         text_equal(records[i]->creator, best->creator));
        if (records[i] == best || is_rival)
            records[kept++] = records[i];
    }
    return kept;
}
