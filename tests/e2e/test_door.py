"""The daemon trusts no client: what ordinary users cannot gain, with the command or straight on the socket."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import wire
from rig import epoch, script, shards, until

START = epoch("2031-03-03T08:00:00Z")
DAY = ["--start", f"@{START}", "--duration", "1h"]
SERIES = [*DAY, "--repeat", "daily;COUNT=3"]
ONE_NODE = "need { min_nodes: 1 max_nodes: 1 }"
DAILY = f'kind: STANDING series {{ rule: "FREQ=DAILY;COUNT=2" zone: "UTC" first_start: {START} duration: 3600 }}'
OTHERS_ACCOUNTS = [["--accounts", "physics"], ["--accounts", "climate,physics"], ["--accounts", "physics", "--users", "bob"]]
REFUSED = ("not_allowed", "bad_input")


@pytest.fixture
def open_site(make_site):
    """Makes a running site with self-service. Each keyword has more settings for that peer."""
    def make(**settings):
        site = make_site(self_service={})
        for name, more in settings.items():
            site.peers[name].configure(**more)
        return site.start()
    return make


def slot(start, more="", length=3600):
    return f"slots {{ start: {start} end: {start + length} {more} }}"


def whole_alter(peer, reservation, spec=None, more_slots="", action="alter", user=None):
    """A request like those of the released command. It changes nothing but for what is given."""
    record = wire.record(peer, reservation, user)
    slots = "".join(f"slots {{ {' '.join(re.findall(r'^(?:number|start|end): .*', body, re.M))} }}" for body in wire.blocks(record, "slots"))
    spec = spec or wire.blocks(record, "spec")[0]
    return f'id: "{reservation}" alter {{ revision: {wire.value(record, "revision") or 0} spec {{ {spec} }} {slots} {more_slots} action: "{action}" }}'


def code_of(peer, *command, **user):
    """The code of a command's refusal; None if it was done."""
    result = peer.run("--json", *command, **user)
    return json.loads(result.stdout)["error"]["code"] if result.returncode else None


def admit_hook(folder, condition):
    """It admits a request if that Python expression is true of its `reservation`."""
    check = f"import json, sys; reservation = json.load(sys.stdin)['reservation']; sys.exit(0 if {condition} else 1)"
    return {"hooks": [{"events": ["admit"], "command": [script(folder, "admit", f'/usr/bin/python3 -c "{check}" || {{ echo "not here"; exit 1; }}')]}]}


def configure(peer, **settings):
    peer.configure(**settings)
    peer.reload()


def run_job(site, user, host, *arguments):
    job = site.slurm.sbatch("alpha", "-w", host, "-t", 30, *arguments, "--wrap", "exec sleep 1700", user=user)
    site.slurm.await_job("alpha", job, "RUNNING")
    until(lambda: not code_of(site.alpha, "create", "--job", f"{job}@alpha", "--dry-run") or arguments, "resv to see the job")
    return job


