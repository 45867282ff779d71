"""Maintenance, repair, changes and jobs, on real Slurm."""

import os
import shutil
import time

from rig import epoch, iso, shards, until
from test_life import recorder

QUIET = ["-o", "/dev/null"]


def test_maintenance_of_all_holds_back_only_the_jobs_that_would_run_into_it(slurm, slurm_site):
    running = slurm.sbatch("beta", "-t", "120", "--wrap", "sleep 600")
    slurm.await_job("beta", running, "RUNNING")
    slurm.run("gamma", "scontrol", "update", "NodeName=gamma008", "State=DOWN", "Reason=test")
    works = slurm_site.alpha("maint", "--all", "--start", "+30m", "--duration", "2h")
    assert [(job["id"], job["partition"]) for job in works["affected_jobs"]] == [(running, "beta")]
    for name in slurm.names:
        native = slurm.reservations(name)[works["id"]]
        assert "MAINT" in native["Flags"] and native["Nodes"] == f"{name}[001-008]"
    long = slurm.sbatch("alpha", "-t", "60", "--wrap", "true")
    slurm.await_job("alpha", slurm.sbatch("alpha", "-t", "5", "--wrap", "true"), "COMPLETED")
    assert slurm.job("alpha", long)["JobState"] == "PENDING"
    assert slurm.job("beta", running)["JobState"] == "RUNNING"

    slurm_site.beta("alter", works["id"], "--extend", "1h", "--release", "alpha[001-004]")
    native = slurm.reservations("alpha")[works["id"]]
    assert (native["Nodes"], int(native["EndTime"])) == ("alpha[005-008]", epoch(works["end"]) + 3600) and "MAINT" in native["Flags"]
    slurm.await_job("alpha", long, "COMPLETED")


def test_a_reservation_under_maintenance_moves_elsewhere(slurm, slurm_site):
    window = ["--start", "2031-03-01T08:00Z", "--duration", "1h"]
    booked = slurm_site.alpha("create", "--nodes", 3, *window)
    works = slurm_site.alpha("maint", "--partitions", "alpha,beta", *window)
    until(lambda: slurm.everything() == {
        "alpha": {works["id"]: "alpha[001-008]"}, "beta": {works["id"]: "beta[001-008]"}, "gamma": {booked["id"]: "gamma[001-003]"}}, "it to move")


def test_a_shard_that_loses_a_node_moves_to_another_cluster(slurm, make_site, folder):
    hook, events = recorder(folder, ["degrade", "repair", "delete"])
    site = make_site(slurm=slurm, hooks=[hook]).start()
    booked = site.alpha("create", "--nodes", 8, "--start", "+1d", "--duration", "1h")
    slurm.run("alpha", "scontrol", "update", "NodeName=alpha003", "State=DOWN", "Reason=test")
    expected = {"beta": {booked["id"]: "beta[001-008]"}}
    until(lambda: slurm.everything() == expected, "the replacement")
    site.gamma("delete", booked["id"])
    until(lambda: events() and events()[-1]["event"] == "delete", "the last event")
    assert [event["event"] for event in events()] == ["degrade", "repair", "delete"]


def test_a_drained_node_stays_while_it_runs_a_job(slurm, slurm_site):
    booked = slurm_site.alpha("create", "--nodes", 2, "--duration", "1h")
    job = slurm_site.alpha("submit", booked["id"], "--", *QUIET, "-w", "alpha001", "--wrap", "sleep 600")["job"]
    slurm.await_job("alpha", job, "RUNNING")
    slurm.run("alpha", "scontrol", "update", "NodeName=alpha001", "State=DRAIN", "Reason=test")
    assert shards(slurm_site.beta.shows(booked["id"], state="degraded")) == shards(booked)
    assert slurm_site.beta.fails(1, "alter", booked["id"], "--hosts", "alpha[002-003]")["code"] == "has_jobs"
    slurm.run("alpha", "scancel", job)
    assert shards(slurm_site.beta.shows(booked["id"], state="running")) == {"alpha": "alpha[002-003]"}


