"""Today's programs beside the released ones. The judges are values written here, and what the release does on its own."""

import json
import os
import re
import shlex
import shutil

import pytest

import releases
from api_rig import Client, serve
from rig import ROOT, run, until

RELEASED, NEW = ["released"] * 3, ["new"] * 3
MIXED = {"released-owner": ["released", "new", "new"], "new-owner": ["new", "released", "released"]}
LIMITS = {"max_nodes": 12, "max_duration": "8h", "max_active": 20}


@pytest.fixture(autouse=True)
def released_programs():
    if not releases.RELEASED_BIN.is_dir():
        give_up = pytest.fail if os.environ.get("RESV_TEST_RELEASE") == "required" else pytest.skip
        give_up("the released programs are not built; scripts/build-release needs a git clone with its history")


def windows(reservation):
    """Each as 'DAY START-END HOSTS', with the day of March 2091."""
    return [f"{slot['start'][8:10]} {slot['start'][11:16]}-{slot['end'][11:16]} {','.join(sorted(shard['nodes'] for shard in slot['shards']))}"
            for slot in reservation.get("occurrences", [reservation])]


# A step is the peer that is asked, the command, and its result: windows, some fields, or the code of a refusal.
# Alpha books, so it owns what spans partitions. Beta changes.
ONE_WINDOW = [
    ("alpha", "create --name run --nodes alpha:2,beta:2 --start 2091-03-01T08:00 --duration 2h --key a", ["01 08:00-10:00 alpha[001-002],beta[001-002]"]),
    ("alpha", "create --name run --nodes alpha:2,beta:2 --start 2091-03-01T08:00 --duration 2h --key a", {"id": "R1.alpha", "owner": "alpha"}),
    ("alpha", "create --nodes 1 --start 2091-03-01T08:00 --duration 2h --key a", "key_reused"),
    ("alpha", "create --nodes alpha:7 --start 2091-03-01T08:00 --duration 2h", "does_not_fit"),
    ("beta", "alter run --extend 1h --key b", ["01 08:00-11:00 alpha[001-002],beta[001-002]"]),
    ("beta", "alter run --extend 1h --key b", ["01 08:00-11:00 alpha[001-002],beta[001-002]"]),
    ("alpha", "alter run --extend 1h --key b", ["01 08:00-11:00 alpha[001-002],beta[001-002]"]),
    ("beta", "alter run --start 2091-03-02T09:00", ["02 09:00-12:00 alpha[001-002],beta[001-002]"]),
    ("beta", "alter run --end 2091-03-02T13:00", ["02 09:00-13:00 alpha[001-002],beta[001-002]"]),
    ("beta", "alter run --duration 1h --nodes alpha:3,gamma:1", ["02 09:00-10:00 alpha[001-003],gamma001"]),
    ("beta", "alter run --nodes alpha:8,gamma:1 --dry-run", ["02 09:00-10:00 alpha[001-008],gamma001"]),
    ("beta", "alter run --release alpha002", ["02 09:00-10:00 alpha[001,003],gamma001"]),
    ("beta", "alter run --hosts alpha008,beta[007-008]", ["02 09:00-10:00 alpha008,beta[007-008]"]),
    ("beta", "alter run --name größe --reason 'a test' --users games,nobody --mail a@example.org --remind 1h --release-idle 30m",
     {"name": "größe", "reason": "a test", "users": ["games", "nobody"], "mail": ["a@example.org"]}),
    ("beta", "alter größe --name run --cpus 2 --memory 1G --require '!slow' --prefer fast --tolerate old", {"require": "!slow", "node_count": 3}),
    ("beta", "alter run --nodes 4 --partitions alpha,beta --spread", {"node_count": 4}),
    ("beta", "move run --to gamma", ["02 09:00-10:00 gamma[001-004]"]),
    ("beta", "alter run --nodes 9", "does_not_fit"),
    ("alpha", "create --name far --nodes gamma:6 --earliest --start 2091-03-02T09:00 --duration 1h", ["02 10:00-11:00 gamma[001-006]"]),
    ("beta", "alter far --earliest --start 2091-03-02T08:30 --before 2091-03-03 --duration 2h", ["02 10:00-12:00 gamma[001-006]"]),
    ("beta", "delete far", {"state": "deleted"}),
    ("beta", "alter R9.alpha --extend 1h", "not_found"),
]
SERIES = [
    ("alpha", "create --name class --nodes alpha:1,beta:1 --start 2091-03-05T08:00 --duration 1h --repeat 'daily;COUNT=3' --tz UTC",
     ["05 08:00-09:00 alpha001,beta001", "06 08:00-09:00 alpha001,beta001", "07 08:00-09:00 alpha001,beta001"]),
    ("beta", "alter class --start 10:00 --duration 2h",
     ["05 10:00-12:00 alpha001,beta001", "06 10:00-12:00 alpha001,beta001", "07 10:00-12:00 alpha001,beta001"]),
    ("beta", "alter class --occurrence 2091-03-06 --nodes alpha:3",
     ["05 10:00-12:00 alpha001,beta001", "06 10:00-12:00 alpha[001-003]", "07 10:00-12:00 alpha001,beta001"]),
    ("beta", "alter class --occurrence 2091-03-07 --start 2091-03-07T15:07",
     ["05 10:00-12:00 alpha001,beta001", "06 10:00-12:00 alpha[001-003]", "07 15:07-17:07 alpha001,beta001"]),
    ("beta", "alter class --extend 30m", ["05 10:00-12:30 alpha001,beta001", "06 10:00-12:30 alpha[001-003]", "07 15:07-17:37 alpha001,beta001"]),
    ("beta", "alter class --release beta001", ["05 10:00-12:30 alpha001", "06 10:00-12:30 alpha[001-003]", "07 15:07-17:37 alpha001,beta001"]),
    ("beta", "delete class --occurrence 2091-03-05", ["06 10:00-12:30 alpha[001-003]", "07 15:07-17:37 alpha001,beta001"]),
    ("beta", "alter class --reason moved", {"reason": "moved"}),
    ("beta", "move class --to gamma", ["06 10:00-12:30 gamma[001-003]", "07 15:07-17:37 gamma[001-002]"]),
    ("beta", "alter class --start 2091-03-12T08:00 --repeat 'weekly;COUNT=2' --nodes 2", ["12 08:00-10:30 gamma[001-002]", "19 08:00-10:30 gamma[001-002]"]),
    ("beta", "alter class --tz Asia/Tokyo --start 18:00", ["12 09:00-11:30 gamma[001-002]", "19 09:00-11:30 gamma[001-002]"]),
]
OF_OPERATORS = [
    ("alpha", "maint --name works --all --start 2091-03-20T06:00 --duration 1h", ["20 06:00-07:00 alpha[001-008],beta[001-008],gamma[001-008]"]),
    ("beta", "alter works --extend 1h --release gamma[001-008],beta008", ["20 06:00-08:00 alpha[001-008],beta[001-007]"]),
    ("alpha", "maint --name roll --partitions beta --rolling 4 --start 2091-03-21T06:00 --duration 1h",
     ["21 06:00-07:00 beta[001-004]", "21 07:00-08:00 beta[005-008]"]),
    ("beta", "alter roll --extend 30m", ["21 06:00-07:30 beta[001-004]", "21 07:30-08:30 beta[005-008]"]),
    ("beta", "alter run --accounts climate", {"accounts": ["climate"]}),
    ("beta", "alter class --repeat 'weekly;COUNT=3'", {"repeat": "FREQ=WEEKLY;COUNT=3"}),
]
OF_USERS = [
    ("alpha", "create --nodes 13 --start 2091-03-25T08:00 --duration 1h", "not_allowed"),
    ("alpha", "maint --all --start 2091-03-20T06:00 --duration 1h", "not_allowed"),
    ("beta", "alter run --duration 9h", "not_allowed"),
]
DECLARED = {"name": "filed", "nodes": "alpha:1,beta:1", "start": "2091-03-28 08:00", "duration": "1h", "users": "nobody"}
FILES = [
    ([DECLARED], "create", ["28 08:00-09:00 alpha001,beta001"]),
    ([{**DECLARED, "nodes": "alpha:2,beta:1", "duration": "2h"}], "alter", ["28 08:00-10:00 alpha[001-002],beta001"]),
    ([], "delete", None),
]


