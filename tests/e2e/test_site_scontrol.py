"""resv scontrol on a production site: what it books, ordinary users reach with a plain sbatch."""

from rig import shards

NOW = ["StartTime=now", "Duration=60"]


def create(production, *words):
    result = production.alpha.run("scontrol", "create", "reservation", *words)
    assert result.returncode == 0, result.stderr
    return result.stdout.removeprefix("Reservation created: ").strip()


def test_a_count_means_the_default_queue_and_the_printed_name_runs_a_job(production):
    slurm = production.slurm
    for words, cluster, queue in [(["NodeCnt=2", "ReservationName=climate"], "alpha", "batch"), (["NodeCnt=2", "PartitionName=gpu"], "alpha", "gpu"),
                                  (["PartitionName=compute", "Flags=DAILY"], "beta", "compute"), (["-M", "gamma", "NodeCnt=1"], "gamma", "normal")]:
        name = create(production, *NOW, "Users=ana", *words)
        job = slurm.await_job(cluster, slurm.sbatch(cluster, "--reservation", name, "-t", 5, "--wrap", "true", user="ana"), "COMPLETED")
        assert (job["Partition"], job["Reservation"]) == (queue, name)
        assert slurm.refuses(cluster, "--reservation", name, "-t", 5, "--wrap", "true", user="prof")
        shown = production.alpha.run("scontrol", "-o", "show", "res", name, user="ana").stdout
        native = slurm.reservations(cluster)[name]
        assert all(f"{key}={native[key]} " in shown for key in ("ReservationName", "Nodes", "CoreCnt", "TRES", "PartitionName", "Users"))

    later = ["StartTime=now+400days", "Duration=60", "Users=ana"]
    production.alpha("scontrol", "delete", "res", name)
    production.alpha("delete", next(row["id"] for row in production.alpha("list") if row["kind"] == "standing"), "--jobs", "cancel")
    assert production.alpha.fails(1, "scontrol", "create", "res", *later, "NodeCnt=19")["code"] == "does_not_fit"
    assert production.alpha.fails(1, "scontrol", "-M", "alpha", "create", "res", *later, "NodeCnt=9")["code"] == "does_not_fit"
    assert shards(production.alpha("scontrol", "create", "res", *later, "NodeCnt=18")) == {"alpha": "a[01-08]", "beta": "b[01-06]", "gamma": "c[01-04]"}
