"""Maintenance, repair, alter, series and hooks, on the built-in scheduler."""

import json
import signal
import time

from rig import epoch, has_ended, iso, script, shards, until

DAY = ["--start", "2031-03-01T08:00Z", "--duration", "4h"]


def set_nodes(peer, *groups):
    peer.configure(scheduler={"type": "builtin", "nodes": list(groups)})
    peer.reload()


def starts(series):
    return [occurrence["start"] for occurrence in series["occurrences"]]


def recorder(folder, events, before=""):
    """A hook that appends its input to a file, and a function that reads that file."""
    log = folder / "events"
    log.touch()
    hook = {"events": events, "command": [script(folder, "record", f'event=$(cat)\n{before}\nprintf "%s\\n" "$event" >>{log}')]}
    return hook, lambda: [json.loads(line) for line in log.read_text().splitlines()]


def test_maintenance_is_never_refused_and_admits_nothing(site):
    movable = site.alpha("create", "--nodes", 3, *DAY)
    named = site.alpha("create", "--hosts", "alpha008", *DAY)
    forecast = site.beta("maint", "--partitions", "alpha", "--dry-run", *DAY)
    assert {hit["id"]: hit["outcome"] for hit in forecast["affected_reservations"]} == {
        movable["id"]: "moves to free nodes in beta", named["id"]: "is degraded: its hosts were asked for by name"}
    assert len(site.beta("list")) == 2

    works = site.beta("maint", "--partitions", "alpha", "--reason", "new switches", *DAY)
    assert (works["id"][0], works["kind"], works["reason"]) == ("M", "maintenance", "new switches")
    until(lambda: shards(site.beta("show", movable["id"])) == {"beta": "beta[001-003]"}, "it to move")
    assert f"alpha008 under maintenance {works['id']}" in site.beta.shows(named["id"], state="degraded")["degraded_reason"]
    assert works["id"] in site.gamma.fails(1, "create", "--nodes", "alpha:1", *DAY)["message"]
    site.gamma("delete", works["id"])
    assert shards(site.gamma.shows(named["id"], state="confirmed")) == {"alpha": "alpha008"}


def test_deleting_one_of_two_maintenances_frees_only_its_own_time(site):
    first = site.alpha("maint", "--all", *DAY)
    site.alpha("maint", "--all", "--start", "2031-03-01T10:00Z", "--duration", "4h")
    site.alpha("delete", first["id"])
    site.alpha("create", "--nodes", 24, "--start", "2031-03-01T08:00Z", "--duration", "2h")
    site.alpha.fails(1, "create", "--nodes", 1, "--start", "2031-03-01T10:00Z", "--duration", "1m")


def test_maintenance_of_all_takes_in_absent_partitions_and_new_nodes(site):
    site.gamma.kill()
    assert "--allow-absent" in site.alpha.fails(1, "maint", "--all", *DAY)["message"]
    works = site.alpha("maint", "--all", "--allow-absent", *DAY)
    assert [shard["partition"] for shard in works["shards"] if shard.get("absent")] == ["gamma"]
    site.start()
    site.beta.shows(works["id"], node_count=24)
    set_nodes(site.beta, {"names": "beta[001-009]"}, {"names": "broken", "state": "down"})
    assert shards(site.beta.shows(works["id"], node_count=26))["beta"] == "beta[001-009],broken"
    site.beta.fails(1, "create", "--nodes", 1, *DAY)


def test_rolling_maintenance(site):
    works = site.alpha("maint", "--partitions", "alpha,beta", "--rolling", 6, "--start", "2031-03-01T08:00Z", "--duration", "1h")
    assert [(batch["start"][11:16], shards(batch)) for batch in works["occurrences"]] == [
        ("08:00", {"alpha": "alpha[001-006]"}), ("09:00", {"beta": "beta[001-004]", "alpha": "alpha[007-008]"}), ("10:00", {"beta": "beta[005-008]"})]
    free = site.alpha("create", "--nodes", "1-99", "--start", "2031-03-01T09:00Z", "--duration", "1h", "--dry-run")
    assert free["node_count"] == 18
    assert site.alpha("alter", works["id"], "--extend", "30m")["end"] == "2031-03-01T11:30:00Z"


