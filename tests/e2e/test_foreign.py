"""What others have made in Slurm: reservations that repeat, float or overlap, and adopting them."""

import socket
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import rig
from rig import epoch, iso, shards, until
from test_access import connect, field, frame

HOUR, DAY = 3600, 86400
BERLIN = ZoneInfo("Europe/Berlin")


def reserve(slurm, name, start, end, *more):
    users = [] if any(word.startswith(("Users=", "Groups=")) for word in more) else ["Users=daemon"]
    slurm.run("alpha", "scontrol", "create", "reservation", f"ReservationName={name}", f"StartTime=uts{start}", f"EndTime=uts{end}", *users, *more)


def tomorrow():
    return (int(time.time()) + DAY) // HOUR * HOUR


def version(slurm):
    return slurm.run("alpha", "sinfo", "-V").split()[1]


@pytest.fixture
def peer(slurm, make_site):
    return make_site(["alpha"], slurm=slurm).start().alpha


@pytest.fixture
def own_cluster(folder):
    """Starts a cluster of two nodes, with more lines in its slurm.conf."""
    cluster = rig.Slurm(folder / "slurm", count=1, nodes=2, start=False)

    def start(lines):
        (folder / "extra.conf").write_text(lines)
        cluster.start(RIG_EXTRA_CONF=str(folder / "extra.conf"))
        return cluster
    yield start
    cluster.rig("down")


def test_repeats_count_at_any_distance_and_their_gaps_can_be_booked(slurm, make_site):
    site = make_site(["alpha"], slurm=slurm)
    peer, start = site.alpha, tomorrow()
    peer.env["TZ"] = "Europe/Berlin"
    site.start()
    noon = (datetime.now(BERLIN) + timedelta(days=2)).replace(hour=12, minute=0, second=0, microsecond=0)
    reserve(slurm, "hourly", start, start + 600, "Nodes=alpha001", "Flags=HOURLY")
    reserve(slurm, "daily", int(noon.timestamp()), int(noon.timestamp()) + HOUR, "Nodes=alpha002", "Flags=DAILY")

    def book(host, at, length):
        return ["create", "--hosts", host, "--start", iso(at), "--duration", length]
    for days in (200, 290, 380, 470):  # in winter and in summer
        hour, midday = start + days * DAY, int((noon + timedelta(days=days)).timestamp())
        assert "reservation hourly" in peer.fails(1, *book("alpha001", hour + 599, "10m"))["message"]
        assert "reservation daily" in peer.fails(1, *book("alpha002", midday - 60, "2m"))["message"]
        peer(*book("alpha001", hour + 600, "50m"), "--dry-run")
        peer(*book("alpha002", midday + HOUR, "20h"), "--dry-run")
    peer.fails(1, *book("alpha001", start + 9000 * DAY, "5m"))

    booked = peer(*book("alpha001", start + 300 * DAY, "50m"), "--earliest")
    assert slurm.reservations("alpha")[booked["id"]]["StartTime"] == str(start + 300 * DAY + 600)
    peer.fails(1, *book("alpha001", start, "51m"), "--earliest")

    listed = peer("list", "--foreign", "--start", iso(start + 400 * DAY + 700), "--end", iso(start + 400 * DAY + HOUR + 1))
    assert [epoch(row["start"]) for row in listed if row["name"] == "hourly"] == [start + 400 * DAY + HOUR]


def test_a_floating_reservation_keeps_off_what_could_not_run(slurm, peer):
    slurm.run("alpha", "scontrol", "create", "reservation", "ReservationName=short", "StartTime=now+60minutes", "Duration=30",
              "Users=root", "Nodes=alpha001", "Flags=TIME_FLOAT")
    later = ["create", "--hosts", "alpha001", "--start", iso(tomorrow()), "--duration"]
    assert "reservation short" in peer.fails(1, *later, "2h")["message"]
    assert peer(*later, "1h")["state"] == "confirmed"
    booked = peer("create", "--hosts", "alpha001", "--start", "+45m", "--earliest", "--duration", "30m")
    assert booked["state"] == "confirmed" and booked["id"] in slurm.reservations("alpha")