def test_nobody_gets_hold_of_anothers_job_or_slurm_reservation(production):
    site, slurm = production, production.slurm
    for peer in site:
        configure(peer, self_service={})
    slurm.run("alpha", "scontrol", "create", "reservation", "ReservationName=bobs", "Users=bob", "Nodes=a02", "StartTime=now", "Duration=60")
    inside, plain, own = run_job(site, "bob", "a02", "--reservation=bobs"), run_job(site, "bob", "a01"), run_job(site, "ana", "a03")
    before = slurm.reservations("alpha")["bobs"]

    def spec(share):
        return f'kind: JOB access {{ users: "ana" }} need {{ shares {{ partition: "alpha" {share} }} }}'
    forged = [f'job: "{plain}"', f'job: "{plain}" hosts: "a01"', f'job: "{plain}" hosts: "a05"', f'job: "{own},{plain}" hosts: "a03"',
              f'job: "{inside}" hosts: "a02" native: "bobs"', f'job: "{own}" hosts: "a02" native: "bobs"', f'job: "{own}" native: "bobs"',
              'hosts: "a02" native: "bobs"']
    codes = {}
    for peer in site.alpha, site.beta:
        assert code_of(peer, "create", "--job", f"{plain}@alpha", "--duration", "1h", user="ana") == "not_allowed"
        for share in forged:
            codes["create", peer.name, share] = wire.refusal(peer, f"create {{ spec {{ {spec(share)} }} {slot(int(time.time()))} }}", "ana")[0]
            for taken in peer("list"):
                peer("delete", taken["id"], "--jobs", "cancel", user="ana")
    booked = site.alpha("create", "--job", f"{own}@alpha", "--duration", "1h", user="ana")["id"]
    for share in forged:
        codes["alter", share] = wire.refusal(site.beta, whole_alter(site.beta, booked, spec(share), user="ana"), "ana")[0]
    site.alpha("delete", booked, "--jobs", "cancel", user="ana")

    until(lambda: own not in slurm.jobs("alpha"), "her own job to be cancelled")
    assert {job: (row["JobState"], row["Reservation"]) for job, row in slurm.jobs("alpha").items()} == {
        inside: ("RUNNING", "bobs"), plain: ("RUNNING", "(null)")}
    assert slurm.reservations("alpha") == {"bobs": before}
    assert not {request: code for request, code in codes.items() if code not in REFUSED}


def test_a_jobs_reservation_is_no_way_to_tainted_nodes(production):
    site, alpha = production, production.alpha
    configure(alpha, self_service={}, scheduler={**alpha.settings()["scheduler"], "nodes": [{"names": "a[02-08],g[01-04]", "taints": ["kept:NoSchedule"]}]})
    job = run_job(site, "ana", "a01")
    assert code_of(alpha, "create", "--hosts", "a02", "--duration", "1h", user="ana") == "does_not_fit"
    booked = alpha("create", "--job", f"{job}@alpha", "--duration", "1h", user="ana")

    for hosts in "a02", "a[01-02]":
        assert code_of(alpha, "alter", booked["id"], "--hosts", hosts, user="ana") in REFUSED
    assert code_of(alpha, "alter", booked["id"], "--nodes", "alpha:2", user="ana") in (*REFUSED, "does_not_fit")
    padded = f'kind: JOB access {{ users: "ana" }} need {{ shares {{ partition: "alpha" job: "{job}" hosts: "a[01-02]" }} }}'
    assert wire.refusal(alpha, whole_alter(alpha, booked["id"], padded, user="ana"), "ana")[0] in REFUSED
    alpha("alter", booked["id"], "--extend", "1h", user="ana")
    native, = site.slurm.reservations("alpha").values()
    assert (native["Nodes"], int(native["EndTime"])) == ("a01", epoch(booked["end"]) + 3600)


def test_a_user_is_charged_to_their_default_account_and_can_name_no_other(production):
    site, alpha, slurm = production, production.alpha, production.slurm
    for peer in site:
        configure(peer, self_service={}, quotas=[{"account": "climate", "nodes": 2}, {"account": "physics", "nodes": 2}])
    window = ["--start", "+1d", "--duration", "1h"]
    for peer in alpha, site.beta:
        for access in OTHERS_ACCOUNTS:
            assert code_of(peer, "create", "--nodes", "alpha:1", *access, *window, user="ana") == "not_allowed", access
        assert "quota of account climate" in peer.fails(1, "create", "--nodes", "alpha:3", *window, user="ana")["message"]
    assert not slurm.everything()

    booked = alpha("create", "--nodes", "alpha:2", *window, user="ana")["id"]
    for more in [], ["--accounts", "climate"], ["--users", "bob"]:
        assert "quota of account climate" in alpha.fails(1, "create", "--nodes", "alpha:1", *window, *more, user="ana")["message"]
    assert "quota of account climate" in alpha.fails(1, "alter", booked, "--nodes", "alpha:3", user="ana")["message"]
    # Being charged to an account does not let its other members in.
    assert [(row["NodeCnt"], row["Users"], row["Accounts"]) for row in slurm.reservations("alpha").values()] == [("2", "ana", "(null)")]

    alpha("create", "--nodes", "alpha:2", "--accounts", "physics", *window, user="bob")
    alpha("create", "--nodes", "alpha:1", "--accounts", "course", *window)
    assert {row["account"]: row["booked_node_hours"] for row in alpha("usage", "--by", "total")} == {"climate": 2, "physics": 2, "course": 1}