def test_maintenance_is_extended_handed_back_and_ended_early(site):
    works = site.alpha("maint", "--all", "--duration", "1h")
    assert epoch(site.beta("alter", works["id"], "--extend", "1h")["end"]) == epoch(works["end"]) + 3600
    assert site.beta("alter", works["id"], "--release", "alpha[001-002],gamma[001-008]")["node_count"] == 14
    assert site.beta("create", "--nodes", "1-99", "--duration", "1h")["node_count"] == 10
    assert "does not have alpha001" in site.beta.fails(1, "alter", works["id"], "--release", "alpha001")["message"]
    site.beta("alter", works["id"], "--end", "now")
    site.beta.shows(works["id"], state="finished")
    assert site.beta("create", "--nodes", 14, "--duration", "1h", "--earliest")["node_count"] == 14


def test_repair_keeps_healthy_nodes_and_tries_again_when_nodes_come_free(make_site):
    site = make_site(repair_ahead="36500d").start()
    booked = site.alpha("create", "--nodes", 4, *DAY)
    set_nodes(site.alpha, {"names": "alpha[001,003-008]"}, {"names": "alpha002", "state": "down"})
    until(lambda: shards(site.beta("show", booked["id"])) == {"alpha": "alpha[001,003-005]"}, "a replacement")
    rest = site.alpha("create", "--nodes", 19, *DAY)
    set_nodes(site.alpha, {"names": "alpha[003-008]"}, {"names": "alpha[001-002]", "state": "drained"})
    assert site.beta.shows(booked["id"], state="degraded")["degraded_reason"] == "alpha: alpha001 drained"
    site.alpha("alter", rest["id"], "--nodes", "alpha:3,beta:8,gamma:7")
    assert shards(site.beta.shows(booked["id"], state="confirmed")) == {"alpha": "alpha[003-005]", "gamma": "gamma008"}
    assert [a for a in site.beta.actions(booked["id"]) if a != "jury"] == ["create", "degrade", "repair", "degrade", "repair"]


def test_alter_keeps_id_and_nodes_and_a_refusal_changes_nothing(site):
    site.alpha("create", "--hosts", "alpha001", *DAY)
    booked = site.alpha("create", "--nodes", 2, *DAY)
    changed = site.gamma("alter", booked["id"], "--start", "2031-03-02T08:00Z", "--name", "new", "--users", "ana,@lab")
    assert changed == {**booked, "start": "2031-03-02T08:00:00Z", "end": "2031-03-02T12:00:00Z", "name": "new", "users": ["@lab", "ana"]}
    grown = site.gamma("alter", "new", "--nodes", 20)
    assert shards(grown)["alpha"] == "alpha[001-008]" and len(grown["jury"]) == 3
    site.gamma.fails(1, "alter", "new", "--nodes", 25, "--name", "never")
    assert site.gamma("alter", "new", "--nodes", 3, "--dry-run")["node_count"] == 3
    assert site.beta("show", booked["id"]) == grown
    assert shards(site.gamma("alter", "new", "--hosts", "beta[002-003]")) == {"beta": "beta[002-003]"}
    assert shards(site.alpha("move", "new", "--to", "gamma")) == {"gamma": "gamma[001-002]"}
    site.alpha.shows("new", owner="gamma", jury=["gamma"])
    assert site.claims() == {"alpha": 1, "beta": 0, "gamma": 1}


def test_alter_takes_earliest_and_a_retry_key(site):
    site.alpha("create", "--nodes", 20, *DAY)
    booked = site.alpha("create", "--nodes", 4, *DAY)
    assert site.beta("alter", booked["id"], "--nodes", 5, "--earliest", "--start", booked["start"])["start"] == "2031-03-01T12:00:00Z"
    for peer in site:
        assert peer("alter", booked["id"], "--extend", "1h", "--key", "once")["end"] == "2031-03-01T17:00:00Z"


def test_a_running_reservation_cannot_extend_into_the_next(site):
    running = site.alpha("create", "--nodes", 2, "--duration", "1h")
    following = site.alpha("create", "--hosts", "alpha002", "--start", iso(epoch(running["end"]) + 600), "--duration", "1h")
    assert following["id"] in site.beta.fails(1, "alter", running["id"], "--extend", "11m")["message"]
    assert "has started" in site.beta.fails(2, "alter", running["id"], "--start", "+1d")["message"]
    assert shards(site.beta("alter", running["id"], "--extend", "10m")) == shards(running)


