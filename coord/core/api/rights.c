#include "api/rights.h"

#include "base/hostset.h"
#include "base/quantity.h"
#include "partition/self_service.h"
#include "plan/access.h"
#include "plan/delegation.h"
#include "plan/record.h"
#include "plan/spec.h"
#include "runtime/peers.h"
#include "runtime/reply.h"

#define DENY(core, ...) reply_failure(core, FAILURE__STATUS__REFUSED, "not_allowed", __VA_ARGS__)

Reply *rights_refuse(struct core *core, const char *why)
{
    Reply *refusal = why ? DENY(core, "%s", why) : NULL;
    if (refusal)
        refusal->failure->is_limit = true;
    return refusal;
}

static Reply *check_self_service(struct core *core, const char *user)
{
    if (core->config->self_service.allowed)
        return NULL;
    return rights_refuse(core,
                         arena_printf(core->arena,
                                      "%s may not book: self-service is off on %s. Ask an operator",
                                      user, core->self->name));
}

static Reply *check_endless(struct core *core, const Spec *spec)
{
    if (!spec->series->endless)
        return NULL;
    return rights_refuse(
        core, "only operators book a series that never ends; add COUNT or UNTIL to the rule");
}

/* What is stored now would be believed by a later release. `old` is NULL in a new reservation. */
static Reply *check_unknown_fields(struct core *core, const void *asked, const void *old)
{
    if (pb_bytes_equal(pb_unknown_fields(core->arena, asked),
                       old ? pb_unknown_fields(core->arena, old) : (Bytes){0}))
        return NULL;
    return DENY(core,
                "the request sets something that the resvd of %s does not know; ask an operator to "
                "upgrade it",
                core->self->name);
}

/* An ordinary dry run, but for users who could not book what it finds. */
static bool is_search(const Request *request)
{
    return request->body_case == REQUEST__BODY_CREATE && request->dry_run &&
           request->create->is_search && request->create->spec->kind == KIND__ADVANCE &&
           !request->create->is_request;
}

static Reply *check_create(struct core *core, const char *user, const Request *request)
{
    const Create *create = request->create;
    const Spec *spec = create->spec;
    if (create->for_user[0] && !text_equal(create->for_user, user))
        return DENY(core, "only operators book in another user's name; name them in --users and "
                          "--managers instead");
    if (spec->kind == KIND__MAINTENANCE)
        return DENY(core, "%s may not book maintenance: that is for the operators of %s", user,
                    core->self->name);
    if (spec->replaces_busy)
        return DENY(core,
                    "%s may not book with --replace-busy, which has no limit in nodes: that is for "
                    "the operators of %s",
                    user, core->self->name);
    if (spec_is_urgent(spec))
        return DENY(core, "%s may not book over others' work: --urgent is for the operators of %s",
                    user, core->self->name);
    PB_EACH (Share, share, spec->need, shares) {
        if (share->native[0] && !share->job[0])
            return DENY(core, "%s may not adopt reservations: that is for the operators of %s",
                        user, core->self->name);
        if (share->job[0] && share->hosts[0])
            return DENY(core,
                        "%s may not choose the hosts for a job's reservation; name only the job",
                        user);
    }
    Reply *refusal = check_unknown_fields(core, spec, NULL);
    if (refusal || create->is_request || is_search(request))
        return refusal;
    if (access_needs_operator(spec->access))
        return DENY(core, ACCESS_EXTENSIONS " are for operators; ask for them with --request");
    refusal = check_self_service(core, user);
    return refusal ? refusal : check_endless(core, spec);
}

bool rights_is_change(const Request *request)
{
    Request__BodyCase body = request->body_case;
    return body == REQUEST__BODY_CREATE || body == REQUEST__BODY_ALTER ||
           body == REQUEST__BODY_PATCH || body == REQUEST__BODY_DELETE ||
           body == REQUEST__BODY_RELOAD || body == REQUEST__BODY_POWER ||
           body == REQUEST__BODY_TOKEN;
}

/* Even a redacted answer would tell whose a reservation is, or which has a name. */
static bool names_another_user(const Request *request)
{
    const char *user = request->caller->user;
    if (request->body_case == REQUEST__BODY_LIST)
        return request->list->name[0] ||
               (request->list->creator[0] && !text_equal(request->list->creator, user));
    return request->body_case == REQUEST__BODY_MEMBERSHIPS &&
           !text_equal(request->memberships->user, user);
}