def test_no_change_moves_a_reservation_to_anothers_account(production):
    for peer in production:
        configure(peer, self_service={})
    codes = {}
    for peer in production.alpha, production.beta:
        booked = peer("create", "--nodes", "alpha:1", "--start", "+1d", "--duration", "1h", user="ana")["id"]
        for access in *OTHERS_ACCOUNTS, ["--accounts", "physics", "--users", ""]:
            codes[peer.name, *access] = code_of(peer, "alter", booked, *access, user="ana")
    assert codes == dict.fromkeys(codes, "not_allowed"), codes
    assert [(row["Users"], row["Accounts"]) for row in production.slurm.reservations("alpha").values()] == [("ana", "(null)")] * 2
    assert [row["account"] for row in production.alpha("usage", "--by", "total")] == ["climate"]


def test_the_admit_hook_sees_the_result_of_every_change(open_site, folder, as_nobody):
    hook = admit_hook(folder, "max(window['node_count'] for window in [reservation, *reservation.get('occurrences', [])]) <= 4")
    site = open_site(alpha=hook, beta=hook, gamma=hook)
    series = site.alpha("create", "--nodes", 2, *SERIES, **as_nobody)
    for peer in site.alpha, site.beta:
        for change in (["--occurrence", "2031-03-03", "--nodes", 16], ["--occurrence", "2031-03-04", "--nodes", 16], ["--nodes", "2-16"],
                       ["--occurrence", "2031-03-05", "--hosts", "alpha[001-005]"], ["--nodes", "alpha:3,beta:3"]):
            assert code_of(peer, "alter", series["id"], *change, **as_nobody) == "not_admitted", change
    hidden = slot(START) + slot(START + 86400, "has_own_need: true own_need { min_nodes: 16 max_nodes: 16 }")
    assert wire.refusal(site.alpha, f"create {{ spec {{ {DAILY} {ONE_NODE} }} {hidden} }}", "nobody")[0] in ("not_admitted", "bad_input")
    assert site.alpha("list") == [series]
    changed = site.beta("alter", series["id"], "--occurrence", "2031-03-04", "--nodes", 4, **as_nobody)
    assert [occurrence["node_count"] for occurrence in changed["occurrences"]] == [2, 4, 2]


def test_a_hook_that_reads_only_node_count_is_not_passed_by_one_occurrence(open_site, folder, as_nobody):
    alpha = open_site(alpha=admit_hook(folder, "reservation['node_count'] <= 4")).alpha
    series = alpha("create", "--nodes", 2, *SERIES, **as_nobody)
    for day in "2031-03-03", "2031-03-04":
        assert code_of(alpha, "alter", series["id"], "--occurrence", day, "--nodes", 16, **as_nobody) == "not_admitted", day


def test_a_hook_can_open_its_streams_by_name(open_site, folder):
    hook = script(folder, "admit", "grep -q urgent /dev/stdin && echo fine >/dev/stdout || { echo 'not urgent' >/dev/stderr; exit 1; }")
    alpha = open_site(alpha={"hooks": [{"events": ["admit"], "command": [hook]}]}).alpha
    assert alpha.fails(1, "create", "--nodes", 1, *DAY)["message"].endswith("refuses it: not urgent")
    assert alpha("create", "--nodes", 1, "--reason", "urgent", *DAY)["state"] == "confirmed"


