"""Pools with the exec provider: on the built-in scheduler, and on real Slurm."""

import csv
import io
import shutil
import time

import pytest

from clouds import QUICK, Scripts
from rig import PORTS, ROOT, Slurm, epoch, shards, until

NOW = ["--duration", "1h"]


@pytest.fixture
def cloud(folder):
    return Scripts(folder / "cloud")


@pytest.fixture
def peer(make_site, cloud):
    return make_site(["alpha"], nodes=2, pools=[cloud.pool(price=1.5)]).start().alpha


def pool_of(peer):
    return peer("cloud")[0]


def await_calm(peer, cloud):
    until(lambda: not cloud.running() and not pool_of(peer)["nodes"], "no instance to be left")


def test_nodes_are_started_in_time_reused_and_destroyed(peer, cloud, folder):
    hosts = folder / "hosts"
    hosts.write_text("127.0.0.1 localhost")
    peer.configure(hosts_file=str(hosts))
    peer.reload()
    peer("create", "--nodes", 6, "--start", "+1d", *NOW)
    first = peer("create", "--nodes", 4, *NOW)
    second = peer("create", "--nodes", 3, "--start", first["end"], *NOW)
    until(lambda: [node["cloud"] for node in pool_of(peer)["nodes"]] == ["running"] * 2, "two instances")
    assert pool_of(peer)["nodes"][1]["why"] == f"reserved by {first['id']}" and pool_of(peer)["boots"]["count"] == 2
    until(lambda: hosts.read_text() == "127.0.0.1 localhost\n# BEGIN resv alpha\n10.1.1.1 sky1\n10.1.1.2 sky2\n# END resv alpha\n", "the hosts file")
    first = peer("alter", first["id"], "--end", "+8s")
    peer("alter", second["id"], "--start", first["end"])
    until(lambda: cloud.running() == ["sky1"], "the one that is no longer needed to go")
    assert time.time() >= epoch(first["end"])
    peer("delete", second["id"])
    await_calm(peer, cloud)
    assert sorted(cloud.calls("start")) == [[node, node, "sky", "alpha", "0"] for node in ("sky1", "sky2")]
    until(lambda: "sky" not in hosts.read_text(), "the hosts file to be cleared")


def test_wait_tells_how_many_are_up(peer):
    booked = peer("create", "--nodes", 4, *NOW)
    until(lambda: [node["ready"] for node in pool_of(peer)["nodes"]] == [True] * 2, "two instances")
    assert peer.run("wait", booked["id"], "--state", "finished", "--timeout", "2s").stderr.count("2 of 2 cloud nodes are up") == 1


def test_a_start_that_launches_and_fails_leaves_nothing(peer, cloud):
    cloud.behave("after_start", "exit 1")
    booked = peer("create", "--hosts", "sky1", *NOW)
    until(lambda: any(node["ready"] for node in pool_of(peer)["nodes"]), "the instance to be found")
    peer("delete", booked["id"])
    await_calm(peer, cloud)
    assert len(cloud.calls("start")) == 1


def test_an_instance_that_shows_up_after_its_reservation_is_gone_is_destroyed(peer, cloud):
    cloud.behave("before_start", "exit 0")
    booked = peer("create", "--hosts", "sky1", *NOW)
    until(lambda: cloud.calls("start"), "the start")
    peer("delete", booked["id"])
    await_calm(peer, cloud)
    for name in "sky1", "stranger":
        (cloud.folder / "instances" / name).write_text(name + "\n")
    until(lambda: cloud.running() == ["stranger"], "the late one to be destroyed")
    assert ["stranger"] not in [call[:1] for call in cloud.calls("stop")]


def test_a_crash_during_the_start_makes_no_second_instance(peer, cloud):
    cloud.behave("before_start", "while [ ! -e go ]; do sleep 0.05; done")
    peer("create", "--hosts", "sky1", *NOW)
    until(lambda: cloud.calls("start"), "the start")
    peer.kill()
    cloud.behave("before_list", "echo >>listings")
    peer.start()
    until(lambda: (cloud.folder / "listings").exists() and (cloud.folder / "listings").stat().st_size > 6, "listings without it")
    (cloud.folder / "go").touch()
    until(lambda: pool_of(peer)["nodes"][0]["ready"], "the instance to be found")
    assert len(cloud.calls("start")) == 1