def take_step(peer, line, expected):
    result = peer.run("--json", *shlex.split(line))
    printed = json.loads(result.stdout)
    if isinstance(expected, str):
        assert printed.get("error", {}).get("code") == expected, f"{line}: {result.stdout}"
        return {"status": result.returncode}
    assert result.returncode == 0, f"{line}: {result.stdout}"
    assert (windows(printed) if isinstance(expected, list) else {key: printed.get(key) for key in expected}) == expected, line
    return printed


def use_everything(site, user=None):
    """Checks each step, and returns {step: its JSON}."""
    for peer in site:
        peer.user = user
    steps = ONE_WINDOW + SERIES + (OF_USERS if user else OF_OPERATORS)
    # After a move, the jury and the owner change in their own time.
    printed = {f"{number}: {line}": {**take_step(site.peers[name], line, expected), "jury": None, "owner": None}
               for number, (name, line, expected) in enumerate(steps)}
    for peer, (entries, action, expected) in zip(site, FILES):
        (site.folder / "file.json").write_text(json.dumps({"name": "file", "tz": "UTC", "reservations": entries}))
        assert [(step["action"], step["name"]) for step in peer("apply", site.folder / "file.json")] == [(action, "filed")]
        assert [windows(found) for found in peer("list") if found["name"] == "filed"] == [expected] * bool(expected)
    until(lambda: all(len(found["jury"]) == (1 if len(found["shards"]) == 1 else 3) for found in site.alpha("list")), "the juries to settle")
    for peer in site:
        printed[f"{peer.name}: list"] = [{**found, "owner": found["owner"] in found["jury"]} for found in peer("list")]
        for line in "show run", "show class", "hosts run":
            printed[f"{peer.name}: {line}"] = peer(*line.split())
        printed[f"{peer.name}: history class"] = [(entry["user"], entry["peer"], entry["action"]) for entry in peer("history", "class") if entry["user"]]
    return printed