def test_resv_keeps_its_nodes_under_one_that_overlaps_or_floats(slurm, peer):
    long, short = (peer("create", "--nodes", count, "--duration", length) for count, length in ((2, "4h"), (1, "50m")))
    before, now = slurm.everything()["alpha"], int(time.time())
    reserve(slurm, "floats", now + HOUR, now + 2 * HOUR, "Nodes=alpha[002-003]", "Flags=TIME_FLOAT,OVERLAP")
    reserve(slurm, "top", now + 600, now + 5 * HOUR, "Nodes=alpha001", "Flags=OVERLAP")
    assert (shards(long), shards(short)) == ({"alpha": "alpha[001-002]"}, {"alpha": "alpha003"})
    until(lambda: all(name in peer("show", long["id"]).get("degraded_reason", "") for name in ("top", "floats")), "both to be named")
    assert "reservation top" in peer.fails(1, "create", "--hosts", "alpha001", "--start", "+270m", "--duration", "10m")["message"]
    assert before.items() <= slurm.everything()["alpha"].items()
    for name in "top", "floats":
        slurm.run("alpha", "scontrol", "delete", f"ReservationName={name}")
    assert shards(peer.shows(long["id"], state="running")) == shards(long)
    assert slurm.everything()["alpha"] == before and "degrade" not in peer.actions(short["id"])


def test_adoption_refuses_by_name_what_it_cannot_keep(own_cluster, make_site):
    slurm = own_cluster("Licenses=matlab:4\nNodeName=big NodeAddr=127.0.0.1 CPUs=8 Features=fast State=IDLE\nSlurmdTimeout=0\n"
                        "PartitionName=other Nodes=big,alpha002\n")
    peer, host, start = make_site(["alpha"], slurm=slurm).start().alpha, "Nodes=alpha001", tomorrow()
    cases = [("Features=fast", "Nodes=big", "Features=fast"), ("MaxStartDelay", host, "MaxStartDelay=5"), ("Accounts=-a", host, "Accounts=-a"),
             ("PART_NODES", "Nodes=ALL", "PartitionName=main", "Flags=PART_NODES"), ("--release-idle", host, "Flags=PURGE_COMP=5:00"),
             *((flag, "NodeCnt=1", f"Flags={flag}") for flag in ("REPLACE", "REPLACE_DOWN", "NO_HOLD_JOBS_AFTER", "OVERLAP", "WEEKLY"))]
    if version(slurm) >= "25.11":
        cases.append(("AllowedPartitions=main", host, "AllowedPartitions=main"))
    for number, (_, *words) in enumerate(cases):
        reserve(slurm, f"r{number}", start + number * HOUR, start + number * HOUR + 600, *words)
    before, listed = slurm.reservations("alpha"), {row["native"]: row for row in peer("adopt")}
    for number, (named, *_) in enumerate(cases):
        error, row = peer.fails(1, "adopt", f"r{number}"), listed[f"r{number}"]
        assert error["code"] == "cannot_adopt" and named in error["message"]
        assert not row["adoptable"] and row["why"] in error["message"]
    assert "REPLACE_DOWN" in peer.run("adopt").stdout
    assert slurm.reservations("alpha") == before and not peer("list")

    # One of cores keeps whole nodes from being booked, and one of licences takes none.
    for hours, name, words in (1, "cores", [host, "CoreCnt=2"]), (2, "seats", ["Licenses=matlab:1", "Flags=ANY_NODES"]):
        reserve(slurm, name, start - hours * HOUR, start - hours * HOUR + 600, *words)
    listed = until(lambda: "seats" in (found := {row["native"]: row for row in peer("adopt")}) and found, "resv to see them")
    assert listed["cores"]["adoptable"] and listed["seats"]["adoptable"]

    def dry_run(name):
        return peer.run("create", "--hosts", "alpha001", "--start", listed[name]["start"], "--duration", "5m", "--dry-run")
    assert (dry_run("cores").returncode, dry_run("seats").returncode) == (1, 0)

    reserve(slurm, "plain", start + 2 * DAY, start + 3 * DAY, "Nodes=alpha002", "PartitionName=other", "Groups=games")
    kept = ("StartTime", "EndTime", "Nodes", "PartitionName", "Users", "Groups", "Accounts", "TRES")
    original = slurm.reservations("alpha")["plain"]
    # After so many reads, resv answers from the last poll if polls are slow.
    until(lambda: any(row["native"] == "plain" for row in peer("adopt")), "resv to see it")
    adopted = peer("adopt", "plain")
    slurm.run("alpha", "scontrol", "delete", "ReservationName=plain")
    again = until(lambda: slurm.reservations("alpha").get(peer("show", adopted["id"])["shards"][0]["native"]), "it to be put back")
    assert [again[key] for key in kept] == [original[key] for key in kept]


