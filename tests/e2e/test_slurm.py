"""Booking on real Slurm, and keeping Slurm as the calendar says."""

import os
import signal
import time

from rig import iso, shards, until


def tomorrow():
    return int(time.time()) + 86400


def test_books_22_of_24_nodes_around_a_foreign_reservation(slurm, slurm_site):
    start = tomorrow()
    slurm.reserve("beta", "theirs", "beta[003-004]", start - 600, start + 600)
    window = ["--start", iso(start), "--duration", "4h"]

    error = slurm_site.alpha.fails(1, "create", "--nodes", 24, *window)
    assert "beta:  6 of 8 free (reservation theirs has 2 until" in error["message"]
    assert f"Try --start {iso(start + 600)}, or --nodes 22." in error["message"]
    assert slurm.everything() == {"beta": {"theirs": "beta[003-004]"}}

    booked = slurm_site.alpha("create", "--nodes", 22, "--users", "games,daemon", *window)
    expected = {"alpha": "alpha[001-008]", "beta": "beta[001-002,005-008]", "gamma": "gamma[001-008]"}
    assert shards(booked) == expected
    for name, nodes in expected.items():
        native = slurm.reservations(name)[booked["id"]]
        assert (native["Nodes"], native["StartTime"], native["EndTime"]) == (nodes, str(start), str(start + 4 * 3600))
        assert native["Users"] == "daemon,games"

    slurm_site.gamma("delete", booked["id"])
    assert slurm.everything() == {"beta": {"theirs": "beta[003-004]"}}


def test_a_job_submitted_at_one_peer_runs_at_another(slurm, slurm_site, folder):
    slurm_site.alpha("create", "--nodes", "beta:3,gamma:1", "--duration", "1h", "--name", "run")
    assert slurm_site.alpha("route", "run", "--nodes", 2) == {"partition": "beta", "native": "run", "queue": "main"}
    assert slurm_site.alpha.fails(1, "route", "run", "--nodes", 4)["code"] == "no_shard_fits"

    script = folder / "job.sh"
    script.write_text("#!/bin/sh\n#SBATCH -N 2\necho $SLURM_CLUSTER_NAME $SLURM_JOB_RESERVATION $1\n")
    sent = slurm_site.alpha("submit", "run", "--", "-o", folder / "out", script, "a")
    slurm.await_job("beta", sent["job"], "COMPLETED")
    assert (folder / "out").read_text() == "beta run a\n"
    assert slurm_site.alpha.fails(1, "submit", "run", "--", "--nodes=4", "--wrap", "true")["code"] == "no_shard_fits"


def test_down_drained_and_busy_nodes_are_not_offered(slurm, slurm_site):
    slurm.run("alpha", "scontrol", "update", "NodeName=alpha001", "State=DOWN", "Reason=a State=IDLE b")
    slurm.run("alpha", "scontrol", "update", "NodeName=alpha002", "State=DRAIN", "Reason=test")
    slurm.await_job("alpha", slurm.sbatch("alpha", "-w", "alpha003", "-t", "30", "--wrap", "sleep 600"), "RUNNING")
    error = slurm_site.beta.fails(1, "create", "--nodes", "alpha:6", "--duration", "1h")
    assert "alpha001 down, alpha002 drained" in error["message"] and "job " in error["message"]
    assert shards(slurm_site.beta("create", "--nodes", "alpha:5", "--duration", "1h")) == {"alpha": "alpha[004-008]"}
    later = slurm_site.beta("create", "--nodes", "alpha:6", "--start", "+2h", "--duration", "1h", "--queue", "main")
    assert shards(later) == {"alpha": "alpha[003-008]"}
    assert "no such queue 'other'" in slurm_site.beta.fails(1, "create", "--nodes", 1, "--duration", "1h", "--queue", "other")["message"]


def test_nothing_is_booked_on_top_of_someone_elses_maintenance(slurm, slurm_site):
    slurm.run("alpha", "scontrol", "create", "reservation", "ReservationName=works", "Users=root", "Nodes=ALL",
              "StartTime=now", "Duration=60", "Flags=MAINT")
    assert "maintenance works" in slurm_site.alpha.fails(1, "create", "--nodes", "alpha:1", "--duration", "1h")["message"]


def test_an_unknown_user_is_refused_and_leaves_nothing(slurm, slurm_site):
    error = slurm_site.alpha.fails(1, "create", "--nodes", 12, "--duration", "1h", "--users", "no-such-user")
    assert "there is no user no-such-user" in error["message"]
    until(lambda: not slurm.everything(), "the holds to go")


def test_groups_alone_and_mixed_with_users(slurm, slurm_site):
    booked = slurm_site.alpha("create", "--nodes", 1, "--start", "+1d", "--duration", "1h", "--users", "@daemon")
    assert slurm.reservations("alpha")[booked["id"]]["Groups"] == "daemon"
    slurm_site.alpha("alter", booked["id"], "--users", "@daemon,games")
    assert slurm.reservations("alpha")[booked["id"]]["Users"] == "daemon,games"


