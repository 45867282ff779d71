#include "plan/naming.h"

#include "plan/record.h"

enum preference {
    PREFER_CLOSED,
    PREFER_CLOSED_OWN,
    PREFER_REQUEST,
    PREFER_OWN_REQUEST,
    PREFER_OTHERS,
    PREFER_OPERATORS,
    PREFER_OWN,
};

static enum preference preference_of(const Record *record, const Caller *caller)
{
    bool by_operator = !record_is_self_service(record);
    bool is_own = text_equal(record->creator, caller->user) || (caller->is_operator && by_operator);
    if (record->phase == PHASE__REQUESTED)
        return is_own ? PREFER_OWN_REQUEST : PREFER_REQUEST;
    if (record->phase != PHASE__LIVE)
        return is_own ? PREFER_CLOSED_OWN : PREFER_CLOSED;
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

size_t naming_resolve(Record **records, size_t count, const Caller *caller)
{
    Record *best = NULL;
    enum preference most = PREFER_CLOSED;
    for (size_t i = 0; i < count; i++) {
        enum preference preference = preference_of(records[i], caller);
        if (!best || preference > most ||
            (preference == most && order_of(records[i]) < order_of(best))) {
            best = records[i];
            most = preference;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_rival = most >= PREFER_REQUEST && preference_of(records[i], caller) == most &&
                        (most != PREFER_OTHERS || caller->is_operator ||
                         order_of(records[i]) == order_of(best) ||
                         text_equal(records[i]->creator, best->creator));
        if (records[i] == best || is_rival)
            records[kept++] = records[i];
    }
    return kept;
}