def test_the_daemon_checks_an_adoption_itself(slurm, peer):
    start = tomorrow()
    reserve(slurm, "odd", start, start + HOUR, "Nodes=alpha001", "Flags=NO_HOLD_JOBS_AFTER")

    def moment(number, seconds):
        return bytes([number << 3, *(seconds >> shift & 127 | (128 if shift < 28 else 0) for shift in range(0, 35, 7))])
    share = field(1, b"alpha") + field(3, b"alpha001") + field(5, b"odd")
    spec = field(4, field(1, b"daemon")) + field(5, field(3, share))
    with connect(peer) as client:
        client.sendall(frame(field(10, field(1, spec) + field(2, moment(2, start) + moment(3, start + HOUR)))))
        length = int.from_bytes(client.recv(4), "big")
        assert b"cannot keep what odd has: Flags=NO_HOLD_JOBS_AFTER" in client.recv(length, socket.MSG_WAITALL)
    assert not peer("list")


def test_a_join_that_would_shut_users_out_is_refused(slurm, slurm_site):
    start = tomorrow()
    reserve(slurm, "ours", start, start + HOUR, "Nodes=alpha001", "Accounts=lab")
    slurm.reserve("beta", "yours", "beta001", start, start + HOUR)
    assert "only one of ours and yours names accounts" in slurm_site.alpha.fails(2, "adopt", "ours", "yours")["message"]


def test_list_shows_foreign_reservations_through_the_same_filters(slurm, slurm_site, as_nobody):
    peer, start, now = slurm_site.beta, tomorrow(), int(time.time())
    own = peer("create", "--nodes", "gamma:1", "--start", iso(start), "--duration", "1h")["id"]
    reserve(slurm, "works", start, start + HOUR, "Nodes=alpha[001-003]", "Flags=MAINT")
    slurm.reserve("beta", "theirs", "beta001", now, now + HOUR)

    def names(*flags, **options):
        return [row["id"] or row["name"] for row in peer("list", "--foreign", *flags, **options)]
    assert [row["id"] for row in peer("list")] == [own]
    assert sorted(names(**as_nobody)) == sorted([own, "works", "theirs"])
    assert names("-M", "alpha") == names("--clusters=alpha") == names("--users", "daemon") == ["works"]
    assert names("--state", "running") == names("--end", "+2h") == ["theirs"]
    row, = peer("list", "--foreign", "--partitions", "alpha")
    assert (row["kind"], row["state"], row["maintenance"], row["node_count"]) == ("foreign", "confirmed", True, 3)
    assert (row["start"], row["end"], shards(row)) == (iso(start), iso(start + HOUR), {"alpha": "alpha[001-003]"})
    table = peer.run("list", "--foreign").stdout
    assert "(foreign)" in table and "works" in table and "OWNER" not in table
    for command in (["list"], ["nodes"], ["usage"], ["timeline"], ["hosts", own]):
        assert "use --queue" in peer.fails(1, *command, "--partitions", "main")["message"]


