"""Reserved against used. The judges are sacct, and the schedulers' own records where there is no accounting."""

import calendar
import csv
import io
import json
import time
import warnings

import pytest

import releases
from clouds import Scripts
from rig import epoch, until
from test_pbs import stand_in_only

EVERYONE = ["sacct", "-aXDnP", "--allclusters", "-S", "now-1hour"]


def seconds(hours):
    return None if hours is None else round(hours * 3600)


def report(peer, by, *more, **options):
    """What usage prints. After a slow sacct, resv spares slurmdbd for a while and says that its answer is incomplete."""
    def attempt():
        result = peer.run("usage", "--by", by, *more, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        if "history of jobs is slow" not in result.stderr:
            return result
        warnings.warn(f"asking again after {result.stderr}")
        return None
    return until(attempt, "the history of jobs to be read").stdout


def used(peer, by, *more, **options):
    key = "id" if by == "reservation" else by
    return {row[key]: seconds(row["used_node_hours"]) for row in json.loads(report(peer, by, "--json", *more, **options))}


def submit(site, booked, user, length, *more, cluster="alpha"):
    shard = next(shard for shard in booked["shards"] if shard["partition"] == cluster)
    return cluster, site.slurm.sbatch(cluster, "--reservation", shard["native"], "-p", shard["queue"], "-t", 1, *more,
                                      "--wrap", f"sleep {length}", user=user)


def by_sacct(site, *jobs):
    """NNodes times Elapsed, once the accounting has the jobs' ends."""
    def rows():
        lines = site.sh("db", "root", [*EVERYONE, "-o", "Cluster,JobID,End,NNodes,ElapsedRaw"]).splitlines()
        found = [row for row in (line.split("|") for line in lines) if (row[0], row[1]) in jobs]
        return {(row[0], row[1]) for row in found} == set(jobs) and all(row[2] != "Unknown" for row in found) and found
    return sum(int(row[3]) * int(row[4]) for row in until(rows, "sacct to have the jobs' ends"))


def test_usage_agrees_with_sacct_over_clusters_users_and_accounts(production):
    site, alpha = production, production.alpha
    booked = alpha("create", "--name", "shared", "--nodes", "alpha:3,beta:1", "--duration", "1h", "--users", "ana,bob")
    idle = alpha("create", "--nodes", "gamma:1", "--duration", "1h", "--accounts", "course")["id"]
    long = submit(site, booked, "bob", 50)
    pair, (_, array) = submit(site, booked, "ana", 2, "-N", 2), submit(site, booked, "ana", 1, "--array", "1-2", cluster="beta")
    anas = [pair, ("beta", f"{array}_1"), ("beta", f"{array}_2")]
    outside = "alpha", site.slurm.sbatch("alpha", "-t", 1, "--wrap", "sleep 1", user="ana")
    of_ana = by_sacct(site, *anas)
    assert by_sacct(site, outside) and of_ana >= 6
    assert used(site.gamma, "user")["ana"] == of_ana

    activity = until(lambda: (found := alpha("show", "shared")["activity"])["running_jobs"] == 1 and found, "one job to run")
    assert (activity["nodes"], activity["busy_nodes"], activity["waiting_jobs"], activity["complete"]) == (4, 1, 0, True)
    assert of_ana < seconds(activity["used_node_hours"]) <= seconds(activity["node_hours"]) + of_ana
    assert "1 of 4 nodes are busy, with 1 job running" in alpha.run("show", "shared").stdout

    alpha("delete", "shared", "--jobs", "cancel")
    of_bob = by_sacct(site, long)
    assert used(site.beta, "reservation") == {booked["id"]: of_ana + of_bob, idle: 0}
    assert used(site.beta, "user") == {"ops": 0, "ana": of_ana, "bob": of_bob}
    assert used(site.beta, "account") == {None: 0, "course": 0, "climate": of_ana, "physics": of_bob}
    assert [row["user"] for row in alpha("usage", "--by", "user") if row["node_hours"]] == ["ops"]
    rows = list(csv.DictReader(io.StringIO(report(alpha, "reservation", "--csv"))))
    assert list(rows[0])[:6] == ["period", "account", "node_hours", "cost", "booked_node_hours", "booked_cost"]
    assert [(row["name"], row["user"], row["used_source"], row["used_complete"]) for row in rows] == [
        ("shared", "ops", "accounting", "true"), ("", "ops", "accounting", "true")]

    # Slurm lists a job that it is still cleaning up after as running.
    until(lambda: all(job["state"] != "running" for job in site.gamma("jobs", booked["id"], user="ana")), "the jobs to be over")
    jobs = site.gamma("jobs", booked["id"], user="ana")
    assert sorted((job["partition"], job["user"], job["state"]) for job in jobs) == [
        ("alpha", "ana", "completed"), ("alpha", "bob", "cancelled"), ("beta", "ana", "completed"), ("beta", "ana", "completed")]
    assert sum(seconds(job["used_node_hours"]) for job in jobs) == of_ana + of_bob
    assert f"{long[1]}@alpha" in alpha.run("jobs", booked["id"]).stdout


def test_use_is_found_after_downtime_a_rename_and_a_reused_name_and_outlives_the_history(production):
    site, alpha = production, production.alpha
    alpha.configure(history="1s")
    alpha.reload()
    first = alpha("create", "--name", "class", "--hosts", "a01", "--start", "+3s", "--duration", "1h", "--users", "ana")
    # It starts in the reservation's first second, or soon after.
    jobs = [submit(site, first, "ana", 1)]
    alpha.kill()
    by_sacct(site, *jobs)
    alpha.start()
    site.settle()
    renamed = alpha("alter", first["id"], "--name", "lesson")
    until(lambda: list(site.slurm.reservations("alpha")) == ["lesson"], "the new name")
    jobs.append(submit(site, alpha("show", renamed["id"]), "ana", 2))
    of_first = by_sacct(site, *jobs)
    alpha("delete", first["id"])

    second = alpha("create", "--name", "class", "--hosts", "a01", "--duration", "1h", "--users", "ana")
    of_second = by_sacct(site, submit(site, second, "ana", 1))
    alpha("delete", second["id"])
    # Slurm's times are whole seconds, so within one the two reservations of that name cannot be told apart.
    deleted_at = int(time.time())
    until(lambda: int(time.time()) > deleted_at, "the next second")
    site.slurm.run("alpha", "scontrol", "create", "reservation", "ReservationName=class", "Nodes=a01", "StartTime=now", "Duration=10", "Users=ana")
    by_sacct(site, submit(site, second, "ana", 1))
    until(lambda: not alpha("list", "--past"), "the records to be forgotten")
    expected = {first["id"]: of_first, second["id"]: of_second}
    assert used(site.beta, "reservation") == expected
    alpha.stop()
    alpha.start()
    site.settle()
    assert used(site.beta, "reservation") == expected
    assert [row["name"] for row in alpha("usage", "--by", "reservation")] == ["lesson", "class"]


def test_an_accounting_that_is_down_is_named_and_caught_up_with(production):
    site, alpha = production, production.alpha
    booked = alpha("create", "--nodes", "alpha:1", "--duration", "1h", "--users", "ana")
    idle = alpha("create", "--nodes", "alpha:1", "--duration", "1h", "--users", "ana")["id"]
    job = submit(site, booked, "ana", 300)
    until(lambda: alpha("jobs", booked["id"]) and used(alpha, "reservation").get(booked["id"], 0) >= 2, "polls to count the job")
    site.sh("db", "root", "kill -STOP $(</run/slurm/slurmdbd.pid)")
    try:
        site.slurm.run(job[0], "scancel", job[1])
        site.slurm.await_job(*job, "CANCELLED")
        until(lambda: all(each["state"] != "running" for each in alpha("jobs", booked["id"])), "resv to see its end")
        result = site.beta.run("usage", "--by", "reservation", "--json")
    finally:
        site.sh("db", "root", "kill -CONT $(</run/slurm/slurmdbd.pid)")
    assert result.returncode == 0 and "alpha: its scheduler's history of jobs" in result.stderr
    rows = {row["id"]: row for row in json.loads(result.stdout)}
    assert rows[idle]["used_node_hours"] is None and not any(row["used_complete"] for row in rows.values())
    assert rows[booked["id"]]["used_source"] == "polls" and seconds(rows[booked["id"]]["used_node_hours"]) >= 1
    expected = [(by_sacct(site, job), "accounting", True), (0, "accounting", True)]
    until(lambda: [(seconds(row["used_node_hours"]), row["used_source"], row["used_complete"])
                   for row in alpha("usage", "--by", "reservation")] == expected, "the accounting to be read")


def test_on_a_private_site_users_see_only_what_they_booked_or_ran(production):
    site, alpha = production, production.alpha
    for peer in site:
        peer.configure(private=True)
        peer.reload()
    anas = alpha("create", "--name", "secret", "--nodes", "alpha:2", "--duration", "1h", "--for", "ana", "--users", "ana,bob")
    alpha("create", "--nodes", "beta:1", "--duration", "1h", "--accounts", "course")
    jobs = [submit(site, anas, user, 1) for user in ("ana", "bob")]
    of_ana, of_bob = (by_sacct(site, job) for job in jobs)
    alpha("delete", anas["id"])
    assert used(site.beta, "reservation", user="ana") == {anas["id"]: of_ana + of_bob}
    assert used(site.beta, "user", user="ana") == {"ana": of_ana}
    assert used(site.beta, "account", user="ana") == {"climate": of_ana}
    assert used(site.beta, "reservation", "--accounts", "climate") == {anas["id"]: of_ana + of_bob}
    (row,) = json.loads(report(site.beta, "reservation", "--json", user="bob"))
    assert (row["id"], row["name"], row["user"], row["node_hours"], seconds(row["used_node_hours"])) == (None, None, None, 0, of_bob)
    assert [job["user"] for job in site.beta("jobs", anas["id"], user="bob")] == ["bob"]
    assert "1 job of other users" in site.beta.run("jobs", anas["id"], user="bob").stderr
    assert site.beta("usage", user="s1") == []


def test_slurm_without_accounting_is_polled_through_a_series(slurm, make_site):
    peer = make_site(["alpha"], slurm=slurm).start().alpha
    booked = peer("create", "--nodes", 2, "--duration", "30m", "--start", "now", "--repeat", "FREQ=HOURLY;COUNT=2", "--users", "root")
    native = booked["shards"][0]["native"]
    jobs = [slurm.sbatch("alpha", "--reservation", native, "-t", 1, "-N", nodes, "--wrap", f"sleep {length}") for nodes, length in ((2, 2), (1, 0))]
    ended = [slurm.await_job("alpha", job, "COMPLETED") for job in jobs]
    (row,) = peer("usage", "--by", "reservation")
    assert seconds(row["used_node_hours"]) == sum(int(job["NumNodes"]) * (int(job["EndTime"]) - int(job["StartTime"])) for job in ended)
    assert (row["id"], row["used_source"], row["used_complete"]) == (booked["id"], "polls", True)
    peer("delete", booked["id"])
    assert sorted((job["id"], job["state"]) for job in peer("jobs", booked["id"])) == sorted((job, "completed") for job in jobs)


@stand_in_only
@pytest.mark.parametrize("source", ["accounting", "polls"])
def test_pbs_gives_its_history_if_it_keeps_one(pbs, make_site, source):
    server = pbs[0]
    server.set(f"job_history_enable={source == 'accounting'}")
    peer = make_site([server.name], pbs=[server]).start().pbs1
    booked = peer("create", "--nodes", 2, "--duration", "1h")
    queue = booked["shards"][0]["native"]
    job = server.qsub("-q", queue, "-l", "select=2", "-l", "place=scatter", "-A", "lab")
    outside = server.qsub()
    start = calendar.timegm(time.strptime(server.await_job(job, "R")["stime"]))
    until(lambda: seconds(peer("show", booked["id"])["activity"]["used_node_hours"]) >= 4, "it to run for a while")
    if source == "accounting":
        peer.stop()
    end = int(time.time())
    server.run("qdel", job, outside, PBS_STANDIN_NOW=str(end))
    if source == "accounting":
        peer.start()
    peer("delete", booked["id"])
    (row,) = (row for row in peer("usage", "--by", "account") if row["used_node_hours"])
    assert (row["account"], row["used_source"]) == ("lab", source)
    assert seconds(row["used_node_hours"]) == pytest.approx(2 * (end - start), abs=0 if source == "accounting" else 4)
    assert [found["id"] for found in peer("jobs", booked["id"])] == [job]


def test_the_time_that_cloud_nodes_are_up_early_counts_once(make_site, folder):
    cloud = Scripts(folder / "cloud")
    peer = make_site(["alpha"], nodes=1, pools=[cloud.pool(price=3600, lead="3s")]).start().alpha
    first = peer("create", "--hosts", "sky[1-2]", "--start", "+4s", "--duration", "2s")
    second = peer("create", "--hosts", "sky1", "--start", first["end"], "--duration", "1s")
    until(lambda: len(cloud.running()) == 2, "the instances")
    early = epoch(first["start"]) - int(time.time())
    peer.shows(second["id"], state="finished")
    one, other = peer("usage", "--by", "reservation")
    lead = seconds(one["lead_node_hours"])
    assert max(2 * early, 2) <= lead <= 6
    assert (seconds(one["node_hours"]), one["cost"]) == (4 + lead, 4 + lead)
    assert (other["lead_node_hours"], other["cost"]) == (0, 1)
    assert one["used_node_hours"] is None and one["used_source"] is None


@pytest.mark.skipif(not releases.RELEASED_BIN.is_dir(), reason="the released programs are not built")
def test_what_a_released_peer_has_counted_stays_in_the_sums(make_site, as_nobody):
    site = releases.make(make_site, ["new", "released", "released"])
    site.alpha.configure(private=True)
    site.start()
    booked = site.alpha("create", "--nodes", "alpha:1,beta:2", "--start", "+2s", "--duration", "2s", "--accounts", "lab")["id"]
    site.alpha.shows(booked, state="finished")
    until(lambda: not any(site.claims().values()), "the claims to be charged")
    for status in 3, 0:  # while beta is released, its sums cannot be shown to a user; then it is upgraded
        rows = site.alpha("usage", "--by", "reservation")
        assert [(row["id"], row["account"], seconds(row["node_hours"]), row["used_node_hours"]) for row in rows] == [
            (None, "lab", 4, None), (booked, "lab", 2, None)]
        assert sum(seconds(row["node_hours"]) for row in site.alpha("usage", "--by", "user")) == 6
        assert [(row["account"], seconds(row["node_hours"])) for row in site.gamma("usage", "--by", "total")] == [("lab", 6)]
        assert site.alpha.run("usage", **as_nobody).returncode == status and site.alpha("usage", "--allow-partial", **as_nobody) == []
        site.beta.stop()
        site.beta.use("new")
        site.start()