def known_fields(now, was):
    """Without the fields that were added since."""
    if isinstance(was, dict) and isinstance(now, dict):
        return {key: known_fields(now[key], was[key]) for key in was if key in now}
    if isinstance(was, list) and isinstance(now, list) and len(now) == len(was):
        return [known_fields(*pair) for pair in zip(now, was)]
    return now


@pytest.mark.parametrize("user", ["operator", "self-service"])
@pytest.mark.parametrize("daemons, client", [(NEW, "released"), (NEW, "new"), (RELEASED, "new"), *[(mix, None) for mix in MIXED.values()]],
                         ids=["released-command", "new-command", "released-daemons", *MIXED])
def test_every_change_gives_what_it_gave_in_the_release(make_site, request, daemons, client, user):
    user = request.getfixturevalue("as_nobody")["user"] if user == "self-service" else None
    was = use_everything(releases.make(make_site, RELEASED, self_service=LIMITS).start(), user)
    now = use_everything(releases.make(make_site, daemons, client, self_service=LIMITS).start(), user)
    for step in was:
        assert known_fields(now[step], was[step]) == was[step], step


def test_every_released_command_and_flag_is_still_there():
    def listed(pattern, *command, program=None):
        return set(re.findall(pattern, run(*command, "--help", program=program).stdout, re.M))
    released = releases.RELEASED_BIN / "resv"
    commands = listed(r"^  ([a-z-]+)  +[a-z]", program=released)
    assert len(commands) > 30
    for command in commands:
        assert listed(r"^  (--[a-z-]+)", command) >= listed(r"^  (--[a-z-]+)", command, program=released) >= {"--json"}, command


def set_down(peer, *numbers):
    nodes = [{"names": f"{peer.name}00{number}", "state": "down" if number in numbers else "up"} for number in range(1, 9)]
    peer.configure(scheduler={"type": "builtin", "nodes": nodes})
    peer.reload()


