"""PBS beside Slurm, and PBS's own traps."""

import time

import pytest

import pbs_rig
from clouds import Scripts
from rig import epoch, script, shards, until
from test_kills import at_each_step

START, END = epoch("2031-03-01T08:00:00Z"), epoch("2031-03-01T12:00:00Z")
WINDOW = ["--start", f"@{START}", "--end", f"@{END}"]
HELD = ["-h", "-l", "walltime=300", "--", "/bin/true"]
stand_in_only = pytest.mark.skipif(bool(pbs_rig.REAL), reason="it takes nodes that the real servers need not have")


@pytest.fixture
def mixed(slurm, pbs, make_site):
    return make_site(["alpha", "pbs1", "pbs2"], slurm=slurm, pbs=pbs).start()


@pytest.fixture
def alone(pbs, make_site):
    return make_site(["pbs1"], pbs=pbs[:1]).start().pbs1


def expect_no_trace(slurm, pbs):
    until(lambda: not slurm.everything() and not any(server.reservations() or server.jobs() for server in pbs), "no trace to be left")


def test_one_reservation_on_two_pbs_servers_and_slurm(slurm, pbs, mixed, folder):
    booked = mixed.pbs2("create", "--nodes", 16, "--duration", "1h", "--name", "all")
    assert mixed.alpha.fails(2, "submit", "all", "--each", "--", "-l", "walltime=9", "job")["code"] == "bad_input"
    job = script(folder, "job", "#SBATCH -t 5\n#PBS -l walltime=300\nsleep 200")
    jobs = {job["partition"]: job["job"] for job in mixed.alpha("submit", "all", "--each", "--", "-o", "/dev/null", "-e", "/dev/null", job)}
    slurm.await_job("alpha", jobs["alpha"], "RUNNING")
    for server in pbs:
        running = server.await_job(jobs[server.name], "R")
        assert running["exec_vnode"].count("(") == 4 and running["Variable_List"]["RESV_HOSTS"].count(",") == 2
    assert {job["partition"]: job["id"] for job in mixed.pbs1("jobs", "all")} == jobs

    mixed.pbs1("alter", "all", "--extend", "1h")
    ends = [pbs_rig.window(row)[1] for server in pbs for row in server.reservations().values()] + [int(slurm.reservations("alpha")["all"]["EndTime"])]
    assert ends == [epoch(booked["end"]) + 3600] * 3
    assert "PBS cannot take a running job out" in mixed.alpha.fails(1, "delete", "all", "--jobs", "detach")["message"]
    mixed.alpha("delete", "all", "--jobs", "cancel")
    expect_no_trace(slurm, pbs)

    works = mixed.alpha("maint", "--all", *WINDOW)
    natives = {shard["partition"]: shard["native"] for shard in works["shards"]}
    assert [server.pieces(works["id"]) for server in pbs] == [{natives[server.name]: server.hosts} for server in pbs]
    assert natives["pbs1"][0] == "M" and slurm.everything() == {"alpha": {works["id"]: "alpha[001-008]"}}


def test_a_job_goes_to_the_scheduler_that_it_is_written_for_and_a_reservation_moves_between_them(slurm, pbs, mixed):
    booked = mixed.alpha("create", "--nodes", "alpha:1,pbs1:1", *WINDOW)["id"]
    assert mixed.alpha("submit", booked, "--", *HELD)["partition"] == "pbs1"
    assert mixed.pbs1("submit", booked, "--", "--time=5", "--output=/dev/null", "--wrap", "true")["partition"] == "alpha"
    mixed.alpha("move", booked, "--to", "pbs2", "--jobs", "detach")
    assert not slurm.everything() and not pbs[0].reservations() and list(pbs[1].pieces(booked).values()) == [pbs[1].hosts[:2]]
    assert [job["queue"] for job in pbs[0].jobs().values()] == ["workq"]
    mixed.alpha("move", booked, "--to", "alpha")
    assert slurm.everything() == {"alpha": {booked: "alpha[001-002]"}} and not pbs[1].reservations()


