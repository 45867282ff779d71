"""Requests, approvals and managers."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import wire
from rig import epoch, script, shards, until
from test_door import DAILY, DAY, ONE_NODE, START, admit_hook, code_of, slot, whole_alter

ASK = ["create", "--request", *DAY]


@pytest.fixture
def heard(folder):
    """Settings that write down events and mail, and a function that reads them."""
    hook = script(folder, "hook", f"cat >>{folder}/events")
    sendmail = script(folder, "sendmail",
                      f"""/usr/bin/python3 -c 'import json, sys; print(json.dumps([sys.argv[3:], sys.stdin.read()]))' "$@" >>{folder}/mails""")
    settings = {"sendmail": [sendmail], "hooks": [{"events": ["request", "approve", "reject", "lapse", "confirm", "delete"], "command": [hook]}]}

    def read(name, count):
        path = folder / name
        until(lambda: path.exists() and path.read_text().count("\n") >= count, f"{count} {name}")
        return [json.loads(line) for line in path.read_text().splitlines()]
    return settings, read


def ask_too_late_for_an_answer(peer, user):
    """Returns the request's id. One whose start has passed on its way to the daemon is refused, and is made again."""
    def attempt():
        answer = json.loads(peer.run("--json", "create", "--request", "--nodes", 1, "--start", "+2s", "--duration", "1h", **user).stdout)
        assert "id" in answer or "lapses at its start" in answer["error"]["message"], answer
        return answer.get("id")
    return until(attempt, "a request to arrive before its start")


def test_a_request_holds_nothing_until_it_is_approved_as_changed(make_site, heard, as_nobody):
    settings, read = heard
    site = make_site(requests={"mail": "desk@example.org"}, **settings).start()
    refusal = site.alpha.fails(1, "create", "--nodes", 10, *DAY, **as_nobody)
    assert "resv create --request" in refusal["message"] and refusal["suggestions"] == [{"request": True}]

    asked = site.alpha(*ASK, "--nodes", 10, "--name", "run", "--reason", "scaling; $(id)", **as_nobody)
    assert (asked["state"], asked["node_count"], asked["shards"], asked["creator"]) == ("requested", 10, [], "nobody")
    assert not any(site.claims().values()) and site.beta("list", "--state", "requested", "--start", f"@{START}") == [asked]
    assert site.beta("create", "--nodes", 24, *DAY, "--dry-run")["node_count"] == 24
    assert site.alpha.fails(1, "hosts", "run")["code"] == site.alpha.fails(1, "alter", "run", "--nodes", 20, **as_nobody)["code"] == "requested"
    assert "run" not in site.alpha.run("scontrol", "show", "reservation").stdout

    booked = site.gamma("approve", "run", "--nodes", 8)
    assert (booked["id"], booked["state"], booked["node_count"], booked["creator"], booked["granted_by"]) == (asked["id"], "confirmed", 8, "nobody", "root")
    assert [(entry["action"], entry["user"]) for entry in site.beta("history", "run")][:2] == [("request", "nobody"), ("approve", "root")]
    assert site.alpha.fails(1, "approve", "run")["code"] == site.alpha.fails(1, "reject", "run", "--reason", "x")["code"] == "not_requested"
    assert [event["event"] for event in read("events", 3)] == ["request", "approve", "confirm"]
    (first_to, first), (second_to, second) = read("mails", 2)
    assert first_to == second_to == ["desk@example.org", "nobody"]
    assert "scaling; $(id)" in first and "--nodes 10" in first and f"resv approve {asked['id']}" in first
    assert "is approved" in second and "8 nodes (asked for: 10)" in second