def test_jobs_do_not_notice_a_reservation_that_grows(slurm, slurm_site):
    booked = slurm_site.alpha("create", "--nodes", 2, "--duration", "1h")
    jobs = [slurm_site.beta("submit", booked["id"], "--", *QUIET, *flags, "--wrap", "sleep 600")["job"] for flags in (["-N2"], ["--hold"])]
    started = slurm.await_job("alpha", jobs[0], "RUNNING")["StartTime"]
    grown = slurm_site.gamma("alter", booked["id"], "--nodes", 20, "--extend", "1h")
    assert slurm.everything() == {name: {booked["id"]: nodes} for name, nodes in shards(grown).items()} and len(grown["shards"]) == 3
    assert {int(slurm.reservations(name)[booked["id"]]["EndTime"]) for name in slurm.names} == {epoch(booked["end"]) + 3600}
    assert [(job["id"], job["state"]) for job in sorted(slurm_site.gamma("jobs", booked["id"]), key=lambda job: int(job["id"]))] == [
        (jobs[0], "running"), (jobs[1], "pending")]
    assert slurm.job("alpha", jobs[0])["StartTime"] == started


def test_a_new_window_keeps_the_queued_jobs(slurm, slurm_site):
    booked = slurm_site.alpha("create", "--nodes", 2, "--start", "+1h", "--duration", "2h")
    job = slurm_site.beta("submit", booked["id"], "--", *QUIET, "--wrap", "true")["job"]
    moved = slurm_site.beta("alter", booked["id"], "--start", "+2h")
    assert int(slurm.reservations("alpha")[booked["id"]]["StartTime"]) == epoch(moved["start"])
    slurm_site.beta("alter", booked["id"], "--start", "now")
    assert slurm.await_job("alpha", job, "COMPLETED")["Reservation"] == booked["id"]


def test_delete_and_move_say_what_becomes_of_jobs(slurm, slurm_site):
    alpha = slurm_site.alpha
    booked = alpha("create", "--nodes", 1, "--start", "+1h", "--duration", "1h")
    queued = [alpha("submit", booked["id"], "--", *QUIET, "--hold", "--wrap", "true")["job"] for _ in range(2)]
    for command in ["delete", booked["id"]], ["move", booked["id"], "--to", "beta"]:
        assert sorted(job["id"] for job in alpha.fails(1, *command)["jobs"]) == sorted(queued)
    assert len(alpha("move", booked["id"], "--to", "beta", "--dry-run")["affected_jobs"]) == 2
    assert slurm.everything() == {"alpha": {booked["id"]: "alpha001"}}

    alpha("move", booked["id"], "--to", "beta", "--jobs", "detach")
    assert slurm.everything() == {"beta": {booked["id"]: "beta001"}}
    for job in queued:
        assert slurm.job("alpha", job)["JobState"] == "PENDING" and "Reservation" not in slurm.job("alpha", job)

    job = alpha("submit", booked["id"], "--", *QUIET, "--wrap", "true")["job"]
    alpha("delete", booked["id"], "--jobs", "cancel")
    assert slurm.everything() == {} and slurm.job("beta", job)["JobState"] == "CANCELLED"


def test_a_job_that_was_just_submitted_counts_where_looks_are_slow(slurm, make_site, folder):
    (folder / "squeue").write_text(f'#!/bin/sh\nsleep 0.3\nexec {shutil.which("squeue")} "$@"\n')
    (folder / "squeue").chmod(0o755)
    site = make_site(slurm=slurm)
    site.alpha.env = {"PATH": f"{folder}:{os.environ['PATH']}"}
    booked = site.start().alpha("create", "--nodes", 1, "--start", "+1h", "--duration", "1h")
    for count in range(1, 4):
        site.alpha("submit", booked["id"], "--", *QUIET, "--wrap", "true")
        assert len(site.alpha.fails(1, "delete", booked["id"])["jobs"]) == count