Reply *rights_check(struct core *core, const Request *request)
{
    const Caller *caller = request->caller;
    if (caller->only_reads && rights_is_change(request) && !is_search(request))
        return DENY(core, "nothing can be changed over HTTP without signing in");
    if (caller->only_reads && is_search(request) &&
        (request->create->spec->access->n_users || request->create->spec->access->n_accounts))
        return DENY(core, "sign in to ask what is free for certain users or accounts");
    /* The built-in scheduler is for trials, and has no users of its own. */
    if (caller->has_no_account && !core->config->calendar_only && rights_is_change(request) &&
        !is_search(request))
        return DENY(core, "%s has no account on the host of %s, and may only read; ask an operator",
                    caller->user, core->self->name);
    if (caller->is_remote &&
        (request->body_case == REQUEST__BODY_RELOAD || request->body_case == REQUEST__BODY_POWER))
        return DENY(core, "that can be done only on the host of %s itself", core->self->name);
    if (request->body_case == REQUEST__BODY_CREATE && request->create->is_request &&
        !core->config->requests_max)
        return DENY(core,
                    "%s takes no requests; ask an operator in the way that your site describes",
                    core->self->name);
    if (caller->sees_only_own && names_another_user(request))
        return DENY(core, "this site is private, so only operators can ask about other users");
    if (caller->is_operator)
        return NULL;
    switch (request->body_case) {
    case REQUEST__BODY_CREATE:
        return check_create(core, caller->user, request);
    case REQUEST__BODY_ALTER:
    case REQUEST__BODY_PATCH:
        return (request->body_case == REQUEST__BODY_ALTER ? request->alter->answer
                                                          : request->patch->answer)
                   ? DENY(core, "only operators approve and reject requests; withdraw your own "
                                "with 'resv delete'")
                   : NULL;
    case REQUEST__BODY_TOKEN:
        return request->token->user[0] && !text_equal(request->token->user, caller->user)
                   ? DENY(core, "only operators get a token for another user; leave out --user")
                   : NULL;
    case REQUEST__BODY_CLOUD:
        return request->check->number
                   ? DENY(core, "only operators check the pools; leave out --check")
                   : NULL;
    case REQUEST__BODY_RELOAD:
        return DENY(core, "only operators have resvd reload its configuration");
    case REQUEST__BODY_POWER:
        /* Slurm's user need not be an operator, since its request only triggers a poll of the
         * scheduler. */
        return core->config->calendar_only ? DENY(core, "only operators power nodes up and down")
                                           : NULL;
    default:
        return NULL;
    }
}

Reply *rights_check_record(struct core *core, const Caller *caller, const Record *record)
{
    if (caller->is_operator || delegation_looks_after(record, caller))
        return NULL;
    return DENY(core,
                "%s may not change %s: only operators, the user who booked it and its managers may",
                caller->user, record->id);
}

/* Whether the need names only hosts that the record has. */
static bool only_gives_back(struct arena *arena, const Need *need, const Record *record)
{
    bool within = need_is_named(need) && !need->whole && record->n_slots;
    PB_EACH (Share, share, need, shares) {
        struct hostset hosts = hostset_parse(arena, share->hosts);
        for (size_t i = 0; within && i < record->slots[0]->n_shards; i++) {
            const Shard *shard = record->slots[0]->shards[i];
            if (text_equal(share->partition, shard->partition))
                hosts = hostset_minus(arena, hosts, hostset_parse(arena, shard->nodes));
        }
        within &= !hosts.count;
    }
    return within;
}

/* Whether it admits no one new. A list of those who are denied must stay as it is. */
static bool admits_no_others(struct arena *scratch, const Access *access, const Access *old)
{
    if (access_denies(access) || access_denies(old))
        return access_has_same_lists(scratch, access, old);
    bool is_within = access->n_users || !old->n_users;
    PB_EACH (char, user, access, users)
        is_within = is_within && words_have(old->users, old->n_users, user);
    return is_within;
}

Reply *rights_check_alter(struct core *core, const Request *request, const Record *current)
{
    const Caller *caller = request->caller;
    const Spec *spec = request->alter->spec;
    /* The `apply` of an earlier release takes over whatever has the name. */
    if (current->creator_role == CREATOR_ROLE__SELF_SERVICE &&
        !text_equal(current->creator, caller->user) && spec->declared_in[0] &&
        !text_equal(spec->declared_in, current->spec->declared_in))
        return DENY(core,
                    "%s was booked by %s, who could change or delete it, so a file cannot take it "
                    "over; give the entry another name",
                    current->id, current->creator);
    if (caller->is_operator)
        return NULL;
    if (!text_equal(current->creator, caller->user) &&
        !delegation_covers(core->arena, request->alter, current, caller))
        return DENY(core,
                    "as a manager of %s, %s may only change its users, shorten it and give nodes "
                    "back; ask %s or an operator",
                    current->id, caller->user, current->creator);
    if (access_needs_operator(spec->access) &&
        (!delegation_covers(core->arena, request->alter, current, caller) ||
         !admits_no_others(core->arena, spec->access, current->spec->access)))
        return DENY(core, ACCESS_EXTENSIONS
                    " are for operators. If a reservation has one, others may only shorten it, and "
                    "give back nodes or take users off its list; ask an operator");
    if ((spec_is_urgent(current->spec) || current->spec->replaces_busy) &&
        !delegation_covers(core->arena, request->alter, current, caller))
        return DENY(core,
                    "%s %s, so %s may only change its users, shorten it and give nodes "
                    "back; ask an operator",
                    current->id,
                    spec_is_urgent(current->spec) ? "is urgent" : "replaces busy nodes",
                    caller->user);
    /* A job's nodes are exempt from the site's rules, so no other nodes may be added to its
     * reservation. */
    if (spec->kind == KIND__JOB && !only_gives_back(core->arena, spec->need, current))
        return DENY(core,
                    "%s has the nodes of a job, and %s may only give some back; book another "
                    "reservation for other nodes",
                    current->id, caller->user);
    Reply *refusal = check_unknown_fields(core, spec, current->spec);
    PB_EACH (Slot, slot, request->alter, slots) {
        const Slot *old = record_slot(current, slot->number);
        refusal = refusal ? refusal
                          : check_unknown_fields(core, slot->own_need, old ? old->own_need : NULL);
    }
    return refusal || current->spec->series->endless ? refusal : check_endless(core, spec);
}

