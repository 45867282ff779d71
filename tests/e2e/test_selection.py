"""Selectors, taints, rules and quotas."""

import pytest

from clouds import Scripts
from rig import shards, until

DAY = ["--start", "2031-03-01T08:00Z", "--duration", "4h"]


def nodes(*groups):
    return {"type": "builtin", "nodes": list(groups)}


@pytest.fixture
def mixed(make_site, folder):
    cloud, site = Scripts(folder / "cloud"), make_site(["alpha", "beta"])
    site.alpha.configure(
        scheduler=nodes({"names": "a[1-2]", "cpus": 14, "labels": {"rack": "r1", "gen": 3}}),
        pools=[cloud.pool("dear", "dear[1-2]", price=3), cloud.pool("big", "big[1-2]", cpus=72, labels={"size": "big"}, taints=["big=true:NoSchedule"])],
        rules=[{"when": "cpus>14", "require": "size=big", "tolerate": ["big=true:NoSchedule"]}])
    site.beta.configure(
        scheduler=nodes({"names": "b[1-2]", "labels": {"rack": "r2", "gen": 4}}, {"names": "slow1", "taints": ["slow:PreferNoSchedule"]}),
        pools=[cloud.pool("cheap", "cheap[1-2]", price=0.5)])
    return site.start()


def test_what_is_chosen(mixed):
    for flags, expected in [
        (["--nodes", 2], {"alpha": "a[1-2]"}),
        (["--nodes", 4], {"alpha": "a[1-2]", "beta": "b[1-2]"}),
        (["--nodes", 5], {"alpha": "a[1-2]", "beta": "b[1-2],cheap1"}),
        (["--nodes", 7], {"alpha": "a[1-2],dear1", "beta": "b[1-2],cheap[1-2]"}),
        (["--nodes", "1-99"], {"alpha": "a[1-2],dear[1-2]", "beta": "b[1-2],cheap[1-2],slow1"}),
        (["--nodes", 2, "--require", "gen>3"], {"beta": "b[1-2]"}),
        (["--nodes", 2, "--require", "rack notin (r1, r2),pool"], {"beta": "cheap[1-2]"}),
        (["--nodes", 3, "--prefer", "10:pool=dear", "--prefer", "rack=r2"], {"alpha": "dear[1-2]", "beta": "b1"}),
        (["--nodes", 1, "--require", "size=big", "--tolerate", "big"], {"alpha": "big1"}),
        (["--nodes", 2, "--cpus", 15], {"alpha": "big[1-2]"}),
    ]:
        assert shards(mixed.alpha("create", "--dry-run", *DAY, *flags)) == expected, flags


def test_what_no_node_can_meet_is_refused_with_each_constraint(mixed):
    message = mixed.beta.fails(1, "create", "--nodes", 1, "--require", "size=big", "--earliest", "--duration", "1h")["message"]
    assert "at any time" in message and "4 do not meet --require 'size=big'" in message
    assert "2 have a taint that takes --tolerate big=true:NoSchedule" in message
    assert "--tolerate" in mixed.beta.fails(1, "create", "--hosts", "big1", *DAY)["message"]
    assert mixed.beta("maint", "--all", *DAY)["node_count"] == 11
    for flag, value in ("--require", "gen>=3"), ("--prefer", "0:gen"), ("--tolerate", "big:Never"):
        assert value in mixed.beta.fails(2, "create", "--nodes", 1, flag, value, *DAY)["message"]


def test_only_no_execute_moves_what_is_booked(make_site):
    peer = make_site(["alpha"]).start().alpha
    booked = peer("create", "--nodes", 2, *DAY)
    peer.configure(scheduler=nodes({"names": "alpha001", "taints": ["old:NoSchedule"]}, {"names": "alpha002", "taints": ["bad:NoExecute"]},
                                   {"names": "alpha[003-008]"}))
    peer.reload()
    until(lambda: shards(peer("show", booked["id"])) == {"alpha": "alpha[001,003]"}, "the eviction")


def test_labels_for_the_nodes_of_slurm(slurm, make_site):
    site = make_site(slurm=slurm)
    site.beta.configure(scheduler={**site.beta.settings()["scheduler"], "nodes": [{"names": "beta[003-004]", "labels": {"rack": "r9"}}]})
    slurm.run("gamma", "scontrol", "update", "NodeName=gamma005", "AvailableFeatures=a100,ib")
    assert shards(site.start().alpha("create", "--nodes", 2, "--require", "rack=r9", *DAY)) == {"beta": "beta[003-004]"}
    assert shards(site.alpha("create", "--nodes", 1, "--require", "a100,ib", *DAY)) == {"gamma": "gamma005"}


def test_quotas_hold_at_every_moment(make_site):
    site = make_site(["alpha"], quotas=[{"account": "climate", "nodes": 4}, {"account": "bio", "cpus": 20}],
                     scheduler=nodes({"names": "large[1-4]", "cpus": 16}, {"names": "small[1-8]", "cpus": 4}))
    peer = site.start().alpha

    def climate(count, start, hours):
        return "create", "--accounts", "climate", "--nodes", count, "--start", f"2031-03-01T{start:02}:00Z", "--duration", f"{hours}h"
    first = peer(*climate(3, 8, 2))
    peer(*climate(3, 10, 2))
    peer(*climate(1, 8, 4))
    peer.stop()
    peer.start()
    peer.fails(1, *[str(word).replace("climate", "CLIMATE") for word in climate(1, 9, 1)])
    message = peer.fails(1, *climate(1, 9, 1))["message"]
    assert "the quota of account climate is 4 nodes, and it has 4 then" in message and "--start 2031-03-01T12:00:00Z" in message
    assert peer(*climate(2, 8, 1), "--earliest")["start"] == "2031-03-01T12:00:00Z"
    assert "quota" in peer.fails(1, "alter", first["id"], "--extend", "1h")["message"]
    later = ["--accounts", "bio", "--start", "2032-01-01", "--duration", "1h"]
    assert "20 CPUs" in peer.fails(1, "create", "--nodes", 6, *later)["message"]
    assert shards(peer("create", "--nodes", 5, *later)) == {"alpha": "small[1-5]"}
