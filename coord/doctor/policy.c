#include "doctor/checks.h"

/* What the peer says for the key of that line; NULL if it has no such line. */
static const char *value_for(const PeerStatus *peer, const char *line)
{
    size_t length = strcspn(line, " ") + 1;
    PB_EACH (char, own, peer, policy)
        if (strncmp(own, line, length) == 0 && strlen(own) >= length)
            return own + length;
    return NULL;
}

static void compare(struct doctor *doctor, const PeerStatus *model, const PeerStatus *peer)
{
    struct text text = {.arena = doctor->arena};
    PB_EACH (char, line, peer, policy) {
        const char *own = value_for(peer, line), *other = value_for(model, line);
        if (!own || !other || text_equal(own, other))
            continue;
        text_separate(&text, "; ");
        text_addf(&text, "%.*s is %s on %s and %s on %s", (int)strcspn(line, " "), line, own,
                  peer->name, other, model->name);
    }
    if (text.length && peer->has_own_policy)
        doctor_note(doctor, "own_policy", "%s has a policy of its own: %s", peer->name, text.bytes);
    else if (text.length)
        doctor_report(doctor, "policy_differs",
                      "give both the same settings, and reload them. If one is meant to differ, "
                      "add \"own_policy\": true to its resvd.json",
                      "what a user may do depends on the peer that they ask: %s", text.bytes);
}

static void check_privacy(struct doctor *doctor, const PeerStatus *peer,
                          const PeerStatus *private_peer)
{
    const char *cure = "add \"private\": true to the resvd.json of every peer, and reload them";
    if (peer->is_private)
        return;
    if (peer->scheduler_hides[0])
        doctor_report(doctor, "not_private", cure,
                      "%s's scheduler keeps users from seeing each other's work (%s), but its "
                      "resvd is not private",
                      peer->name, peer->scheduler_hides);
    else if (private_peer)
        doctor_report(doctor, "policy_differs",
                      peer->n_policy ? cure
                                     : "upgrade it, since its users see all reservations and jobs",
                      "%s is private, and %s is not", private_peer->name, peer->name);
}

static void check_settings(struct doctor *doctor, const PeerStatus *peer,
                           const PeerStatus *with_key)
{
    if (peer->config_error[0])
        doctor_report(doctor, "bad_config", "correct that, and restart its resvd", "%s: %s",
                      peer->name, peer->config_error);
    if (peer->token_key_digest && peer->token_key_digest != with_key->token_key_digest)
        doctor_report(doctor, "token_key_differs",
                      "copy one file to the \"jwt_key\" of every peer, and reload them",
                      "%s and %s have different keys for tokens, so each refuses the other's",
                      with_key->name, peer->name);
}

void doctor_check_policies(struct doctor *doctor, const Reply *status)
{
    const PeerStatus *model = NULL, *private_peer = NULL, *with_key = NULL;
    PB_EACH (PeerStatus, peer, status, peers) {
        model = !model && peer->n_policy && !peer->has_own_policy ? peer : model;
        private_peer = !private_peer && peer->is_private ? peer : private_peer;
        with_key = !with_key && peer->token_key_digest ? peer : with_key;
    }
    PB_EACH (PeerStatus, peer, status, peers) {
        if (!peer->up || peer->retired)
            continue;
        if (model)
            compare(doctor, model, peer);
        check_privacy(doctor, peer, private_peer);
        check_settings(doctor, peer, with_key);
    }
}
