"""Placement and repair on a site with several queues, judged by whether the users' jobs run."""

from rig import epoch, shards, until

NOW = ("--duration", "1h", "--users", "ana")


def queues(reservation):
    return {shard["partition"]: shard.get("queues", shard["queue"]) for shard in reservation["shards"]}


def runs(site, cluster, name, nodes, user="ana"):
    job = site.slurm.sbatch(cluster, "--reservation", name, "-N", nodes, "-t", 5, "--wrap", "true", user=user)
    return site.slurm.await_job(cluster, job, "COMPLETED")


def set_node(site, host, nodes, *settings):
    site.sh(host, "root", ["scontrol", "update", f"NodeName={nodes}", *settings])


def drain(site, host, nodes):
    set_node(site, host, nodes, "State=DRAIN", "Reason=test")


def test_a_shard_stays_in_one_queue_that_its_users_may_use(production):
    alpha = production.alpha
    booked = alpha("create", "--nodes", 12, "--name", "wide", *NOW)
    assert shards(booked)["alpha"] == "a[01-08]" and booked["largest_job"] == 8
    assert "gpu" not in queues(booked).values() and queues(booked)["alpha"] == "batch"
    assert production.slurm.reservations("alpha")["wide"]["PartitionName"] == "batch"
    assert runs(production, "alpha", "wide", 8)["Partition"] == "batch"
    shown = alpha.run("show", "wide").stdout
    assert "12; one job can have up to 8" in shown and "alpha batch 8 a[01-08] sbatch -p batch --reservation=wide" in " ".join(shown.split())

    # Only GPU nodes are left in alpha, and a job that names no queue still finds them.
    spare = alpha("create", "--nodes", "alpha:2", "--name", "spare", *NOW)
    assert queues(spare) == {"alpha": "gpu"} and runs(production, "alpha", "spare", 2)["Partition"] == "gpu"
    alpha("delete", "wide")
    alpha("delete", "spare")

    assert alpha("create", "--nodes", "2-100", "--dry-run", *NOW)["node_count"] == 18
    mixed = alpha("create", "--nodes", "alpha:10", "--dry-run", *NOW)
    assert queues(mixed) == {"alpha": ["batch", "gpu"]} and mixed["largest_job"] == 8
    assert "condo" in alpha.fails(1, "create", "--hosts", "priv01", *NOW)["message"]
    assert "condo" in alpha.fails(1, "create", "--nodes", "alpha:13", *NOW)["message"]
    condo = alpha("create", "--hosts", "priv01", "--name", "condo", "--duration", "1h", "--users", "bob")
    assert queues(condo) == {"alpha": "condo"} and runs(production, "alpha", "condo", 1, "bob")["NodeList"] == "priv01"
    production.sh("head1", "root", "scontrol update PartitionName=gpu Nodes=g[01-03]")
    until(lambda: "no queue" in alpha.run("create", "--hosts", "g04", "--dry-run", *NOW).stderr, "a look at the queues")
    assert "no queue" in alpha.fails(1, "create", "--hosts", "g04", *NOW)["message"]
    assert "--queue gpu" in alpha.fails(1, "create", "--nodes", 1, "--partitions", "gpu", *NOW)["message"]
    misspelt = alpha.fails(1, "create", "--nodes", 1, "--queue", "gpuu", *NOW)["message"]
    assert "no such queue 'gpuu' here; the nearest name is 'gpu'" in misspelt
    assert "do not meet --queue gpu" in alpha.fails(1, "create", "--hosts", "a01", "--queue", "gpu", *NOW)["message"]


def test_the_earliest_start_waits_for_one_queue(production):
    job = production.slurm.sbatch("alpha", "-w", "a[01-02]", "-N", 2, "-t", 30, "--wrap", "sleep 1000", user="ana")
    end = int(production.slurm.await_job("alpha", job, "RUNNING")["EndTime"])
    booked = production.alpha("create", "--earliest", "--nodes", "alpha:8", "--duration", "1h", "--users", "bob")
    assert shards(booked) == {"alpha": "a[01-08]"} and epoch(booked["start"]) == end
    refusal = production.alpha.fails(1, "create", "--nodes", "alpha:12", "--duration", "1h", "--users", "ana")
    assert {"start", "nodes"} == {key for suggestion in refusal["suggestions"] for key in suggestion}