def test_a_request_is_rejected_withdrawn_or_lapses(make_site, heard, as_nobody, as_games):
    settings, read = heard
    alpha = make_site(["alpha"], operators=["daemon", "@mail"], **settings).start().alpha
    rejected, withdrawn = (alpha(*ASK, "--nodes", 1, "--mail", "me@example.org", **as_nobody)["id"] for _ in range(2))
    for command in ["approve"], ["reject", "--reason", "no"], ["delete"]:
        assert code_of(alpha, *command, rejected, **as_games) == "not_allowed"
    assert code_of(alpha, "approve", rejected, **as_nobody) == "not_allowed"
    assert wire.refusal(alpha, whole_alter(alpha, rejected).replace("alter {", "alter { answer: APPROVE"), "nobody")[0] == "not_allowed"
    assert "--reason" in alpha.fails(2, "reject", rejected)["message"]
    assert alpha("reject", rejected, "--reason", "down that week")["request"]["rejected_because"] == "down that week"
    assert "down that week" in alpha.run("show", rejected).stdout
    assert alpha("delete", withdrawn, **as_nobody)["state"] == "deleted"
    lapsed = ask_too_late_for_an_answer(alpha, as_nobody)
    assert alpha.fails(1, "wait", lapsed, "--state", "confirmed")["message"].startswith(f"{lapsed} is lapsed")

    assert sorted(event["event"] for event in read("events", 6)) == ["delete", "lapse", "reject", "request", "request", "request"]
    assert all(code_of(alpha, "approve", each) == "not_requested" for each in (rejected, withdrawn, lapsed))
    assert alpha("list") == [] and [each["id"] for each in alpha("list", "--state", "lapsed")] == [lapsed]
    assert {tuple(to) for to, _ in read("mails", 6)} == {("daemon", "mail", "me@example.org"), ("daemon", "mail", "nobody")}


def test_what_cannot_be_requested_says_why(make_site, as_nobody):
    alpha = make_site(["alpha"], requests={"max_open": 2}, sendmail=["true"]).start().alpha
    assert "--start" in alpha.fails(2, "create", "--request", "--nodes", 1, "--duration", "1h", **as_nobody)["message"]
    assert "--before" in alpha.fails(2, *ASK, "--nodes", 1, "--earliest", **as_nobody)["message"]
    assert alpha(*ASK, "--nodes", 1, "--dry-run", **as_nobody)["id"] is None
    with ThreadPoolExecutor() as pool:
        codes = list(pool.map(lambda _: code_of(alpha, *ASK, "--nodes", 1, **as_nobody), range(5)))
    assert codes.count(None) == 2 and codes.count("not_allowed") == 3
    alpha("delete", alpha("requests", **as_nobody)[0]["id"], **as_nobody)
    keyed = [*ASK, "--nodes", 2, "--key", "k"]
    assert alpha(*keyed, **as_nobody) == alpha(*keyed, **as_nobody)
    alpha.configure(requests={"max_open": 0})
    alpha.reload()
    assert "takes no requests" in alpha.fails(1, *ASK, "--nodes", 1, **as_nobody)["message"]
    assert "suggestions" not in alpha.fails(1, "create", "--nodes", 1, *DAY, **as_nobody)


def test_an_operator_sees_what_fits_and_what_it_would_displace(make_site, as_nobody, as_games):
    alpha = make_site(["alpha"], sendmail=["true"]).start().alpha
    taken = alpha("create", "--nodes", 2, "--name", "taken", *DAY)["id"]
    large, other, small, too_large = (alpha(*ASK, "--nodes", count, **as_nobody)["id"] for count in (5, 4, 1, 7))
    reviews = {each["id"]: each for each in alpha("requests")}
    assert {each: (review["fits"], review.get("displaces")) for each, review in reviews.items()} == {
        large: (True, [other]), other: (True, [large]), small: (True, []), too_large: (False, None)}
    assert [(each["id"], each["name"], each["node_count"]) for each in reviews[too_large]["in_the_way"]] == [(taken, "taken", 2)]
    text = alpha.run("requests").stdout
    assert f"{other}, which would no longer fit" in text and f"{taken} has 2" in text
    assert alpha("requests", **as_games) == [] and len(alpha("requests", **as_nobody)) == 4

    refusal = alpha.fails(1, "approve", too_large)
    assert refusal["code"] == "does_not_fit" and {"nodes": 6} in refusal["suggestions"] and alpha("show", too_large)["state"] == "requested"
    assert epoch(alpha("approve", too_large, "--earliest", "--start", f"@{START}")["start"]) == START + 3600


def test_a_series_and_the_earliest_start_can_be_requested(make_site, as_nobody):
    alpha = make_site(["alpha"], sendmail=["true"]).start().alpha
    series = alpha(*ASK, "--nodes", 8, "--repeat", "daily;COUNT=3", **as_nobody)["id"]
    assert [each["node_count"] for each in alpha("approve", series, "--nodes", 6)["occurrences"]] == [6, 6, 6]
    soonest = alpha(*ASK, "--nodes", 4, "--earliest", "--before", f"@{START + 86400}", **as_nobody)
    assert epoch(soonest["request"]["lapses_at"]) == START + 86400
    assert epoch(alpha("approve", soonest["id"])["start"]) == START + 3600


