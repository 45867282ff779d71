"""Parts of nodes, licences and urgent work on the production site. Slurm says what ordinary users' jobs got."""

import time

from rig import shards, until
from test_site_access import book, native


def start(site, user, *flags, cluster="alpha"):
    job = site.slurm.sbatch(cluster, "-t", 30, *flags, "--wrap", "exec sleep 1000", user=user)
    site.slurm.await_job(cluster, job, "RUNNING")
    return job


def waits(site, user, *flags, cluster="alpha"):
    """Whether Slurm has looked at such a job, and left it in the queue."""
    job = site.slurm.sbatch(cluster, "-t", 30, *flags, "--wrap", "exec sleep 1000", user=user)
    seen = until(lambda: ((found := site.slurm.job(cluster, job))["JobState"] != "PENDING" or found["Reason"] != "None") and found, "Slurm's verdict")
    site.slurm.run(cluster, "scancel", job)
    return seen["JobState"] == "PENDING"


def reserves_gpus(site):
    return site.slurm.run("alpha", "sinfo", "--version").split()[1] >= "23.11"


def test_two_classes_share_a_node_and_an_outsider_runs_on_the_rest(production):
    alpha, slurm = production.alpha, production.slurm
    first = book(alpha, "--nodes", "alpha:1", "--queue", "batch", "--share", "cpus=8", "--users", "s1", "--name", "first")
    second = book(alpha, "--nodes", "alpha:1", "--queue", "batch", "--share", "cpus=16", "--users", "s2", "--name", "second")
    node = shards(first)["alpha"]
    assert shards(second) == {"alpha": node}
    jobs = [start(production, "s1", "--reservation=first", "-n", 8), start(production, "bob", "-w", node, "-n", 8)]
    assert waits(production, "bob", "-w", node, "-n", 1) and waits(production, "s1", "--reservation=first", "-n", 1)
    jobs.append(start(production, "s2", "--reservation=second", "-n", 16))
    assert {slurm.job("alpha", job)["NodeList"] for job in jobs} == {node}
    more = ["create", "--hosts", node, "--duration", "1h", "--dry-run"]
    until(lambda: "CPUs" in alpha.run(*more, "--share", "cpus=1").stderr, "resv to see the outsider's job")
    assert alpha.fails(1, *more, "--start", "+40m")["code"] == "does_not_fit"
    assert shards(alpha(*more, "--start", "+40m", "--share", "cpus=8")) == {"alpha": node}
    assert "while jobs run" in alpha.fails(1, "alter", "first", "--share", "cpus=4")["message"]
    assert "memory" in alpha.fails(1, "create", "--nodes", 1, "--share", "memory=1G", "--duration", "1h")["message"]


def test_a_share_grows_and_keeps_its_queued_job(production):
    alpha, slurm = production.alpha, production.slurm
    book(alpha, "--hosts", "a01", "--share", "cpus=4", "--users", "ana", "--name", "class")
    job = slurm.sbatch("alpha", "--reservation=class", "-t", 5, "-n", 4, "--hold", "--wrap", "exec sleep 1000", user="ana")
    alpha("alter", "class", "--share", "cpus=12")
    until(lambda: slurm.reservations("alpha").get("class", {}).get("CoreCnt") == "12" and slurm.job("alpha", job).get("Reservation") == "class",
          "the new cores")
    slurm.run("alpha", "scontrol", "release", job, user="ana")
    assert slurm.await_job("alpha", job, "RUNNING")["Reservation"] == "class"
    start(production, "ana", "--reservation=class", "-n", 8)
    assert list(slurm.reservations("alpha")) == ["class"]


def test_gpus_are_shared_where_slurm_can_reserve_them(production):
    alpha = production.alpha
    gpus = ["--nodes", "alpha:1", "--queue", "gpu", "--share"]
    if not reserves_gpus(production):
        assert "23.11" in alpha.fails(1, "create", *gpus, "gpus=1", "--duration", "1h")["message"]
        return
    first = book(alpha, *gpus, "cpus=4,gpus=1", "--users", "s1", "--name", "first")
    second = book(alpha, *gpus, "cpus=4,gpus=a100:2", "--users", "s2", "--name", "second")
    node = shards(first)["alpha"]
    assert shards(second) == {"alpha": node}
    assert "GPUs" in alpha.fails(1, "create", "--hosts", node, "--share", "gpus=2", "--duration", "1h")["message"]
    start(production, "bob", "-p", "gpu", "-w", node, "--gres=gpu:1")
    assert all(waits(production, "bob", "-p", "gpu", "-w", node, gres) for gres in ("--gres=gpu:1", "--gres=gpu:a100:1"))
    start(production, "s1", "-p", "gpu", "--reservation=first", "--gres=gpu:1")
    start(production, "s2", "-p", "gpu", "--reservation=second", "--gres=gpu:2")
    assert alpha("alter", "first", "--extend", "10m")["shards"][0]["share"] == {"cpus": 4, "gpus": 1, "gpu_type": "a100"}