def test_repair_keeps_the_shape_that_a_queued_job_needs(production):
    alpha, slurm = production.alpha, production.slurm
    alpha("create", "--nodes", 8, "--partitions", "alpha", "--name", "big", *NOW)
    job = slurm.sbatch("alpha", "--reservation", "big", "-N", 8, "-t", 5, "--hold", "--wrap", "true", user="ana")
    drain(production, "head1", "a03")
    assert "a03 drained" in alpha.shows("big", state="degraded")["degraded_reason"]

    # The owner tries again when nodes come free, so another repair that has been made shows that this one was not.
    other = alpha("create", "--nodes", "beta:2", *NOW)
    drain(production, "head2", "b01")
    until(lambda: shards(alpha("show", other["id"])) == {"beta": "b[02-03]"}, "a like node")
    assert slurm.reservations("alpha")["big"]["Nodes"] == "a[01-08]"
    set_node(production, "head1", "a03", "State=RESUME")
    assert shards(alpha.shows("big", state="running")) == {"alpha": "a[01-08]"}
    slurm.run("alpha", "scontrol", "release", job, user="ana")
    slurm.await_job("alpha", job, "COMPLETED")


def test_a_shard_moves_whole_and_a_split_is_undone(production):
    alpha = production.alpha
    soon = ("--start", "+1h", *NOW)
    whole = production.gamma("create", "--nodes", 4, *soon)
    assert shards(whole) == {"gamma": "c[01-04]"}
    drain(production, "head3", "c02")
    until(lambda: shards(alpha("show", whole["id"])) == {"beta": "b[01-04]"}, "the whole shard to move")
    alpha("delete", whole["id"])

    split = alpha("create", "--nodes", 8, *soon)
    drain(production, "head1", "a03")
    until(lambda: alpha("show", split["id"])["largest_job"] == 7, "a split")
    assert "g0" not in str(shards(alpha.shows(split["id"], state="confirmed")))
    set_node(production, "head1", "a03", "State=RESUME")
    until(lambda: shards(alpha("show", split["id"])) == {"alpha": "a[01-08]"}, "the split to be undone")
    until(lambda: not production.slurm.reservations("beta") and not production.slurm.reservations("gamma"), "the stand-in to go")


def test_what_is_far_ahead_outlasts_a_passing_outage(production):
    alpha, beta = production.alpha, production.beta
    ahead = beta("create", "--nodes", 6, "--start", "+6d", *NOW)
    drain(production, "head2", "b03")
    beta.shows(ahead["id"], state="degraded")
    set_node(production, "head2", "b03", "State=RESUME")
    assert shards(beta.shows(ahead["id"], state="confirmed")) == {"beta": "b[01-06]"}
    assert "gains" not in str(beta("history", ahead["id"]))

    works = beta("maint", "--partitions", "beta", "--duration", "2h")
    set_node(production, "head2", "b[01-06]", "State=DOWN", "Reason=works")
    later = alpha("create", "--nodes", "beta:6", "--start", "+90d", *NOW)
    assert later["state"] == beta("show", ahead["id"])["state"] == "confirmed"
    beta("alter", works["id"], "--end", "now")
    assert shards(beta.shows(ahead["id"], state="degraded")) == {"beta": "b[01-06]"}


def test_a_node_that_stops_meeting_the_request_is_replaced(production):
    booked = production.alpha("create", "--nodes", 2, "--require", "ib", "--start", "+30d", *NOW)
    assert shards(booked) == {"alpha": "a[01-02]"}
    set_node(production, "head1", "a01", "ActiveFeatures=", "AvailableFeatures=")
    until(lambda: production.slurm.reservations("alpha")[booked["id"]]["Nodes"] == "a[02-03]", "a node with the feature")
    production.sh("head1", "root", "scontrol update PartitionName=batch Nodes=a[01,03-08]")
    until(lambda: production.slurm.reservations("alpha")[booked["id"]]["Nodes"] == "a[03-04]", "a node in the queue")
