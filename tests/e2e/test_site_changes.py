"""Names, series, what a change does to jobs, and changes made by hand, on the production site."""

import os
import pty
import subprocess
import time

from rig import epoch, iso, until
from site_rig import SCRIPT

ANA = ("--users", "ana")


def sleeper(site, name, *arguments, cluster="alpha"):
    return site.slurm.sbatch(cluster, "--reservation", name, *arguments, "--wrap", "sleep 1000", user="ana")


def outcomes(result):
    return {job["id"]: job["outcome"] for job in result["affected_jobs"]}


def test_the_name_works_on_every_cluster_and_follows_a_change(production):
    alpha, slurm = production.alpha, production.slurm
    slurm.reserve("gamma", "climate", "c04", int(time.time()) + 9000, int(time.time()) + 9600)
    booked = alpha("create", "--nodes", "alpha:2,beta:1,gamma:1", "--duration", "1h", "--name", "climate", *ANA)
    assert {shard["partition"]: shard["native"] for shard in booked["shards"]} == {"alpha": "climate", "beta": "climate", "gamma": booked["id"]}
    running, waiting = sleeper(production, "climate", "-t", 30), sleeper(production, "climate", "-t", 30, "--hold")
    slurm.await_job("beta", sleeper(production, "climate", "-t", 30, cluster="beta"), "RUNNING")
    slurm.await_job("alpha", running, "RUNNING")
    assert "denied" in slurm.refuses("alpha", "--reservation", "climate", "--wrap", "true", user="bob")

    alpha("alter", "climate", "--name", "weather")
    until(lambda: all(set(slurm.reservations(name)) == {"weather"} for name in ("alpha", "beta")), "the new name")
    jobs = slurm.jobs("alpha")
    assert (jobs[running]["JobState"], jobs[waiting]["Reason"]) == ("RUNNING", "JobHeldUser")
    assert jobs[running]["Reservation"] == jobs[waiting]["Reservation"] == "weather"
    assert int(slurm.reservations("alpha")["weather"]["EndTime"]) == epoch(booked["end"])

    # A name that resv has given up is anyone's.
    alpha("delete", "weather", "--jobs", "cancel")
    slurm.reserve("alpha", "weather", "a08", int(time.time()) + 9000, int(time.time()) + 9600)
    assert alpha("create", "--nodes", 1, "--duration", "1h", "--name", "weather", *ANA)["shards"][0]["native"] != "weather"
    assert slurm.reservations("alpha")["weather"]["Nodes"] == "a08" and slurm.reservations("gamma")["climate"]["Nodes"] == "c04"


def test_a_series_has_one_name_and_its_queued_jobs_wait_for_the_next(production):
    alpha, slurm = production.alpha, production.slurm
    booked = alpha("create", "--nodes", 1, "--duration", "1h", "--repeat", "daily;COUNT=4", "--name", "class", "--users", "@students")
    assert {occurrence["shards"][0]["native"] for occurrence in booked["occurrences"]} == {"class"}
    starts = [epoch(occurrence["start"]) for occurrence in booked["occurrences"]]
    job = slurm.sbatch("alpha", "--reservation", "class", "-t", 5, "--begin", "now+20", "--wrap", "true", user="s1")

    def waits_for(start):
        native, queued = slurm.reservations("alpha").get("class"), slurm.jobs("alpha")[job]
        return native and int(native["StartTime"]) == start and queued["Reservation"] == "class" and queued["JobState"] == "PENDING"

    alpha("alter", "class", "--occurrence", iso(starts[0]), "--end", "+3s")
    until(lambda: waits_for(starts[1]), "the job to wait for the second occurrence")
    skipped = alpha("delete", "class", "--occurrence", iso(starts[1]))
    assert "next occurrence" in outcomes(skipped)[job]
    until(lambda: waits_for(starts[2]), "the job to wait for the third occurrence")
    assert [queued["id"] for queued in alpha("jobs", "class")] == [job]
    slurm.run("alpha", "scontrol", "update", f"JobId={job}", "StartTime=now")
    alpha("alter", "class", "--occurrence", iso(starts[2]), "--start", "now")
    slurm.await_job("alpha", job, "COMPLETED")