@pytest.mark.parametrize("daemons", MIXED.values(), ids=MIXED)
def test_a_site_of_mixed_releases_repairs_and_outlives_an_owner(make_site, daemons):
    site = releases.make(make_site, daemons).start()

    def is_repaired_to(hosts):
        until(lambda: all(windows(peer.shows("run", state="confirmed")) == [f"01 08:00-09:00 {hosts}"] for peer in site), hosts, 20)
    assert site.alpha("create", "--name", "run", "--nodes", "alpha:2,beta:2", "--start", "2091-03-01T08:00", "--duration", "1h")["owner"] == "alpha"
    set_down(site.beta, 1)
    is_repaired_to("alpha[001-002],beta[002-003]")
    set_down(site.alpha, 1)
    is_repaired_to("alpha[002-003],beta[002-003]")
    site.beta("maint", "--hosts", "alpha002,beta002", "--start", "2091-03-01T08:00", "--duration", "1h")
    is_repaired_to("alpha[003-004],beta[003-004]")

    site.alpha.kill()
    until(lambda: site.beta.shows("run")["owner"] != "alpha", "a new owner")
    site.start()
    set_down(site.beta, 1, 3)
    is_repaired_to("alpha[003-004],beta[004-005]")
    for reservation in site.gamma("list"):
        site.alpha("delete", reservation["id"])
    until(lambda: site.claims() == {"alpha": 0, "beta": 0, "gamma": 0}, "every claim to go")


def contents(peer):
    """All that a store can be asked for. An owner may change at a restart."""
    listed = peer("list", "--past")
    return {
        "reservations": [{**peer("show", found["id"]), "owner": None} for found in listed],
        "histories": {found["id"]: peer("history", found["id"]) for found in listed},
        "usage": peer("usage", "--by", "day", "--end", "2092-01-01"),
    }


def upgrade(site):
    for peer in site:
        peer.stop()
    for peer in site:
        peer.use("new")
    site.start()


def check_contents(site, was):
    for client in "released", "new":
        for peer in site:
            peer.use("new", client)
            assert known_fields(contents(peer), was) == was


def test_a_users_reservation_from_the_release_cannot_take_an_operators_name(make_site, as_nobody):
    site = releases.make(make_site, RELEASED, self_service={}).start()
    old = site.alpha("create", "--nodes", 1, "--start", "+1d", "--duration", "1h", **as_nobody)["id"]
    upgrade(site)
    course = site.beta("create", "--name", "course", "--nodes", 1, "--start", "+1d", "--duration", "1h")["id"]
    site.alpha("alter", old, "--name", "course", **as_nobody)
    assert site.gamma("show", "course")["id"] == course


def test_stores_that_the_release_wrote_open_whole(make_site):
    site = releases.make(make_site, RELEASED).start()
    spent = site.gamma("create", "--nodes", 24, "--duration", "3s", "--accounts", "physics")["id"]
    use_everything(site)
    site.alpha.shows(spent, state="finished")
    until(lambda: "end" in site.alpha.actions(spent), "the owner to write the end")  # The state goes by the clock alone.
    until(lambda: any(row["account"] == "physics" and row["node_hours"] for row in site.alpha("usage")), "the use to be charged")
    was = contents(site.alpha)
    assert {found["state"] for found in was["reservations"]} == {"confirmed", "finished", "deleted"}
    upgrade(site)
    check_contents(site, was)

    # Retry keys still hold, no id is given twice, and the old reservations still hold their nodes.
    for name, line, _ in ONE_WINDOW[0], ONE_WINDOW[4]:
        take_step(site.peers[name], line, ["02 09:00-10:00 gamma[001-004]"])
    newer = site.alpha("create", "--nodes", "1-24", "--start", "2091-03-20T06:00", "--duration", "1h")
    assert windows(newer) == ["20 06:00-07:00 beta008,gamma[001-008]"] and newer["id"] not in was["histories"]