def test_puts_back_what_someone_removed_or_changed(slurm, slurm_site):
    booked = slurm_site.alpha("create", "--nodes", 10, "--start", "+1d", "--duration", "1h", "--users", "games")
    before = slurm.everything()
    other = next(name for name in shards(booked) if name != "alpha")
    slurm.run("alpha", "scontrol", "delete", f"ReservationName={booked['id']}")
    slurm.run(other, "scontrol", "update", f"ReservationName={booked['id']}", f"Nodes={other}008", "Users=daemon")
    until(lambda: slurm.everything() == before, "the natives to be put back")
    assert slurm.reservations(other)[booked["id"]]["Users"] == "games"


def test_removes_its_own_leftover_but_not_a_lookalike(slurm, slurm_site):
    start = tomorrow()
    slurm.reserve("beta", "R1.alpha", "beta008", start, start + 60)
    booked = slurm_site.alpha("create", "--nodes", "beta:2", "--start", iso(start), "--duration", "1h")
    assert booked["id"] != "R1.alpha"
    slurm_site.alpha("delete", booked["id"])
    slurm_site.beta.stop()  # What it finds after a restart of slurmctld may have come back from an older state.
    slurm.restart("beta")
    slurm.reserve("beta", booked["id"], "beta001", start, start + 60)
    slurm_site.beta.start()
    until(lambda: slurm.everything() == {"beta": {"R1.alpha": "beta008"}}, "the leftover to go")


def test_what_slurmctld_forgets_comes_back(slurm, slurm_site):
    ids = [slurm_site.beta("create", "--nodes", "alpha:1", "--start", "+1d", "--duration", "1h")["id"] for _ in range(4)]
    before = slurm.everything()
    slurm.stop("alpha")
    for state in (slurm.folder / "alpha" / "state").glob("resv_state*"):
        state.unlink()
    slurm.rig("ctld", "alpha")
    until(lambda: slurm.everything() == before, "the natives to come back")
    assert sorted(before["alpha"]) == sorted(ids)


def test_a_hung_slurmctld_shows_in_status_and_stalls_nothing_else(slurm, slurm_site):
    def alpha_state():
        return slurm_site.beta("status")["peers"][0]
    os.kill(slurm.controller("alpha"), signal.SIGSTOP)
    try:
        until(lambda: not alpha_state()["scheduler_up"], "status to show it")
        assert alpha_state()["up"] and "scheduler" in slurm_site.alpha.run("status").stdout
        assert set(shards(slurm_site.alpha("create", "--nodes", 16, "--duration", "1h"))) == {"beta", "gamma"}
        assert "alpha: its scheduler" in slurm_site.alpha.fails(1, "create", "--nodes", 1, "--duration", "1h")["message"]
    finally:
        os.kill(slurm.controller("alpha"), signal.SIGCONT)
    until(lambda: alpha_state()["scheduler_up"], "it to answer again")
    assert set(shards(slurm_site.alpha("create", "--nodes", 1, "--duration", "1h"))) == {"alpha"}


def test_a_lost_data_folder_loses_no_native(slurm, slurm_site):
    alpha, beta = slurm_site.alpha, slurm_site.beta
    window = ["--start", "+1d", "--duration", "1h", "--users", "games"]
    spanning = [alpha("create", "--nodes", "alpha:2,beta:1,gamma:1", *window) for _ in range(2)]
    local = alpha("create", "--nodes", "alpha:2", *window)
    gone = alpha("create", "--nodes", "alpha:1", *window)
    alpha("delete", gone["id"])
    assert {booked["owner"] for booked in spanning} == {"alpha"}
    before = slurm.everything()
    log = slurm.folder / "alpha" / "log" / "slurmctld.log"
    deletions = log.read_text().count("delete_reservation")

    alpha.kill()
    for path in (alpha.folder / "data").iterdir():
        path.unlink()
    (alpha.folder / "data").rmdir()
    alpha("restore", "--lost")
    alpha.start()
    slurm_site.settle()

    until(lambda: slurm_site.claims()["alpha"] == 3, "alpha to hold its shards again")
    for booked in [*spanning, local]:
        again = beta.shows(booked["id"], state="confirmed")
        assert (shards(again), again["start"], again["users"]) == (shards(booked), booked["start"], ["games"])
    assert slurm.everything() == before
    assert log.read_text().count("delete_reservation") == deletions
    assert alpha("create", "--nodes", "alpha:1", *window)["id"] not in [b["id"] for b in (*spanning, local, gone)]

    # Its new seats count: it and one other peer are a majority.
    for booked in spanning:
        until(lambda: "jury" in beta.actions(booked["id"]), "alpha to be seated again")
    slurm_site.gamma.kill()
    for booked in [*spanning, local]:
        alpha("delete", booked["id"])
    assert len(slurm.reservations("alpha")) == 1