def test_gap_leaves_time_between_reservations(make_site):
    alpha = make_site(["alpha"], gap="5m").start().alpha
    alpha("create", "--nodes", 8, *DAY)
    alpha.fails(1, "create", "--nodes", 1, "--start", "2031-03-01T12:04Z", "--duration", "1h")
    alpha.fails(1, "create", "--nodes", 1, "--start", "2031-03-01T07:00Z", "--duration", "56m")
    assert alpha("create", "--nodes", 1, "--earliest", *DAY)["start"] == "2031-03-01T12:05:00Z"


def test_a_weekly_series_holds_its_local_time(site):
    series = site.alpha("create", "--nodes", 1, "--start", "2031-03-24 08:00", "--duration", "1h", "--tz", "Europe/Berlin",
                        "--repeat", "FREQ=WEEKLY;UNTIL=20311027")
    assert (series["id"][0], series["kind"]) == ("S", "standing")
    assert starts(series)[:2] == ["2031-03-24T07:00:00Z", "2031-03-31T06:00:00Z"]
    assert starts(series)[-2:] == ["2031-10-20T06:00:00Z", "2031-10-27T07:00:00Z"]
    site.beta("delete", series["id"], "--occurrence", "2031-04-07")
    moved = site.beta("alter", series["id"], "--start", "09:30")
    assert starts(moved)[:3] == ["2031-03-24T08:30:00Z", "2031-03-31T07:30:00Z", "2031-04-14T07:30:00Z"]
    one = site.beta("alter", series["id"], "--occurrence", "2031-03-31 09:30", "--start", "2031-04-01 10:00", "--nodes", 10)
    assert [(o["start"], o["node_count"]) for o in one["occurrences"][:3]] == [
        ("2031-03-24T08:30:00Z", 1), ("2031-04-01T08:00:00Z", 10), ("2031-04-14T07:30:00Z", 1)]
    shorter = site.beta("alter", series["id"], "--repeat", "FREQ=DAILY;COUNT=2")
    assert starts(shorter) == ["2031-03-24T08:30:00Z", "2031-03-25T08:30:00Z"]


def test_series_clash_occurrence_by_occurrence(site):
    def series(start, rule, *nodes):
        return ["create", *nodes, "--start", f"{start}T08:00Z", "--duration", "1h", "--repeat", rule]
    site.alpha(*series("2031-05-05", "FREQ=WEEKLY;BYDAY=MO;COUNT=10", "--hosts", "alpha001"))
    message = site.beta.fails(1, *series("2031-05-27", "FREQ=DAILY;COUNT=7", "--hosts", "alpha001"))["message"]
    assert message.startswith("1 of 7 occurrences does not fit\n  2031-06-02 08:00 to 09:00 UTC")
    assert site.claims()["alpha"] == 10
    by_count = site.alpha(*series("2031-05-27", "FREQ=DAILY;COUNT=7", "--nodes", "1"))
    assert [shards(o)["alpha"] for o in by_count["occurrences"]] == ["alpha001"] * 6 + ["alpha002"]


def test_an_endless_series_moves_its_horizon_and_reports_what_it_misses(make_site):
    alpha = make_site(["alpha"], horizon="3d").start().alpha
    first = int(time.time()) + 3600
    series = alpha("create", "--nodes", 8, "--start", iso(first), "--duration", "1h", "--repeat", "daily")
    assert len(series["occurrences"]) == 3
    rival = alpha("create", "--nodes", 1, "--start", iso(first + 4 * 86400), "--duration", "1h")
    alpha.configure(horizon="6d")
    alpha.reload()
    degraded = alpha.shows(series["id"], state="degraded")
    assert len(degraded["occurrences"]) == 5 and [o["start"] for o in degraded["missed"]] == [rival["start"]]
    assert rival["id"] in degraded["degraded_reason"]
    alpha("delete", rival["id"])
    assert len(alpha.shows(series["id"], state="confirmed")["occurrences"]) == 6