def test_a_job_that_names_no_limit_starts_though_its_nodes_are_booked_afterwards(production):
    alpha, slurm = production.alpha, production.slurm
    alpha("create", "--nodes", "gamma:2", "--duration", "2h", "--repeat", "daily;COUNT=2", "--name", "lab", "--users", "@students")
    full = alpha("create", "--nodes", "alpha:2", "--duration", "2h", "--name", "full", *ANA)
    alpha("maint", "--partitions", "alpha", "--start", full["end"], "--duration", "1h")
    homework = slurm.sbatch("gamma", "--reservation", "lab", "--wrap", "sleep 1000", user="s1")
    plain, chosen = sleeper(production, "full"), sleeper(production, "full", "-t", 300)
    assert slurm.await_job("gamma", homework, "RUNNING")["TimeLimit"] == "02:00:00"
    assert slurm.await_job("alpha", plain, "RUNNING")["TimeLimit"] in ("01:57:00", "01:58:00", "01:59:00")
    assert slurm.await_job("alpha", chosen, "PENDING")["TimeLimit"] == "05:00:00"


def at_a_terminal(site, answer, *arguments):
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    result = subprocess.run([SCRIPT, "on", site.folder, "head1", "ops", "resv " + " ".join(arguments)], stdin=theirs, stderr=theirs,
                            stdout=subprocess.DEVNULL, timeout=60, check=False)
    screen = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    return result.returncode, screen


def test_a_change_says_what_it_does_to_jobs(production):
    alpha, slurm = production.alpha, production.slurm
    booked = alpha("create", "--nodes", 3, "--duration", "2h", "--name", "long", *ANA)
    running, wide = sleeper(production, "long", "-t", 100), sleeper(production, "long", "-N", 3, "-t", 5, "--hold")
    slurm.await_job("alpha", running, "RUNNING")

    def end():
        return int(slurm.reservations("alpha")["long"]["EndTime"])

    shorter = ("alter", "long", "--duration", "30m")
    assert list(outcomes(alpha(*shorter, "--dry-run"))) == [running]
    assert "killed" in alpha.run(*shorter, "--dry-run").stdout
    assert "never start" in outcomes(alpha("alter", "long", "--nodes", 2, "--dry-run"))[wide]
    assert "affected_jobs" not in alpha("alter", "long", "--extend", "1h", "--dry-run")
    refusal = alpha.fails(1, *shorter, "--jobs", "refuse")
    assert refusal["code"] == "has_jobs" and f"{running}@alpha" in refusal["message"]
    status, screen = at_a_terminal(production, b"n\n", *shorter)
    assert status == 1 and f"{running}@alpha" in screen and end() == epoch(booked["end"])
    assert at_a_terminal(production, b"y\n", *shorter)[0] == 0 and end() == epoch(booked["start"]) + 1800
    assert f"{running}@alpha" in alpha("history", "long")[-1]["detail"]
    assert "killed" in outcomes(alpha("alter", "long", "--duration", "10m"))[running]


def test_a_job_with_no_limit_has_its_node_only_until_its_reservation_ends(production):
    production.sh("head3", "root", "scontrol update PartitionName=normal MaxTime=UNLIMITED")
    production.gamma("create", "--hosts", "c01", "--duration", "1h", "--name", "open", *ANA)
    job = sleeper(production, "open", cluster="gamma")
    assert production.slurm.await_job("gamma", job, "RUNNING")["TimeLimit"] in ("UNLIMITED", "365-00:00:00")
    later = production.gamma("create", "--hosts", "c01", "--start", "+1d", "--duration", "1h", "--name", "later", *ANA)
    assert later["state"] == "confirmed" and production.slurm.reservations("gamma")["later"]["Nodes"] == "c01"


def test_maintenance_is_extended_while_a_scheduler_is_down(production):
    alpha, slurm = production.alpha, production.slurm
    works = alpha("maint", "--all", "--duration", "1h", "--name", "works")
    slurm.stop("beta")
    longer = alpha("alter", "works", "--extend", "2h")
    assert [shard["partition"] for shard in longer["shards"] if shard.get("absent")] == ["beta"]
    assert all(int(slurm.reservations(name)["works"]["EndTime"]) == epoch(longer["end"]) for name in ("alpha", "gamma"))
    assert "--allow-absent" in alpha.fails(1, "alter", "works", "--duration", "90m")["message"]
    end = epoch(alpha("alter", "works", "--duration", "90m", "--allow-absent")["end"])
    slurm.start("beta")
    until(lambda: int(slurm.reservations("beta")["works"]["EndTime"]) == end, "beta to have the new end")
    until(lambda: not any(shard.get("absent") for shard in alpha("show", works["id"])["shards"]), "beta to take it up")