def test_running_jobs_on_two_servers_become_one_reservation(slurm, slurm_site):
    jobs = {name: slurm.sbatch(name, "-w", nodes, "-t", "20", "--wrap", "sleep 600") for name, nodes in [("alpha", "alpha[003-004]"), ("beta", "beta007")]}
    started = {name: slurm.await_job(name, job, "RUNNING")["StartTime"] for name, job in jobs.items()}
    assert slurm_site.gamma.fails(1, "create", "--job", "99999@alpha", "--duration", "1h")["code"] == "unknown_job"
    booked = slurm_site.gamma("create", *[f"--job={job}@{name}" for name, job in jobs.items()], "--duration", "1h")
    assert (booked["id"][0], booked["kind"], shards(booked)) == ("J", "job", {"alpha": "alpha[003-004]", "beta": "beta007"})
    for name, job in jobs.items():
        seen = slurm.job(name, job)
        assert (seen["JobState"], seen["StartTime"], seen["Reservation"]) == ("RUNNING", started[name], booked["id"])
    slurm.run("alpha", "scancel", jobs["alpha"])
    rerun = slurm_site.gamma("submit", booked["id"], "--", *QUIET, "-N2", "--wrap", "true")["job"]
    assert slurm.await_job("alpha", rerun, "COMPLETED")["NodeList"] == "alpha[003-004]"


def test_submit_each_is_all_or_none_and_tells_every_job_its_place(slurm, slurm_site, folder):
    booked = slurm_site.alpha("create", "--nodes", "alpha:2,gamma:1", "--duration", "1h")
    script = f'#!/bin/sh\necho "$RESV_SHARD_COUNT $RESV_SHARD_HOSTS $RESV_HOSTS $SLURM_JOB_NUM_NODES" >{folder}/rank$RESV_SHARD_RANK\n'
    for job in slurm_site.beta("submit", booked["id"], "--each", "--", *QUIET, "--export=NONE", text_in=script):
        slurm.await_job(job["partition"], job["job"], "COMPLETED")
    assert (folder / "rank0").read_text() == "2 alpha[001-002] alpha[001-002],gamma001 2\n"
    assert (folder / "rank1").read_text() == "2 gamma001 alpha[001-002],gamma001 1\n"

    error = slurm_site.beta.fails(1, "submit", booked["id"], "--each", "--", *QUIET, "-w", "alpha001", "--wrap", "true")
    assert error["message"].startswith("gamma:") and slurm_site.beta("jobs", booked["id"]) == []


def test_an_idle_reservation_is_given_back_but_not_a_busy_one(slurm, slurm_site):
    busy = slurm_site.alpha("create", "--nodes", 1, "--duration", "1h")
    slurm_site.alpha("submit", busy["id"], "--", *QUIET, "--wrap", "sleep 600")
    slurm_site.alpha("alter", busy["id"], "--release-idle", "1s")
    idle = slurm_site.alpha("create", "--nodes", "alpha:1,beta:1", "--duration", "1h", "--release-idle", "3s")
    slurm_site.gamma("wait", idle["id"], "--state", "finished")
    until(lambda: slurm.everything() == {"alpha": {busy["id"]: "alpha001"}}, "its natives to go")


def test_each_occurrence_is_a_native_and_a_series_can_shift_onto_itself(slurm, make_site):
    slurm_site = make_site(slurm=slurm, native_names="id").start()
    start = int(time.time()) + 3600
    series = slurm_site.alpha("create", "--hosts", "alpha001", "--start", iso(start), "--duration", "1h", "--repeat", "daily;COUNT=3")
    slurm_site.alpha("alter", series["id"], "--start", iso(start + 86400))
    assert {name: int(row["StartTime"]) for name, row in slurm.reservations("alpha").items()} == {
        f"{series['id']}.{day}": start + day * 86400 for day in (1, 2, 3)}
    assert slurm_site.beta("route", series["id"])["native"] == f"{series['id']}.1"