def test_a_failed_listing_is_not_an_empty_one(peer, cloud):
    peer("create", "--hosts", "sky1", *NOW)
    until(lambda: any(node["ready"] for node in pool_of(peer)["nodes"]), "the instance")
    cloud.behave("before_list", "echo >>listings; echo 'no route' >&2; exit 1")
    until(lambda: (cloud.folder / "listings").exists() and (cloud.folder / "listings").stat().st_size > 8, "longer than it takes to give one up")
    assert "no route" in pool_of(peer)["warnings"][0] and (len(cloud.calls("start")), cloud.calls("stop")) == (1, [])


def test_one_that_does_not_boot_is_replaced(make_site, cloud):
    peer = make_site(["alpha"], pools=[cloud.pool(boot_timeout="0.5s")]).start().alpha
    cloud.behave("before_start", "rm before_start; exit 0")
    peer("create", "--hosts", "sky1", *NOW)
    until(lambda: cloud.running() == ["sky1"], "the second try")
    assert "did not boot in time" in peer.log() and cloud.calls("stop")


def test_types_are_fallen_back_on_and_then_the_shard_is_repaired(make_site, cloud, folder):
    other = Scripts(folder / "other")
    site = make_site(["alpha", "beta"], nodes=1)
    # A type that has failed is tried again after a few polls.
    site.alpha.configure(pools=[cloud.pool(price=1, poll="1h", provider={"instance_type": ["large", "small"], "spot": True})])
    site.beta.configure(pools=[other.pool("dear", "dear[1-4]", price=2)])
    cloud.behave("before_start", "exit 75")
    later = site.start().alpha("create", "--nodes", 3, "--start", "+1d", *NOW)
    booked = site.alpha("create", "--nodes", 3, *NOW)
    assert shards(booked) == shards(later) == {"alpha": "alpha001,sky1", "beta": "beta001"}
    until(lambda: other.running() == ["dear1", "dear2"], "the whole shard to move to the other pool")
    assert [call[4:] for call in cloud.calls("start")[:4]] == [["large", "1"], ["small", "1"], ["large", "0"], ["small", "0"]]
    assert "repair" in site.alpha.actions(booked["id"]) and site.alpha.actions(later["id"]) == ["create"]


def test_a_lead_that_is_too_short_is_pointed_out(peer, cloud):
    cloud.behave("before_start", "sleep 1.1")
    peer("create", "--hosts", "sky1", *NOW)
    until(lambda: "its lead, 1s, is too short" in peer.run("cloud").stdout, "the warning")


def test_a_pool_that_is_taken_out_of_the_configuration_is_not_forgotten(peer, cloud):
    peer("create", "--hosts", "sky1", *NOW)
    until(cloud.running, "the instance")
    peer.stop()
    peer.configure(pools=[])
    peer.start()
    assert pool_of(peer)["leaked"] == 1 and "no longer configured" in pool_of(peer)["warnings"][0]


def test_cost_and_usage(peer):
    window = ["--start", "2031-03-31T23:00Z", "--duration", "3h"]
    assert peer("create", "--nodes", 4, "--dry-run", *window)["cost"] == 2 * 1.5 * 3
    peer("create", "--nodes", 4, "--accounts", "climate", *window)
    period = ["--start", "2031-03-01", "--end", "2031-05-01"]
    assert [(row["period"], row["account"], row["booked_node_hours"], row["booked_cost"]) for row in peer("usage", *period)] == [
        ("2031-03", "climate", 4, 3), ("2031-04", "climate", 8, 6)]
    rows = list(csv.DictReader(io.StringIO(peer.run("usage", "--csv", "--by", "total", *period).stdout)))
    assert [(row["account"], float(row["booked_cost"])) for row in rows] == [("climate", 9)]
    peer.shows(peer("create", "--nodes", 3, "--duration", "3s")["id"], state="finished")
    assert 0 < peer("usage", "--by", "total")[0]["node_hours"] <= 9 / 3600