def test_a_silent_peer_makes_usage_and_a_complete_list_fail(site):
    peer = site.alpha
    peer("create", "--nodes", "alpha:2", "--duration", "1h")
    assert len(peer("list", "--complete")) == 1
    suggestions = peer.fails(1, "create", "--nodes", 24, "--duration", "10m")["suggestions"]
    assert suggestions == [{"start": peer("list")[0]["end"]}, {"nodes": 22}]
    assert {"nodes": "alpha:6,beta:2"} in peer.fails(1, "create", "--nodes", "alpha:8,beta:2", "--duration", "10m")["suggestions"]
    site.gamma.stop()
    for command in (["list", "--complete"], ["usage"]):
        error = peer.fails(3, *command)
        assert error["code"] == "incomplete" and "gamma" in error["message"]
    assert peer("list") and peer("usage", "--allow-partial") and peer("usage", "-M", "alpha")


def test_one_task_of_an_array_is_booked_alone(slurm, peer):
    array = slurm.sbatch("alpha", "--array=1-3", "--exclusive", "-t", 10, "--wrap", "sleep 600")

    def tasks():
        return dict(line.split() for line in slurm.run("alpha", "squeue", "-h", "-t", "running", "-o", "%i %v").splitlines())
    until(lambda: len(tasks()) == 3, "the tasks to run")
    booked = peer("create", "--job", f"{array}_3@alpha", "--duration", "1h")["id"]
    until(lambda: tasks()[f"{array}_3"] == booked, "the task to join")
    assert list(tasks().values()).count(booked) == 1
    assert [job["id"] for job in peer("jobs", booked)] == [f"{array}_3"]
    peer("delete", booked, "--jobs", "cancel")
    until(lambda: f"{array}_3" not in tasks(), "the task to end")
    assert sorted(tasks()) == [f"{array}_1", f"{array}_2"]
    slurm.end_jobs("alpha")
    assert not tasks()


def test_jobs_with_two_reservations_or_odd_accounts_are_read(slurm, peer):
    first, second = (peer("create", "--hosts", host, "--duration", "1h")["id"] for host in ("alpha001", "alpha002"))
    job = ["--exclusive", "-t", 10, "--wrap", "sleep 600"]
    blocker = slurm.sbatch("alpha", "--reservation", first, "-A", "x|\n1|1|root|RUNNING|", *job)
    slurm.await_job("alpha", blocker, "RUNNING")
    runs = slurm.sbatch("alpha", "--reservation", f"{first},{second}", *job)
    slurm.await_job("alpha", runs, "RUNNING")
    waits = slurm.sbatch("alpha", "--reservation", f"{first},{second}", *job)
    assert sorted(job["id"] for job in peer("jobs", first)) == sorted([blocker, waits])
    assert sorted(job["id"] for job in peer("jobs", second)) == sorted([runs, waits])


@pytest.mark.heavy
def test_a_node_that_never_responded_is_not_usable_and_a_restart_loses_no_node(own_cluster, make_site):
    slurm = own_cluster(f"NodeName=never NodeAddr=127.0.0.1 Port={rig.PORTS.take()} CPUs=4\nPartitionName=other Nodes=never\nMessageTimeout=2\n")
    peer = make_site(["alpha"], slurm=slurm).start().alpha
    assert "never not responding" in peer.fails(1, "create", "--hosts", "never", "--duration", "1h")["message"]
    booked = peer("create", "--hosts", "alpha[001-002]", "--duration", "1h")["id"]
    slurm.restart("alpha")
    until(lambda: "never not responding" in peer.run("create", "--hosts", "never", "--duration", "1h", "--dry-run").stderr, "the node to be out")
    assert peer("show", booked)["state"] == "running" and "degrade" not in peer.actions(booked)