def test_a_retry_key_stands_for_one_change(open_site, as_nobody):
    site = open_site()
    booked = site.alpha("create", "--nodes", "alpha:1,beta:1", *DAY, **as_nobody)["id"]
    extended = site.alpha("alter", booked, "--extend", "1h", "--key", "k", **as_nobody)
    for peer in site:
        for other in ["--nodes", 12], ["--extend", "2h"], ["--extend", "1h", "--reason", "more"]:
            assert peer.fails(2, "alter", booked, *other, "--key", "k", **as_nobody)["code"] == "key_reused"
        assert peer("alter", booked, "--extend", "1h", "--key", "k", **as_nobody) == extended
    assert epoch(extended["end"]) == START + 7200
    # Keys belong to a user, so this one's does not swallow an operator's change.
    assert site.beta("alter", booked, "--nodes", 12, "--key", "k")["node_count"] == 12


def test_a_partitions_limits_guard_its_nodes_wherever_the_request_comes_in(open_site, as_nobody):
    site = open_site(beta={"self_service": {"max_nodes": 2, "max_duration": "2h"}})
    own = site.alpha("create", "--nodes", "alpha:4,beta:2", *DAY, **as_nobody)
    series = site.alpha("create", "--nodes", "alpha:3", *SERIES, **as_nobody)
    for peer in site.alpha, site.gamma:
        for command in (["create", "--nodes", "beta:3", *DAY], ["create", "--hosts", "beta[006-008]", *DAY], ["create", "--nodes", "beta:3", *DAY, "--dry-run"],
                        ["create", "--nodes", "gamma:1,beta:1", "--start", "+1d", "--duration", "3h"],
                        ["alter", own["id"], "--nodes", "alpha:4,beta:3"], ["alter", own["id"], "--extend", "2h"],
                        ["alter", series["id"], "--occurrence", "2031-03-04", "--nodes", "beta:3"]):
            assert code_of(peer, *command, **as_nobody) == "not_allowed", command
        assert code_of(peer, "move", series["id"], "--to", "beta", **as_nobody) in ("not_allowed", "does_not_fit")
    assert site.alpha("list") == [own, series]

    later = ["--start", "+2d", "--dry-run"]
    assert shards(site.alpha("create", "--nodes", "1-24", *later, "--duration", "1h", **as_nobody)) == {
        "alpha": "alpha[001-008]", "beta": "beta[001-002]", "gamma": "gamma[001-008]"}
    assert set(shards(site.alpha("create", "--nodes", "1-24", *later, "--duration", "3h", **as_nobody))) == {"alpha", "gamma"}
    assert site.alpha("create", "--nodes", 24, *later, "--duration", "3h")["node_count"] == 24


def test_a_series_does_not_pass_a_partitions_max_active_one_occurrence_at_a_time(open_site, as_nobody):
    alpha = open_site(beta={"self_service": {"max_active": 2}}).alpha
    series = alpha("create", "--nodes", "alpha:1", *SERIES, **as_nobody)["id"]
    for day in "2031-03-03", "2031-03-04":
        alpha("alter", series, "--occurrence", day, "--nodes", "beta:1", **as_nobody)
    assert code_of(alpha, "alter", series, "--occurrence", "2031-03-05", "--nodes", "beta:1", **as_nobody) == "not_allowed"
    assert code_of(alpha, "move", series, "--to", "beta", **as_nobody) in ("not_allowed", "does_not_fit")
    assert alpha("alter", series, "--occurrence", "2031-03-04", "--nodes", "beta:2", **as_nobody)["occurrences"][1]["node_count"] == 2


def test_a_reservation_that_moved_and_was_deleted_no_longer_counts(open_site, as_nobody):
    site = open_site(alpha={"self_service": {"max_active": 1}})
    for _ in range(3):
        booked = site.alpha("create", "--nodes", "alpha:1,beta:1", *DAY, **as_nobody)["id"]
        site.alpha("alter", booked, "--nodes", "gamma:2", **as_nobody)
        until(lambda: site.alpha("show", booked)["jury"] == ["gamma"], "the jury to follow")
        assert code_of(site.alpha, "create", "--nodes", 1, *DAY, **as_nobody) == "not_allowed"
        site.alpha("delete", booked, **as_nobody)
    assert "fewer occurrences" in site.alpha.fails(1, "create", "--nodes", 1, *SERIES, **as_nobody)["message"]