def test_several_are_joined(slurm, pbs, mixed):
    slurm.reserve("alpha", "climate", "alpha[003-004]", START, END)
    native = pbs[0].reserve("2:ncpus=4", START, END + 60)
    assert "--end" in mixed.pbs2.fails(2, "adopt", "climate", native + "@pbs1")["message"]
    joined = mixed.pbs2("adopt", "climate", native + "@pbs1", "--end", f"@{END}")
    assert {shard["partition"]: shard["native"] for shard in joined["shards"]} == {"alpha": "climate", "pbs1": native} and joined["name"] == "climate"
    assert pbs_rig.window(pbs[0].reservations()[native]) == (START, END)

    # PBS chose its hosts, so it cannot be told to give one of them up.
    job, kept = mixed.alpha("submit", "climate", "--", *HELD)["job"], pbs_rig.hosts(pbs[0].reservations()[native])[1]
    mixed.alpha("alter", "climate", "--hosts", kept)
    until(lambda: pbs[0].pieces(joined["id"]) == {pbs[0].jobs()[job]["queue"]: [kept]} and len(pbs[0].reservations()) == 1, "it to be made anew")
    mixed.alpha("delete", "climate", "--jobs", "cancel")
    expect_no_trace(slurm, pbs)


def test_a_shard_that_grows_has_two_natives_and_jobs_go_to_one_that_fits(pbs, alone):
    booked = alone("create", "--nodes", 1, *WINDOW)
    grown = alone("alter", booked["id"], "--nodes", 4)["shards"][0]
    assert pbs[0].pieces(booked["id"]) == dict(zip(grown["natives"], [pbs[0].hosts[:1], pbs[0].hosts[1:]]))
    assert alone("route", booked["id"], "--nodes", 3)["native"] == grown["natives"][1] != booked["shards"][0]["native"] == grown["native"]
    assert "pbs1:1,pbs1:3" in alone.fails(1, "route", booked["id"], "--nodes", 4)["message"]


def test_maintenance_spares_a_reservation_that_only_touches_it(pbs, alone):
    theirs = pbs[0].reserve(f"1:host={pbs[0].hosts[0]}:ncpus=4", START - 3600, START)
    works = alone("maint", "--all", *WINDOW)["shards"][0]["native"]
    assert pbs[0].reservations()[theirs]["reserve_substate"] == "2" and pbs_rig.window(pbs[0].reservations()[works]) == (START + 1, END)


def test_a_standing_reservation_of_others_and_dedicated_time_are_busy(pbs, make_site, folder):
    (folder / "dedicated").write_text("# FROM TO\n04/01/2031 08:00 04/01/2031 12:00\n")
    pbs[0].settings = {**pbs[0].settings, "dedicated_time": str(folder / "dedicated")}
    last = int(time.time()) + 30 * 86400  # PBS confirms no series that is years ahead.
    pbs[0].reserve(f"1:host={pbs[0].hosts[0]}:ncpus=4", last - 2 * 86400, last - 2 * 86400 + 3600, "-r", "FREQ=DAILY;COUNT=3", PBS_TZID="UTC")
    site = make_site(["pbs1"], pbs=pbs[:1])
    site.pbs1.env = {"TZ": "UTC"}
    peer = site.start().pbs1
    assert [peer("create", "--dry-run", "--nodes", "1-4", "--start", f"@{start}", "--duration", "1h")["node_count"] for start in (last, last + 86400)] == [3, 4]
    assert "dedicated time" in peer.fails(1, "create", "--nodes", 1, "--start", "2031-04-01T09:00Z", "--duration", "1h")["message"]
    assert "add --users" in peer.fails(1, "create", "--nodes", 1, "--accounts", "lab", *WINDOW)["message"]


def test_a_scheduler_that_does_not_confirm_leaves_nothing(pbs, make_site):
    pbs[0].settings = {**pbs[0].settings, "timeout": "4s"}
    peer = make_site(["pbs1"], pbs=pbs[:1]).start().pbs1
    pbs[0].set_scheduling(False)
    assert "did not confirm it within 3 s" in peer.fails(1, "create", "--nodes", 1, *WINDOW)["message"]
    until(lambda: not pbs[0].reservations(), "nothing to be left")