def test_observing_changes_nothing_until_the_switch_is_flipped(slurm, make_site, cloud):
    site = make_site(slurm=slurm, mode="observe")
    site.gamma.configure(scheduler={"type": "builtin"}, pools=[cloud.pool()])
    site.alpha.configure(health=[{"name": "never", "nodes": "alpha008", "command": ["false"], "interval": "0.2s"}])
    booked = site.start().alpha("create", "--nodes", "alpha:2,gamma:1", *NOW)
    until(lambda: "would start an instance for sky1" in site.gamma.log() and "would drain alpha008" in site.alpha.log(), "the reports")
    assert f"create {booked['id']} on alpha[001-002]" in site.beta.run("status").stdout
    assert not slurm.everything() and not cloud.calls("start") and not slurm.run("alpha", "sinfo", "-h", "-R")
    for peer in site:
        peer.configure(mode="active")
        peer.reload()
    until(lambda: slurm.everything() == {"alpha": {booked["id"]: "alpha[001-002]"}} and cloud.running() == ["sky1"], "it to be carried out")


@pytest.fixture
def cloudy(folder, make_site):
    """Two Slurm clusters, each with two nodes of its own and a pool of two whose instances are real slurmds."""
    slurm = Slurm(folder / "slurm", 2, 2, start=False)
    site = make_site(slurm.names, slurm=slurm)
    for peer in site:
        actions = {action: [str(ROOT / "examples/local-cloud"), str(peer.folder / "cloud"), str(slurm.conf(peer.name)), action]
                   for action in ("start", "stop", "list")}
        port = PORTS.take(2)
        peer.configure(pools=[{"name": "sky", "nodes": f"{peer.name}-sky[1-2]", "cpus": 4, **QUICK, "lead": "1h", "idle": "4s", "settle": "5s",
                               "slurm": f"Port=[{port}-{port + 1}]", "provider": {"type": "exec", **actions}}])
        (peer.folder / "pools.conf").write_text(peer.run("slurm-conf").stdout + "SlurmctldParameters=power_save_interval=1\n")
    (folder / "extra").write_text(f"Include {site.folder}/@NAME@/pools.conf\n")
    slurm.start(RIG_EXTRA_CONF=str(folder / "extra"))

    def instances():
        return [line for peer in site for line in slurm.run(peer.name, *peer.settings()["pools"][0]["provider"]["list"]).splitlines()]
    yield slurm, site.start(), instances
    for peer in site:
        for node in 1, 2:
            slurm.run(peer.name, *peer.settings()["pools"][0]["provider"]["stop"], f"{peer.name}-sky{node}")
    slurm.rig("down")
    shutil.rmtree(slurm.folder)


@pytest.mark.heavy
def test_a_reservation_over_own_and_cloud_nodes_of_two_clusters(cloudy):
    slurm, site, instances = cloudy
    booked = site.alpha("create", "--nodes", 8, "--start", "+30m", *NOW)
    until(lambda: sum(node["ready"] for pool in site.alpha("cloud") for node in pool["nodes"]) == 4, "the nodes, before the start")
    ready_at = time.time()
    assert all(pool["boots"]["median_seconds"] >= 1 for pool in site.alpha("cloud")), "Slurm may ignore a quicker boot"
    site.alpha("alter", booked["id"], "--start", "now")
    until(lambda: time.time() > ready_at + 7, "more than Slurm's SuspendTime")
    for job in site.alpha("submit", booked["id"], "--each", "--", "-o", "/dev/null", "--wrap", "true"):
        assert slurm.await_job(job["partition"], job["job"], "COMPLETED")["NumNodes"] == "4"
    assert [peer.log().count("started ") for peer in site] == [2, 2]
    site.beta("delete", booked["id"])
    until(lambda: not instances(), "no instance to be left")
    until(lambda: slurm.run("alpha", "sinfo", "-h", "-p", "sky", "-o", "%T %D").strip() == "idle~ 2", "Slurm to have them off, and ready for more")


@pytest.mark.heavy
def test_a_plain_job_grows_and_shrinks_the_cluster(cloudy, folder):
    slurm, site, instances = cloudy
    job = slurm.sbatch("alpha", "-p", "sky", "--wrap", f"touch {folder}/runs; until [ -e {folder}/go ]; do sleep 0.1; done")
    until((folder / "runs").exists, "the job to run")
    until(lambda: [(node["cloud"], node["why"]) for node in pool_of(site.alpha)["nodes"]] == [("running", "it has a job")], "resv to see it run")
    assert instances() == ["alpha-sky1 127.0.0.1"]
    site.alpha("power", "down", "alpha-sky1")
    assert site.alpha("cloud")[0]["nodes"][0]["cloud"] == "running"
    (folder / "go").touch()
    slurm.await_job("alpha", job, "COMPLETED")
    until(lambda: not instances(), "no instance to be left")