def test_a_request_survives_its_peer_and_is_booked_once(make_site, as_nobody):
    site = make_site(sendmail=["true"]).start()
    asked = site.alpha(*ASK, "--nodes", 8, **as_nobody)["id"]
    site.alpha.kill()
    assert until(lambda: site.beta("requests")[0]["fits"], "the request to be tried")
    with ThreadPoolExecutor() as pool:
        codes = list(pool.map(lambda peer: code_of(peer, "approve", asked), [site.beta, site.gamma] * 2))
    assert codes.count(None) == 1 and codes.count("not_requested") == 3
    assert site.beta.actions(asked).count("approve") == 1 and sum(site.claims().values()) == 1


def test_the_admit_hook_judges_the_approval(make_site, folder, as_nobody):
    hook = admit_hook(folder, "reservation['node_count'] < 5 and reservation['creator'] == 'nobody'")
    alpha = make_site(["alpha"], sendmail=["true"], **hook).start().alpha
    asked = alpha(*ASK, "--nodes", 8, **as_nobody)["id"]
    assert code_of(alpha, "approve", asked) == "not_admitted" and code_of(alpha, "approve", asked, "--nodes", 4) is None


@pytest.mark.parametrize("limits", [{}, {"self_service": {"max_nodes": 2, "max_duration": "10m", "max_ahead": "1d", "max_share": 0.25}}])
def test_those_who_look_after_it_may_only_change_its_users_and_give_it_back(make_site, as_nobody, as_games, limits):
    site = make_site(**limits).start()
    alpha, as_other = site.alpha, {**as_nobody, "user": "daemon"}
    assert code_of(alpha, "create", "--nodes", 1, *DAY, "--for", "games", **as_nobody) == "not_allowed"
    booked = alpha("create", "--nodes", "alpha:6,beta:6", *DAY, "--for", "nobody", "--managers", "@games", "--name", "class")
    assert (booked["creator"], booked["users"], booked["granted_by"], booked["managers"]) == ("nobody", ["nobody"], "root", ["@games"])
    assert (entry := alpha("history", "class")[0])["user"] == "root" and "for nobody" in entry["detail"]

    more = [["--extend", "1m"], ["--nodes", 13], ["--nodes", "alpha:7,beta:5"], ["--nodes", "gamma:6"], ["--start", f"@{START - 60}"], ["--accounts", "other"],
            ["--hosts", "alpha008"] if not limits else ["--hosts", "alpha[005-008]"], ["--tolerate", "*"], ["--earliest"], ["--queue", "x"]]
    for user in as_nobody, as_games:
        assert {code_of(site.beta, "alter", "class", *flags, **user) for flags in more} == {"not_allowed"}
    assert {code_of(alpha, "alter", "class", *flags, **as_games) for flags in (["--managers", "games,daemon"], ["--name", "mine"])} == {"not_allowed"}
    assert code_of(alpha, "alter", "class", "--add-users", "daemon", **as_other) == code_of(alpha, "delete", "class", **as_other) == "not_allowed"

    assert site.gamma("alter", "class", "--add-users", "daemon,bin", **as_games)["users"] == ["bin", "daemon", "nobody"]
    assert site.gamma("alter", "class", "--remove-users", "bin", **as_nobody)["users"] == ["daemon", "nobody"]
    assert site.gamma("alter", "class", "--nodes", "alpha:6,beta:5", **as_games)["node_count"] == 11
    assert shards(alpha("alter", "class", "--release", "alpha[001-002]", **as_nobody))["alpha"] == "alpha[003-006]"
    shorter = alpha("alter", "class", "--start", f"@{START + 60}", "--duration", "30m", **as_games)
    assert (epoch(shorter["start"]), epoch(shorter["end"]), shorter["granted_by"]) == (START + 60, START + 1860, "root")
    assert "managers" not in alpha("alter", "class", "--managers", "", **as_nobody) and code_of(alpha, "delete", "class", **as_games) == "not_allowed"
    assert alpha("delete", "class", **as_nobody)["state"] == "deleted"


