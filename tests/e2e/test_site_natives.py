"""What the Slurm driver does with natives and the jobs in them."""

import pytest

from rig import until
from test_site_access import accounting, book, native, release, start_job


def where(site):
    return {job: (row["Reservation"].split(",")[0], row["Partition"], row["Reason"].startswith("JobHeld"))
            for job, row in site.slurm.jobs("alpha").items()}


def test_each_job_follows_its_reservation_to_a_new_name_and_queue_and_goes_with_it(production):
    site, alpha, slurm = production, production.alpha, production.slurm
    booked, _ = (book(alpha, "--hosts", host, "--users", "ana", "--name", name) for host, name in (("a01", "old"), ("a02", "other")))

    def queue(reservation, *arguments):
        return slurm.sbatch("alpha", "--reservation", reservation, "--begin", "now+30minutes", "-t", 5, *arguments, "--wrap", "true", user="ana")
    running, array, either = start_job(site, "old", "ana"), queue("old", "-a", "1-7:2%2"), queue("other,old")
    slurm.run("alpha", "scontrol", "update", f"JobId={array}_3", "ReservationName=other")
    slurm.run("alpha", "scontrol", "hold", f"{array}_5", user="ana")
    slurm.run("alpha", "scontrol", "hold", f"{array}_7")

    def expected(queue):
        return {f"{array}_1": ("new", queue, False), f"{array}_3": ("other", "batch", False), f"{array}_5": ("new", queue, True),
                f"{array}_7": ("new", queue, True)}
    alpha("alter", booked["id"], "--name", "new")
    until(lambda: set(slurm.reservations("alpha")) == {"new", "other"} and slurm.reservations("alpha")["new"]["State"] == "ACTIVE", "the new name")
    assert where(site) == {**expected("batch"), running: ("new", "batch", False), either: ("new", "batch", False)}
    assert slurm.jobs("alpha")[running]["JobState"] == "RUNNING"

    slurm.run("alpha", "scancel", running)
    until(lambda: running not in where(site), "the job to end")
    alpha("alter", booked["id"], "--hosts", "g01")
    until(lambda: where(site).items() >= expected("gpu").items(), "the jobs to follow to the queue gpu")
    if release(site) >= (23, 11):  # Older ones have ceased to show its second choice.
        alpha("delete", booked["id"], "--jobs", "cancel")
        until(lambda: {job: place[0] for job, place in where(site).items()} == {f"{array}_3": "other", either: "other"}, "only its own jobs to go")


def test_a_poll_sees_only_its_own_cluster_and_only_pings_one_that_is_down(production):
    site, alpha, slurm = production, production.alpha, production.slurm
    site.sh("head1", "root", "echo FederationParameters=fed_display >>/etc/slurm/slurm.conf")
    accounting(site, ["add federation both clusters=alpha,beta"], ["delete federation both"])
    until(lambda: "Sibling:" in slurm.run("alpha", "scontrol", "show", "federation"), "the federation")
    booked = book(alpha, "--nodes", "alpha:1,beta:1", "--users", "ana")
    job = slurm.sbatch("beta", "--reservation", native(booked), "--hold", "--wrap", "true", user="ana")
    until(lambda: job in slurm.run("alpha", "squeue", "-h", "-o", "%i").split(), "alpha's squeue to show beta's job")
    assert [(found["partition"], found["id"]) for found in alpha("jobs", booked["id"])] == [("beta", job)]
    assert alpha("status")["peers"][0]["node_count"] == 14

    alpha.configure(scheduler={**alpha.settings()["scheduler"], "timeout": "2s"})
    alpha.reload()
    slurm.stop("alpha")
    until(lambda: "at head1 is DOWN" in (alpha("status")["peers"][0]["scheduler_error"] or ""), "a ping")


def test_a_native_that_another_site_has_marked_is_left_alone(production):
    site, alpha, slurm = production, production.alpha, production.slurm
    if release(site) < (23, 2):
        pytest.skip("this Slurm keeps no comments")
    booked = book(alpha, "--hosts", "a01", "--users", "ana")
    name = native(booked)
    assert slurm.reservations("alpha")[name]["Comment"].startswith("resv:site-")
    alpha.stop()
    slurm.run("alpha", "scontrol", "delete", f"Reservation={name}")
    slurm.run("alpha", "scontrol", "create", f"Reservation={name}", "Users=bob", "Nodes=a05", "StartTime=now", "Duration=60", f"Comment=resv:far:{name}")
    alpha.start()
    until(lambda: name in alpha.run("doctor").stdout, "doctor to show it")
    alpha("delete", booked["id"])
    site.settle()
    assert {key: row["Users"] for key, row in slurm.reservations("alpha").items()} == {name: "bob"}