def test_a_failing_check_takes_a_host_offline_and_brings_it_back(pbs, make_site, folder):
    host = pbs[0].hosts[1]
    (folder / host).touch()
    make_site(["pbs1"], pbs=pbs[:1], health=[{"name": "disk", "command": ["test", "!", "-e", f"{folder}/{{node}}"], "interval": "0.2s"}]).start()
    until(lambda: pbs[0].nodes()[host].get("comment", "").startswith("resv health: disk") and pbs[0].nodes()[host]["state"] == "offline", "the drain")
    (folder / host).unlink()
    until(lambda: pbs[0].nodes()[host]["state"] == "free", "its return")


@stand_in_only
def test_a_server_with_two_schedulers(pbs, make_site):
    pbs[0].edit(lambda state: [state["nodes"][host].update(partition="p2") for host in pbs[0].hosts[2:]])
    booked = make_site(["pbs1"], pbs=pbs[:1]).start().pbs1("create", "--nodes", 4, *WINDOW)
    assert pbs[0].pieces(booked["id"]) == dict(zip(booked["shards"][0]["natives"], [pbs[0].hosts[:2], pbs[0].hosts[2:]]))


@stand_in_only
def test_a_cloud_node_joins_its_native_once_it_is_up(pbs, make_site, folder):
    cloud, server = Scripts(folder / "cloud"), pbs[0]
    server.edit(lambda state: state["nodes"].update(sky1={"state": "down"}))
    peer = make_site(["pbs1"], pbs=pbs[:1], pools=[cloud.pool(nodes="sky1")]).start().pbs1
    booked = peer("create", "--nodes", 5, "--duration", "1h")
    assert shards(booked) == {"pbs1": "p1n[01-04],sky1"}
    until(cloud.running, "the instance")
    assert list(server.pieces(booked["id"]).values()) == [server.hosts]
    server.edit(lambda state: state["nodes"].update(sky1={"state": "free"}))
    until(lambda: len(peer("show", booked["id"])["shards"][0].get("natives", [])) == 2, "its native")
    peer("delete", booked["id"])
    until(lambda: not cloud.running() and not server.reservations(), "nothing to be left")


@pytest.mark.heavy
@pytest.mark.parametrize("operation", ["create", "alter", "delete"])
def test_kill_at_each_step(pbs, make_site, tripwire, operation):
    server, site = pbs[0], make_site(["pbs1"], pbs=pbs[:1]).start()
    peer = site.pbs1

    def prepare():
        if operation != "create":
            booked = peer("create", "--hosts", ",".join(server.hosts[:2]), "--users", "nobody,root", *WINDOW)
            return booked["id"], server.qsub("-h", "-q", booked["shards"][0]["native"])
        return None, None

    def act(subject):
        return peer.run(*{"create": ["create", "--nodes", 2, "--users", "nobody,root", *WINDOW], "delete": ["delete", subject[0], "--jobs", "detach"],
                          "alter": ["alter", subject[0], "--hosts", ",".join(server.hosts[2:])]}[operation])

    def check(subject, result):
        def matches():
            listed = peer("list")
            wanted = sorted((r["id"], host, "nobody,root") for r in listed for host in peer("hosts", r["id"]))
            found = sorted((row["Reserve_Name"], host, row["Authorized_Users"]) for row in server.reservations().values() for host in pbs_rig.hosts(row))
            return wanted == found and sum(site.claims().values()) == len(listed) and [listed]
        listed = until(matches, "each host once, or none")[0]
        assert result.returncode or len(listed) == (operation != "delete")
        if subject[1]:
            assert server.jobs()[subject[1]]["queue"] in (server.pieces(subject[0]) if listed else ["workq"])
            server.run("qdel", subject[1])
        for reservation in listed:
            peer("delete", reservation["id"])
    at_each_step(site, peer, tripwire, prepare, act, check)