def test_the_earliest_start_is_not_sought_in_a_partition_whose_hook_refuses(open_site, folder, as_nobody):
    alpha = open_site(gamma=admit_hook(folder, "False")).alpha
    alpha("create", "--nodes", "alpha:8", *DAY)
    booked = alpha("create", "--nodes", 12, *DAY, "--earliest", **as_nobody)
    assert epoch(booked["start"]) == START + 3600 and set(shards(booked)) == {"alpha", "beta"}


def test_a_partition_limits_how_far_ahead_its_nodes_are_booked(open_site, as_nobody):
    alpha = open_site(beta={"self_service": {"max_ahead": "30d"}}).alpha
    booked = alpha("create", "--nodes", "beta:1", "--start", "+29d", "--duration", "1h", **as_nobody)
    assert code_of(alpha, "create", "--nodes", "beta:1", "--start", "+31d", "--duration", "1h", **as_nobody) == "not_allowed"
    assert code_of(alpha, "alter", booked["id"], "--start", "+31d", **as_nobody) == "not_allowed"
    alpha("create", "--nodes", "beta:8", "--start", "+29d12h", "--duration", "5d")
    assert code_of(alpha, "create", "--nodes", "beta:1", "--start", "+29d13h", "--duration", "1h", "--earliest", **as_nobody) in ("not_allowed", "does_not_fit")


def test_a_repair_keeps_to_the_limits_of_the_partition_that_it_moves_to(open_site, as_nobody):
    site = open_site(beta={"self_service": {"max_nodes": 2}})
    booked = site.alpha("create", "--nodes", 4, *DAY, **as_nobody)["id"]
    works = [site.alpha("maint", "--partitions", partition, *DAY)["id"] for partition in ("gamma", "alpha")]
    site.alpha.shows(booked, state="degraded")
    site.alpha("delete", works[0])
    repaired = until(lambda: (shown := site.alpha("show", booked))["state"] == "confirmed" and shown, "the repair")
    assert shards(repaired).get("beta") in (None, "beta[001-002]") and repaired["node_count"] == 4


def test_a_partition_that_sets_nothing_leaves_it_to_the_peer_that_was_asked(make_site, as_nobody):
    site = make_site()
    site.alpha.configure(self_service={"max_nodes": 5})
    site.start()
    assert shards(site.alpha("create", "--nodes", "beta:5", *DAY, **as_nobody)) == {"beta": "beta[001-005]"}
    assert code_of(site.alpha, "create", "--nodes", "gamma:6", *DAY, **as_nobody) == "not_allowed"
    assert code_of(site.beta, "create", "--nodes", "alpha:1", *DAY, **as_nobody) == "not_allowed"


def test_a_partitions_admit_hook_guards_its_nodes_wherever_the_request_comes_in(open_site, folder, as_nobody):
    site = open_site(beta=admit_hook(folder, "reservation['name'] == 'fine'"))
    local = site.alpha("create", "--nodes", "alpha:2", *DAY, **as_nobody)
    for peer in site:
        for command in (["create", "--nodes", "beta:1", *DAY], ["create", "--hosts", "alpha008,beta008", *DAY],
                        ["alter", local["id"], "--nodes", "alpha:2,beta:1"], ["move", local["id"], "--to", "beta"]):
            refusal = peer.fails(1, *command, **as_nobody)
            assert refusal["code"] == "not_admitted" and "not here" in refusal["message"], command
    assert code_of(site.alpha, "create", "--nodes", 20, *DAY, **as_nobody) in ("not_admitted", "does_not_fit")
    assert site.alpha("list") == [local]
    until(lambda: site.claims() == {"alpha": 1, "beta": 0, "gamma": 0}, "the refused requests to hold nothing")

    fine = site.alpha("create", "--nodes", "alpha:1,beta:1", "--name", "fine", *DAY, **as_nobody)
    assert code_of(site.alpha, "alter", fine["id"], "--name", "other", "--extend", "1h", **as_nobody) == "not_admitted"