@pytest.mark.parametrize("store_format", [1, 2])
def test_the_fixtures_read_as_they_do_in_the_release(make_site, store_format):
    fixture = ROOT / "tests" / "fixtures" / f"store-{store_format}"

    def open_with(daemons):
        # With the usual history, a peer would forget the fixture's deleted reservation while it is being read.
        site = releases.make(make_site, daemons, history="36500d")
        for peer in site:
            (peer.folder / "data").mkdir()
            shutil.copy(fixture / f"{peer.name}.mdb", peer.folder / "data" / "data.mdb")
        return site.start()
    was = contents(open_with(RELEASED).alpha)
    # The list was printed by the release that wrote the fixture.
    written = [{**found, "owner": None} for found in json.loads((fixture / "list.json").read_text())]
    assert known_fields([found for found in was["reservations"] if found["state"] != "deleted"], written) == written
    assert all(history[0]["action"] == "create" for history in was["histories"].values())
    check_contents(open_with(NEW), was)


def test_what_a_released_daemon_cannot_count_is_unknown_and_not_free(make_site):
    site = releases.make(make_site, ["new", "new", "released"], client="new")
    serve(site.alpha)
    site.start().gamma("create", "--nodes", "gamma:2", "--duration", "1h")
    alpha, _, gamma = Client(site.alpha)(200, "GET", "occupancy")
    assert [step["free"] for step in alpha["steps"]] == [8] and (gamma["node_count"], gamma["steps"]) == (8, [])
    assert "earlier release" in gamma["unknown"]


def test_a_released_daemon_has_no_part_in_how_jobs_enter(make_site):
    site = releases.make(make_site, ["new", "new", "released"], client="new", sendmail=["true"]).start()
    day = ["--start", "2091-03-01T08:00", "--duration", "1h"]
    plain = site.alpha("create", "--nodes", "alpha:1,beta:1", *day)
    for flags in ["--magnetic"], ["--flex"], ["--deny-users", "nobody"]:
        assert site.gamma.fails(2, "create", "--nodes", 1, *day, *flags)["code"] == "unknown_request"
        assert "too old" in site.alpha.fails(1, "create", "--nodes", "gamma:1", *day, *flags)["message"]
        assert "gamma" in plain["jury"] and site.alpha.fails(1, "alter", plain["id"], *flags)["code"] == "too_old"
        assert site.alpha("create", "--nodes", "alpha:1,beta:1", *day, *flags)["jury"] == ["alpha", "beta"]


def test_a_released_daemon_has_no_part_in_shares_licences_and_urgent_work(make_site):
    site = releases.make(make_site, ["new", "new", "released"], client="new")
    site.alpha.configure(scheduler={**site.alpha.settings()["scheduler"], "licenses": {"ansys": 2}})
    site.start()
    day = ["--start", "2091-03-01T08:00", "--duration", "1h"]
    for flags in ["--share", "cpus=1"], ["--licenses", "ansys"], ["--urgent"]:
        assert site.gamma.fails(2, "create", "--nodes", 1, *day, *flags)["code"] == "unknown_request"
        assert "too old" in site.alpha.fails(1, "create", "--nodes", "gamma:1", *day, *flags)["message"]
        assert site.alpha("create", "--nodes", "alpha:1,beta:1", *day, *flags)["jury"] == ["alpha", "beta"]
    assert windows(site.gamma("create", "--nodes", "1-24", *day)) == ["01 08:00-09:00 alpha[004-008],beta[004-008],gamma[001-008]"]


def test_a_released_daemon_books_nothing_that_was_only_requested(make_site):
    site = releases.make(make_site, ["new", "new", "released"], client="new", sendmail=["true"]).start()
    day = ["--start", "2091-03-01T08:00", "--duration", "1h"]
    for flags in ["--request"], ["--for", "nobody"], ["--managers", "nobody"]:
        assert site.gamma.fails(2, "create", "--nodes", 1, *day, *flags)["code"] == "unknown_request"
    asked = site.alpha("create", "--request", *day, "--nodes", 20)
    assert asked["jury"] == ["alpha", "beta"] and "too old for requests" in site.beta.fails(1, "approve", asked["id"])["message"]
    site.gamma.use("released")
    assert site.gamma("list") == []
    site.beta("approve", asked["id"], "--nodes", 16)
    assert [each["node_count"] for each in site.gamma("list")] == [16]