Reply *rights_check_size(struct core *core, const Caller *caller, uint32_t nodes, int64_t duration)
{
    if (caller->is_operator)
        return NULL;
    const char *why = self_service_check_nodes(core, caller->user, nodes);
    return rights_refuse(core, why ? why : self_service_check_length(core, caller->user, duration));
}

/* The window in which the slot has those nodes already. `current` may be NULL. */
static struct span window_had(struct core *core, const Record *current, const Slot *slot,
                              const Need *need)
{
    const Slot *old =
        current && core->config->self_service.min_ahead ? record_slot(current, slot->number) : NULL;
    return old && delegation_keeps_nodes(core->arena, need, current, old)
               ? (struct span){old->start, old->end}
               : (struct span){0};
}

static Reply *check_windows(struct core *core, const Request *request, const Record *current)
{
    const Caller *caller = request->caller;
    const Spec *spec = current ? request->alter->spec : request->create->spec;
    Slot *const *slots = current ? request->alter->slots : request->create->slots;
    size_t count = current ? request->alter->n_slots : request->create->n_slots;
    /* The search for a new reservation's earliest start begins after the least notice. */
    bool needs_notice = current || !request->create->earliest;
    uint32_t usual_nodes = spec_most_nodes(core->arena, spec->need);
    Reply *refusal = NULL;
    for (size_t i = 0; i < count && !refusal; i++) {
        const Slot *slot = slots[i];
        const Need *need = slot->has_own_need ? slot->own_need : spec->need;
        uint32_t nodes = slot->has_own_need ? spec_most_nodes(core->arena, need) : usual_nodes;
        const char *why = self_service_check_start(core, caller->user, slot->start);
        why = why ? why : self_service_check_licenses(core, caller->user, need->licenses);
        if (!why && needs_notice)
            why = self_service_check_notice(
                core, caller->user, (struct span){slot->start, slot->end},
                current && !request->alter->earliest ? window_had(core, current, slot, need)
                                                     : (struct span){0});
        refusal = why ? rights_refuse(core, why)
                      : rights_check_size(core, caller, nodes, slot->end - slot->start);
    }
    return refusal;
}

Reply *rights_check_limits(struct core *core, const Request *request, const Record *current)
{
    const Caller *caller = request->caller;
    const struct self_service *limits = &core->config->self_service;
    if (caller->is_operator || caller->only_reads)
        return NULL;
    if (!current)
        return request->create->is_request ? NULL : check_windows(core, request, NULL);
    const Alter *alter = request->alter;
    if (delegation_covers(core->arena, alter, current, caller))
        return NULL;
    if (!limits->allowed)
        return DENY(core,
                    "self-service is off on %s, so %s may only change the users of %s, shorten it "
                    "and give nodes back; ask an operator",
                    core->self->name, caller->user, current->id);
    if (alter->earliest && limits->max_ahead &&
        (!alter->before || alter->before > core->clock->now + limits->max_ahead + 1))
        return DENY(core, "%s may book at most %s ahead (self_service max_ahead); add --before",
                    caller->user, duration_format(core->arena, limits->max_ahead));
    size_t booked = 0;
    PB_EACH (Slot, slot, current, slots)
        booked += !slot->ended;
    if (alter->n_slots > booked && limits->max_active)
        return DENY(core, "only operators add occurrences to a series; book a new one");
    return check_windows(core, request, current);
}

const Reply *rights_offer_request(struct core *core, const Request *request, const Reply *reply)
{
    const Create *create = request->body_case == REQUEST__BODY_CREATE ? request->create : NULL;
    if (!reply->failure->is_limit || !create || create->is_request ||
        request->caller->is_operator || create->spec->kind == KIND__JOB || !create->n_slots ||
        !core->config->requests_max)
        return reply;
    Reply *offer = pb_copy(core->arena, reply);
    Suggestion *suggestion = PB_NEW(core->arena, suggestion);
    suggestion->request = true;
    PB_ADD(core->arena, offer->failure, suggestions, suggestion);
    offer->failure->message =
        arena_printf(core->arena, "%s\nTo ask an operator for it, use 'resv create --request'%s.",
                     reply->failure->message,
                     create->earliest ? (create->before ? "" : " with --before")
                     : create->slots[0]->start <= core->clock->now ? " with a --start"
                                                                   : "");
    return offer;
}