@pytest.mark.parametrize("holder_is_first", [True, False])
@pytest.mark.parametrize("holder", ["operator", "user"])
def test_a_stranger_with_the_same_name_breaks_nothing(open_site, as_nobody, as_games, holder, holder_is_first):
    site, as_holder, ids = open_site(), as_games if holder == "user" else {}, {}
    turns = [("held", site.alpha, "alpha:2,beta:2", as_holder), ("strange", site.gamma, "gamma:1", as_nobody)]
    for whose, peer, nodes, user in turns if holder_is_first else reversed(turns):
        ids[whose] = peer("create", "--name", "course", "--nodes", nodes, *DAY, **user)["id"]
    for peer in site:
        assert peer("show", "course", **as_holder)["id"] == peer("alter", "course", "--extend", "1h", **as_holder)["id"] == ids["held"]
        assert peer("hosts", "course", **as_holder) == ["alpha001", "alpha002", "beta001", "beta002"]
        assert peer("history", "course", **as_holder) == peer("history", ids["held"])
        assert peer("show", "course", **as_nobody)["id"] == ids["strange"]

    assert site.beta("delete", "course", **as_nobody)["id"] == ids["strange"]
    for command in ["delete", "course"], ["alter", "course", "--nodes", 1], ["delete", ids["held"]]:
        assert code_of(site.beta, *command, **as_nobody) == "not_allowed"
    assert [(found["id"], found["node_count"], epoch(found["end"])) for found in site.beta("list")] == [(ids["held"], 4, START + 4 * 3600)]
    assert site.beta("delete", "course", **as_holder)["id"] == ids["held"]


def next_second():
    now = int(time.time())
    until(lambda: int(time.time()) > now, "the next second")


def test_to_everyone_else_a_name_means_the_operators_or_else_the_first_to_take_it(open_site, as_nobody, as_games):
    site, as_student = open_site(), {**as_nobody, "user": "daemon"}
    first = site.beta("create", "--name", "course", "--nodes", 1, *DAY, **as_games)["id"]
    next_second()
    site.gamma("create", "--name", "course", "--nodes", 1, *DAY, **as_nobody)
    assert site.alpha("show", "course", **as_student)["id"] == first

    official = site.alpha("create", "--name", "course", "--nodes", 1, *DAY)["id"]
    assert site.gamma("show", "course", **as_student)["id"] == official
    site.beta("create", "--name", "course", "--nodes", 1, *DAY, **as_games)
    assert code_of(site.alpha, "delete", "course", **as_games) == "ambiguous_name"


def test_renaming_an_older_reservation_does_not_take_a_name_from_its_holder(open_site, as_nobody, as_games):
    site = open_site()
    older = site.gamma("create", "--nodes", 1, *DAY, **as_nobody)["id"]
    next_second()
    held = site.beta("create", "--name", "course", "--users", "daemon", "--nodes", 1, *DAY, **as_games)["id"]
    next_second()
    site.gamma("alter", older, "--name", "course", "--users", "daemon", **as_nobody)
    assert site.alpha("show", "course", **{**as_nobody, "user": "daemon"})["id"] == held


def test_a_forged_create_is_refused(open_site, as_nobody):
    site = open_site()
    hosts = 'need { shares { partition: "alpha" hosts: "alpha001" } }'
    forged = {
        "windows off the rule": (f"{DAILY} {ONE_NODE}", slot(START) + slot(START + 7200)),
        "more windows than the rule has": (f"{DAILY} {ONE_NODE}", "".join(slot(START + day * 86400) for day in range(3))),
        "a rule that is none": (f"{DAILY.replace('DAILY', 'NEVER')} {ONE_NODE}", slot(START)),
        "several windows and no rule": (ONE_NODE, slot(START) + slot(START + 7200)),
        "a series with no rule": (f"kind: STANDING {ONE_NODE}", slot(START)),
        "a job's kind with no job": (f"kind: JOB {hosts}", slot(START)),
        "a window that has passed": (ONE_NODE, slot(1000000000)),
    }
    codes = {what: wire.refusal(site.beta, f"create {{ spec {{ {spec} }} {slots} }}", "nobody")[0] for what, (spec, slots) in forged.items()}
    assert codes == dict.fromkeys(forged, "bad_input") and site.alpha("list") == []
    assert wire.refusal(site.beta, f"create {{ spec {{ {DAILY} {ONE_NODE} }} {slot(START)} {slot(START + 86400)} }}", "nobody") == ("", "")