def test_what_is_changed_by_hand_stands_or_is_in_the_history(production):
    alpha, slurm = production.alpha, production.slurm
    works = alpha("maint", "--partitions", "beta,gamma", "--duration", "1h", "--name", "works")
    alpha("create", "--nodes", "alpha:2", "--duration", "1h", "--name", "plain", *ANA)
    longer = epoch(works["end"]) + 7200
    slurm.run("beta", "scontrol", "update", "ReservationName=works", f"EndTime=uts{longer}")
    assert "beta: extended by hand" in alpha.shows("works", state="degraded")["degraded_reason"]
    assert "extended by hand" in alpha.run("doctor").stdout
    assert "works" in alpha.fails(1, "create", "--nodes", "beta:1", "--start", "+90m", "--duration", "10m", *ANA)["message"]
    production.beta.stop()
    production.beta.start()
    alpha("alter", "works", "--extend", "1h")
    assert int(slurm.reservations("beta")["works"]["EndTime"]) == longer
    alpha("alter", "works", "--end", iso(longer))
    alpha.shows("works", state="running")

    def undone():
        return [entry["detail"] for entry in alpha("history", "plain") if entry["action"] == "undo"]

    for change, words in ((("update", "Users=bob"), "admitted bob"), (("update", "Nodes=a05"), "had the nodes a05"), (("delete",), "was missing")):
        slurm.run("alpha", "scontrol", change[0], "ReservationName=plain", *change[1:])
        until(lambda: any(words in detail for detail in undone()), f"'{words}' in the history")
        assert words in alpha.log()
    slurm.run("alpha", "scontrol", "update", "ReservationName=plain", "Flags=MAINT")
    until(lambda: any("was marked as maintenance" in detail for detail in undone()), "the replacement in the history")
    until(lambda: slurm.reservations("alpha").get("plain", {}).get("Users") == "ana", "the new native")
    slurm.run("alpha", "scontrol", "update", "ReservationName=plain", "Flags=FLEX")
    until(lambda: any("was flexible" in detail for detail in undone()), "the flag in the history")
    assert "FLEX" not in slurm.reservations("alpha")["plain"]["Flags"]
    slurm.run("alpha", "scontrol", "update", "ReservationName=plain", "Flags=NO_HOLD_JOBS_AFTER")
    assert "Flags=NO_HOLD_JOBS_AFTER_END was added by hand" in alpha.shows("plain", state="degraded")["degraded_reason"]
    assert [slurm.reservations("alpha")["plain"][key] for key in ("Users", "Nodes", "PartitionName")] == ["ana", "a[01-02]", "batch"]
    alpha("alter", "works", "--end", "now")
    until(lambda: not slurm.reservations("beta"), "the maintenance to end")


def test_what_the_scheduler_refuses_for_good_shows_everywhere(production):
    alpha = production.alpha
    production.sh("db", "root", "sacctmgr -iQ add account brief cluster=alpha")
    production.afterwards("db", "root", "sacctmgr -iQ delete account brief || true")
    booking = ("create", "--nodes", "alpha:1", "--duration", "1h", "--name", "brief", "--accounts", "brief,climate")
    until(lambda: alpha.run(*booking).returncode == 0, "the account")
    production.sh("db", "root", "sacctmgr -iQ delete account brief")
    until(lambda: "Account=brief " not in production.slurm.run("alpha", "scontrol", "show", "assoc_mgr", "flags=assoc"), "alpha to learn of it")
    production.slurm.run("alpha", "scontrol", "delete", "ReservationName=brief")
    words = alpha.shows("brief", state="degraded")["degraded_reason"]
    assert "the scheduler refuses it" in words and "account" in words.lower()
    assert "refused an operation" in alpha.log() and "the scheduler refuses it" in production.beta.run("doctor").stdout