def test_licences_are_held_on_two_clusters_and_one_too_many_is_refused(production):
    alpha, slurm = production.alpha, production.slurm
    job = start(production, "bob", "-L", "ansys:2")
    both = ["create", "--partitions", "alpha,beta", "--duration", "1h", "--licenses"]
    until(lambda: alpha.run(*both, "ansys:19", "--dry-run").returncode == 1, "resv to see the job's licences")
    assert "ansys" in alpha.fails(1, *both, "ansys:19")["message"] and not slurm.everything()
    book(alpha, "--partitions", "alpha,beta", "--licenses", "ansys:18", "--users", "ana", "--name", "seats")
    assert [slurm.reservations(name)["seats"]["Licenses"] for name in ("alpha", "beta")] == ["ansys:8", "ansys:10"]
    assert "ansys" in alpha.fails(1, *both, "ansys:1")["message"]
    for cluster, count in ("alpha", 8), ("beta", 10):
        assert waits(production, "bob", "-L", "ansys:1", cluster=cluster)
        start(production, "ana", "--reservation=seats", "-L", f"ansys:{count}", cluster=cluster)
    assert slurm.job("alpha", job)["JobState"] == "RUNNING"
    assert "no longer reserved" in alpha.fails(1, "alter", "seats", "--licenses", "ansys:17", "--jobs", "refuse")["message"]
    assert "it has 10 ansys" in alpha.fails(1, *both, "ansis:1")["message"]


def test_successive_reservations_count_together_as_in_slurm(production):
    alpha = production.alpha

    def seats(count, start, length):
        return ["create", "--licenses", f"alpha:ansys:{count}", "--users", "ana", "--start", f"2031-03-01T{start}", "--duration", length]
    for start_at in "09:00", "11:00":
        alpha(*seats(6, start_at, "1h"))
    assert "ansys" in alpha.fails(1, *seats(4, "09:00", "3h"), "--dry-run")["message"]
    assert alpha(*seats(4, "09:00", "3h"), "--earliest")["start"] == "2031-03-01T10:00:00Z"
    assert len(production.slurm.reservations("alpha")) == 3


def test_a_job_in_a_reservation_of_licences_counts_on_its_node(production):
    alpha = production.alpha
    book(alpha, "--licenses", "alpha:ansys:1", "--users", "ana", "--name", "seats")
    start(production, "ana", "--reservation=seats", "-L", "ansys:1", "-w", "a01", "-n", 24)
    probe = ["create", "--hosts", "a01", "--duration", "10m", "--dry-run", "--share"]
    until(lambda: "too little is left" in alpha.run(*probe, "cpus=9").stderr, "resv to see the job")
    assert shards(alpha(*probe, "cpus=8")) == {"alpha": "a01"}


def test_partial_reservations_of_others_count_and_can_be_adopted(production):
    alpha, slurm = production.alpha, production.slurm
    create = ["scontrol", "create", "reservation", "Users=ana", "StartTime=now", "Duration=120"]
    slurm.run("alpha", *create, "ReservationName=cores", "Nodes=a01", "CoreCnt=24")
    slurm.run("alpha", *create, "ReservationName=seats", "Licenses=ansys:7", "Flags=ANY_NODES")
    probe = ["create", "--duration", "1h", "--dry-run"]
    until(lambda: alpha.run(*probe, "--licenses", "alpha:ansys:4").returncode == 1, "resv to see them")
    assert [alpha.run(*probe, "--hosts", "a01", "--share", f"cpus={count}").returncode for count in (8, 9)] == [0, 1]
    assert alpha("adopt", "cores")["shards"][0]["share"] == {"cpus": 24} and alpha("adopt", "seats")["shards"][0]["licenses"] == {"ansys": 7}
    for name in "cores", "seats":
        alpha("alter", name, "--extend", "1h")
    rows = slurm.reservations("alpha")
    assert (rows["cores"]["CoreCnt"], rows["seats"]["Licenses"], {row["Duration"] for row in rows.values()}) == ("24", "ansys:7", {"03:00:00"})