def test_hooks_run_once_in_order_on_the_owner(make_site, folder):
    hook, events = recorder(folder, ["confirm", "alter", "begin", "remind-start", "remind-end", "end", "delete"])
    site = make_site(hooks=[hook]).start()
    booked = site.gamma("create", "--nodes", "alpha:2,beta:1", "--start", "+1d", "--duration", "4s", "--remind", "2s", "--name", "$(x) `y` \"z\"")
    site.gamma("alter", booked["id"], "--start", "+6s")
    until(lambda: len(events()) == 6, "all events")
    assert [(e["event"], e["event_id"], e["peer"]) for e in events()] == [
        (name, f"{booked['id']}:{number}", "alpha") for number, name in enumerate(["confirm", "alter", "remind-start", "begin", "remind-end", "end"], 1)]
    assert events()[0]["reservation"]["name"] == booked["name"]


def test_every_hook_runs_though_the_owner_is_killed(make_site, folder):
    # The first owner dies inside its confirm hook, after the hook has done its work.
    hook, events = recorder(folder, ["confirm", "begin", "end"])
    site = make_site(hooks=[hook])
    site.alpha.configure(hooks=[hook, {"events": ["confirm"], "command": [script(folder, "die", "kill -9 $PPID")]}])
    site.start()
    booked = site.gamma("create", "--nodes", "alpha:2,beta:1", "--start", "+2s", "--duration", "1s")
    until(lambda: len(events()) == 4, "all events")
    assert [(e["event"], e["event_id"][len(booked["id"]):]) for e in events()] == [("confirm", ":1"), ("confirm", ":1"), ("begin", ":2"), ("end", ":3")]
    assert site.alpha.process.wait() == -signal.SIGKILL
    site.alpha.process = None


def test_end_runs_before_the_next_begin_on_the_same_nodes(make_site, folder):
    hook, events = recorder(folder, ["begin", "end"], before="""case $event in '{"event":"end"'*) sleep 1;; esac""")
    site = make_site(hooks=[hook]).start()
    start = int(time.time()) + 5
    first = site.alpha("create", "--hosts", "alpha[001-002],beta001", "--start", iso(start), "--duration", "1s")
    second = site.alpha("create", "--hosts", "gamma[001-002],beta001", "--start", iso(start + 1), "--duration", "1h")
    assert first["owner"] != second["owner"]
    until(lambda: len(events()) == 3, "all events")
    assert [(e["event"], e["reservation"]["id"]) for e in events()] == [("begin", first["id"]), ("end", first["id"]), ("begin", second["id"])]


def test_a_hook_that_hangs_is_ended_with_its_children(make_site, folder):
    hook, events = recorder(folder, ["confirm"])
    hang = {"events": ["confirm"], "timeout": "1s", "command": [script(folder, "hang", f"sleep 600 & echo $! >{folder}/child; wait")]}
    alpha = make_site(["alpha"], hooks=[hang, hook]).start().alpha
    alpha("create", "--nodes", 1, *DAY)
    until(events, "the next hook")
    until(lambda: has_ended(int((folder / "child").read_text())), "its child to end")
    assert "timed out after 1 s" in alpha.log()


def test_an_admit_hook_refuses_with_its_message(make_site, folder):
    gate = script(folder, "gate", """grep -q '"node_count":[12],' || { echo 'two nodes at most'; exit 1; }""")
    alpha = make_site(["alpha"], hooks=[{"events": ["admit"], "command": [gate]}]).start().alpha
    booked = alpha("create", "--nodes", 2, *DAY)
    for refused in ["create", "--nodes", 3, *DAY], ["alter", booked["id"], "--nodes", 3]:
        assert alpha.fails(1, *refused)["message"].endswith("two nodes at most")
    assert alpha("list") == [booked]


def test_mail_keeps_users_text_out_of_the_headers(make_site, folder):
    sendmail = script(folder, "sendmail", f'{{ echo "$@"; cat; }} >{folder}/draft; mv {folder}/draft {folder}/mail')
    alpha = make_site(["alpha"], sendmail=[sendmail]).start().alpha
    alpha("create", "--nodes", 1, "--name", "Bcc: all@example.org", "--mail", "a@example.org,b@example.org", *DAY)
    until((folder / "mail").exists, "the mail")
    head, body = (folder / "mail").read_text().split("\n\n", 1)
    assert head.startswith("-oi -- a@example.org b@example.org\nTo: a@example.org,\n b@example.org\nSubject: [resv] R1.alpha is confirmed\n")
    assert "Bcc" not in head and "Name:    Bcc: all@example.org\n" in body