def test_a_granted_reservation_is_repaired_beyond_the_limits(make_site, as_nobody):
    alpha = make_site(["alpha"], self_service={"max_nodes": 1, "max_active": 1, "max_share": 0.25}).start().alpha
    granted = alpha("create", "--nodes", 4, *DAY, "--for", "nobody")["id"]
    alpha("create", "--nodes", 1, *DAY, **as_nobody)
    alpha("maint", "--hosts", "alpha[001-003]", *DAY)
    until(lambda: shards(alpha("show", granted)) == {"alpha": "alpha[004,006-008]"}, "the repair")


def test_a_name_means_what_its_user_is_about(make_site, as_nobody, as_games):
    alpha = make_site(self_service={}).start().alpha
    others = alpha("create", "--nodes", 1, *DAY, "--name", "class", **as_games)["id"]
    first = alpha(*ASK, "--nodes", 1, "--name", "class", **as_nobody)["id"]
    assert alpha("show", "class", **as_nobody)["id"] == alpha("approve", "class", "--dry-run")["id"] == first
    alpha("delete", "class", **as_nobody)
    second = alpha(*ASK, "--nodes", 8, "--name", "class", "--reason", "a course", **as_nobody)["id"]
    assert alpha.fails(2, "approve", "class")["code"] == "ambiguous_name"
    booked = alpha("approve", second, "--reason", "just this once")
    assert (booked["reason"], booked["request"]["note"], alpha("show", "class", **as_games)["id"]) == ("a course", "just this once", others)

    alpha("create", "--nodes", 1, *DAY, "--name", "lab")
    managed = alpha("create", "--nodes", 1, *DAY, "--name", "lab", "--managers", "games", **as_nobody)["id"]
    assert alpha("alter", "lab", "--add-users", "bin", **as_games)["id"] == managed != alpha("show", "lab", **as_games)["id"]


def test_no_budget_stands_in_the_way_of_looking_after_a_grant(make_site, as_nobody):
    alpha = make_site(self_service={"budget": {"node_hours": 4, "per": "30d"}}).start().alpha
    asked = alpha("create", "--request", "--nodes", "alpha:6", "--start", f"@{START}", "--duration", "10h", **as_nobody)["id"]
    alpha("approve", asked)
    for flags in ["--name", "big"], ["--add-users", "games"], ["--nodes", "alpha:5"], ["--duration", "5h"]:
        assert alpha("alter", asked, *flags, **as_nobody)["granted_by"] == "root"
    assert code_of(alpha, "alter", asked, "--extend", "1m", **as_nobody) == "not_allowed"


def test_slips_in_a_request_are_pointed_out(site, as_nobody):
    for flags, warning in ((["--hosts", "zz1"], "no host zz1"), (["--nodes", 200], "only 24 nodes"), (["--nodes", 1, "--queue", "qq"], "no queue 'qq'"),
                           (["--nodes", 1, "--users", "nosuch"], "no user 'nosuch'"), (["--nodes", 1, "--managers", "@nosuch"], "no group '@nosuch'")):
        assert warning in site.alpha.run(*ASK, *flags, **as_nobody).stderr
    assert site.alpha.run(*ASK, "--hosts", "beta001", "--users", "games", **as_nobody).stderr == ""


def test_requests_that_come_to_nothing_are_limited_however_they_end(make_site, as_nobody):
    alpha = make_site(["alpha"], requests={"mail": []}, sendmail=["/bin/true"]).start().alpha
    for _ in range(99):
        alpha("reject", alpha(*ASK, "--nodes", 1, **as_nobody)["id"], "--reason", "no")
    last = ask_too_late_for_an_answer(alpha, as_nobody)
    until(lambda: alpha("history", last)[-1]["action"] == "lapse", "it to lapse")
    assert code_of(alpha, *ASK, "--nodes", 1, **as_nobody) == "too_many"


def test_a_request_cannot_hide_a_longer_occurrence(site, as_nobody):
    for length, code in (3600, None), (80000, "bad_input"):
        forged = f"create {{ is_request: true spec {{ {DAILY} {ONE_NODE} }} {slot(START)} {slot(START + 86400, length=length)} }}"
        assert (wire.refusal(site.alpha, forged, "nobody")[0] or None) == code