def test_limits_and_hooks_judge_each_window_and_not_what_the_rule_says_of_it(open_site, folder, as_nobody):
    site = open_site(alpha={"self_service": {"max_duration": "2h"}},
                     beta=admit_hook(folder, "all(window['end'][11:13] < '10' for window in [reservation, *reservation.get('occurrences', [])])"))
    for length, codes in (3600, ["", ""]), (3 * 3600, ["not_allowed", "not_admitted"]):
        for partition, code in zip(["alpha", "beta"], codes):
            spec = f'{DAILY} need {{ shares {{ partition: "{partition}" count: 1 }} }}'
            for peer in site.peers[partition], site.gamma:
                assert wire.refusal(peer, f"create {{ spec {{ {spec} }} {slot(START)} {slot(START + 86400, length=length)} }}", "nobody")[0] == code


def test_a_forged_alter_is_refused(open_site, as_nobody):
    site = open_site()
    single, series = (site.alpha("create", "--nodes", 1, *flags, **as_nobody)["id"] for flags in (DAY, SERIES))
    before = site.alpha("list")
    access = 'access { users: "nobody" }'
    forged = {
        "a new window off the rule": whole_alter(site.alpha, series, more_slots=slot(START + 3 * 86400 + 7200)),
        "a new window past the rule's count": whole_alter(site.alpha, series, more_slots=slot(START + 3 * 86400)),
        "a window with a number that it never had": whole_alter(site.alpha, series, more_slots=slot(START + 3 * 86400, "number: 77")),
        "a number twice": whole_alter(site.alpha, series, more_slots=slot(START + 3 * 86400, "number: 1")),
        "a second window and no rule": whole_alter(site.alpha, single, more_slots=slot(START + 7200)),
        "another kind": whole_alter(site.alpha, single, f'kind: JOB {access} need {{ shares {{ partition: "alpha" hosts: "alpha008" }} }}'),
        "the action of resv itself": whole_alter(site.alpha, single, action="repair"),
        "an action of its own": whole_alter(site.alpha, single, action="approved by root"),
        "an action that is a line of the log": whole_alter(site.alpha, single, action="alter\\nforged"),
    }
    for peer in site.alpha, site.beta:
        assert {what: wire.refusal(peer, request, "nobody")[0] for what, request in forged.items()} == dict.fromkeys(forged, "bad_input")
    assert site.alpha("list") == before and site.alpha.actions(single) == site.alpha.actions(series) == ["create"]
    assert wire.refusal(site.beta, whole_alter(site.alpha, single, f"{access} need {{ min_nodes: 2 max_nodes: 2 }}"), "nobody") == ("", "")
    assert site.alpha("show", single)["node_count"] == 2


def test_what_only_the_daemon_may_say_of_a_window_is_not_taken_from_a_client(open_site, as_nobody):
    alpha = open_site().alpha
    said = 'begun: true ended: true released: true problem: "forged" shards { partition: "alpha" nodes: "alpha[001-008]" node_count: 8 native: "forged" }'
    code, _ = wire.refusal(alpha, f"create {{ spec {{ {ONE_NODE} }} {slot(START, said)} }}", "nobody")
    booked = [(found["state"], shards(found), "forged" in wire.record(alpha, found["id"])) for found in alpha("list", "--past")]
    assert (code, booked) in [("bad_input", []), ("", [("confirmed", {"alpha": "alpha001"}, False)])]


def test_a_user_cannot_store_a_field_that_a_later_release_might_believe(open_site, as_nobody):
    alpha = open_site().alpha
    own = alpha("create", "--nodes", 1, *DAY, **as_nobody)
    spec = f'reason: "planted" access {{ users: "nobody" }} {ONE_NODE}'
    for request in f"create {{ spec {{ {spec} }} {slot(START)} }}", whole_alter(alpha, own["id"], spec):
        # The reason is given the number of a field that Spec does not have.
        forged = re.sub(rb".\x07planted", b"\xa2\x06\x06plante", wire.protoc("--encode=Request", request.encode()), flags=re.S)
        assert "does not know" in wire.refusal(alpha, forged, "nobody")[1]
    assert alpha("list") == [own]