def test_urgent_work_takes_the_nodes_with_the_least_to_lose(production):
    alpha, slurm = production.alpha, production.slurm
    wide = start(production, "s1", "-N", 2, "--exclusive", cluster="gamma")
    small = start(production, "ana", "-N", 1, "--exclusive", "--requeue", cluster="gamma")
    urgent = ["create", "--urgent", "--duration", "1h", "--users", "prof", "--nodes"]
    until(lambda: alpha.run("create", "--nodes", "gamma:2", "--duration", "1h", "--dry-run").returncode == 1, "resv to see the jobs")
    until(lambda: time.time() >= int(slurm.job("gamma", wide)["StartTime"]) + 2, "the wide job to have work to lose")
    plan = alpha(*urgent, "gamma:2", "--jobs", "requeue", "--dry-run")
    assert [job["id"] for job in plan["affected_jobs"]] == [small]
    assert slurm.job("gamma", small)["JobState"] == "RUNNING" and not slurm.everything()

    booked = alpha(*urgent, "gamma:2", "--jobs", "requeue")
    assert slurm.await_job("gamma", small, "PENDING")["Restarts"] == "1"
    start(production, "prof", "--reservation", native(booked), "-N", 2, "--exclusive", cluster="gamma")
    kept = alpha(*urgent, "gamma:1")
    assert native(kept) in slurm.reservations("gamma") and slurm.job("gamma", wide)["JobState"] == "RUNNING"
    alpha(*urgent, "gamma:1", "--jobs", "cancel")
    slurm.await_job("gamma", wide, "CANCELLED")


def test_urgent_work_goes_over_a_reservation_which_is_repaired(production):
    alpha, slurm = production.alpha, production.slurm
    book(alpha, "--nodes", "gamma:2", "--users", "ana", "--name", "course")
    taken = slurm.reservations("gamma")["course"]["Nodes"]
    book(alpha, "--hosts", taken, "--urgent", "--users", "prof", "--name", "storm")
    until(lambda: slurm.reservations("gamma")["course"]["Nodes"] != taken, "the repair")
    for user, name in ("prof", "storm"), ("ana", "course"):
        start(production, user, "--reservation", name, "-N", 2, "--exclusive", cluster="gamma")


def test_busy_nodes_are_replaced_and_floating_maintenance_lets_only_short_jobs_start(production):
    alpha, slurm = production.alpha, production.slurm
    first = shards(alpha("create", "--duration", "10m", "--nodes", "alpha:1", "--replace-busy", "--users", "ana", "--name", "ready"))["alpha"]
    job = start(production, "ana", "--reservation=ready", "--exclusive")
    until(lambda: slurm.reservations("alpha")["ready"]["Nodes"] != first, "an idle node to take the busy one's place")
    second = start(production, "ana", "--reservation=ready", "--exclusive")
    assert slurm.job("alpha", job)["JobState"] == "RUNNING" and slurm.job("alpha", second)["NodeList"] != first
    assert alpha("show", "ready")["state"] == "running" and "replace" in alpha.run("history", "ready").stdout
    assert alpha.fails(1, "create", "--hosts", first, "--share", "cpus=1", "--duration", "5m", "--dry-run")["code"] == "does_not_fit"
    alpha("create", "--hosts", first, "--start", "+15m", "--duration", "1h", "--users", "bob")
    assert "would run on into" in alpha.fails(1, "alter", "ready", "--extend", "1h")["message"]
    alpha("alter", "ready", "--extend", "2m")
    assert "--replace-busy" in alpha.run("create", "--nodes", 1, "--duration", "1h", "--replace-busy", user="ana").stderr

    assert alpha("maint", "--hosts", "b01", "--floating", "20m", "--name", "soon")["floating"] == "20m"
    assert waits(production, "bob", "-w", "b01", cluster="beta")
    slurm.await_job("beta", slurm.sbatch("beta", "-w", "b01", "-t", 10, "--wrap", "true", user="bob"), "COMPLETED")
    alpha("alter", "soon", "--name", "later")
    until(lambda: list(slurm.reservations("beta")) == ["later"], "the new name")
    assert "floats" in alpha.fails(2, "alter", "later", "--duration", "2h")["message"] and "undo" not in alpha.run("history", "later").stdout
    assert "takes no jobs" in alpha.run("submit", "later", "--", "--wrap", "true").stderr
    assert alpha("show", "later")["state"] == "running" and waits(production, "bob", "-w", "b01", cluster="beta")
    alpha("alter", "later", "--end", "now")
    start(production, "bob", "-w", "b01", cluster="beta")
    alpha("maint", "--queue", "gpu", "--start", "+1d", "--duration", "1d")
    assert [line[:5] for line in alpha.run("timeline").stdout.splitlines() if "MM" in line and "(" in line] == ["alpha"]