def test_a_small_change_that_stands_for_a_great_deal_is_refused_before_the_work(open_site, as_nobody):
    alpha = open_site().alpha
    series = alpha("create", "--nodes", 1, *SERIES, **as_nobody)
    vast = slot(START, 'has_own_need: true own_need { shares { hosts: "n[1-1000000]" } }') * 1000
    assert "together, the occurrences" in wire.refusal(alpha, whole_alter(alpha, series["id"], more_slots=vast), "nobody")[1]
    assert wire.refusal(alpha, whole_alter(alpha, series["id"], more_slots=slot(1 << 40, length=0)), "nobody")[0] == "bad_input"
    assert alpha("list") == [series]


@pytest.mark.heavy
def test_one_users_slow_changes_do_not_keep_another_waiting(open_site, as_nobody):
    alpha, finished = open_site().alpha, []
    own, other = (alpha("create", "--nodes", 1, *DAY, **user)["id"] for user in (as_nobody, {}))
    request = wire.protoc("--encode=Request", f'id: "{own}" patch {{ release {{ hosts: "n[1-500]x[1-1000]" }} }}'.encode())
    with ThreadPoolExecutor(20) as pool:
        for _ in range(20):
            pool.submit(wire.ask, alpha, request, "nobody").add_done_callback(finished.append)
        until(lambda: len(finished) >= 3, "the slow changes to queue up")
        alpha("alter", other, "--reason", "urgent")
        assert len(finished) < 17


def test_a_repeated_create_gets_its_reservation_though_a_new_one_would_be_refused(open_site, folder, as_nobody):
    alpha = open_site().alpha
    command = ["create", "--nodes", 2, *DAY, "--key"]
    booked = alpha(*command, "first", **as_nobody)
    for settings, code in (admit_hook(folder, "False"), "not_admitted"), ({"self_service": {"max_nodes": 1}}, "not_allowed"):
        configure(alpha, **settings)
        assert alpha(*command, "first", **as_nobody) == booked
        assert code_of(alpha, *command, "second", **as_nobody) == code
    assert alpha("list") == [booked]


def test_no_change_takes_a_record_past_its_size(make_site, as_nobody):
    long_names = ",".join(f"{first}{second}{'x' * 200}" for first in "abcdefghij" for second in "abcdefghij")
    alpha = make_site(["alpha"], self_service={}, scheduler={"type": "builtin", "nodes": [{"names": long_names}]}).start().alpha
    rule = ["--repeat", "daily;COUNT=500"]
    assert code_of(alpha, "create", "--nodes", 100, *DAY, *rule, **as_nobody) == "too_large"
    series = alpha("create", "--nodes", 1, *DAY, *rule, **as_nobody)
    assert code_of(alpha, "alter", series["id"], "--nodes", 100, **as_nobody) == "too_large"
    assert alpha("list") == [series]
    until(lambda: alpha("status")["peers"][0]["claims"] == 500, "the refused change to hold nothing")


def test_requests_for_operators_are_refused_on_the_socket(open_site, as_nobody, as_games):
    site = open_site()
    theirs = site.alpha("create", "--nodes", 1, *DAY, **as_games)
    requests = ["reload {}", 'power { nodes: "alpha001" up: true }', f"create {{ spec {{ kind: MAINTENANCE need {{ whole: true }} }} {slot(START)} }}",
                f'id: "{theirs["id"]}" delete {{}}', f'id: "{theirs["id"]}" patch {{}}', whole_alter(site.alpha, theirs["id"])]
    for peer in site.alpha, site.beta:
        for request in requests:
            assert wire.refusal(peer, f'caller {{ user: "games" is_operator: true peer: "gamma" }} {request}', "nobody")[0] == "not_allowed", request
    assert site.alpha("list") == [theirs]
