"""Parts of nodes, licences and urgent work, on built-in nodes."""

import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from api_rig import Client, serve
from rig import epoch, script, shards, until
from test_door import DAY, START, code_of
from test_policy import on_day

BOTH = ("alpha", "beta")


@pytest.fixture
def site(make_site, folder):
    """Each partition has two nodes of 16 CPUs, 4 GPUs and 64G, and 10 ansys licences."""
    (folder / "mail").touch()
    sendmail = script(folder, "sendmail", f"cat >>{folder}/mail")
    site = make_site(BOTH, self_service={"max_nodes": 1, "max_licenses": 3}, sendmail=[sendmail], quotas=[{"account": "lab", "nodes": 1}])
    for peer in site:
        nodes = [{"names": f"{peer.name}[1-2]", "cpus": 16, "gpus": 4, "gpu_type": "a100", "memory": "64G"}]
        peer.configure(scheduler={**peer.settings()["scheduler"], "nodes": nodes, "licenses": {"ansys": 10}})
    serve(site.alpha)
    return site.start()


def share(peer, part, *flags, nodes="alpha:1"):
    return peer("create", "--nodes", nodes, "--share", part, *DAY, *flags)


def licenses(reservation):
    return {shard["partition"]: shard.get("licenses") for shard in reservation["shards"]}


def amount(reservation):
    shard, = reservation["shards"]
    return shard.get("share")


def test_shares_are_packed_and_a_whole_node_is_shared_with_nobody(site):
    alpha = site.alpha
    first, second = share(alpha, "cpus=8,gpus=a100:3"), share(site.beta, "CPUs=4, memory=60G")
    assert shards(first) == shards(second) == {"alpha": "alpha1"}
    assert amount(first) == {"cpus": 8, "gpus": 3, "gpu_type": "a100"}
    assert shards(alpha("create", "--nodes", "alpha:1", *DAY)) == {"alpha": "alpha2"}
    assert code_of(alpha, "create", "--nodes", "alpha:1", *DAY) == code_of(alpha, "create", "--hosts", "alpha2", "--share", "cpus=1", *DAY) == "does_not_fit"
    for part, short in ("cpus=5", "CPUs"), ("gpus=2", "GPUs"), ("memory=5G", "memory"):
        assert f"too little is left of the {short}" in alpha.fails(1, "create", "--nodes", "alpha:1", "--share", part, *DAY)["message"]
    assert "h100" in alpha.fails(1, "create", "--nodes", 1, "--share", "gpus=h100:1", *DAY)["message"]
    assert epoch(share(alpha, "cpus=5", "--earliest")["start"]) == START + 3600
    assert shards(share(alpha, "cpus=4,gpus=1,memory=4G")) == {"alpha": "alpha1"}


def test_racing_peers_never_overbook(site):
    def race(*flags):
        with ThreadPoolExecutor(6) as pool:
            return list(pool.map(lambda peer: code_of(peer, "create", *flags, *DAY), list(site) * 4)).count(None)
    assert race("--nodes", "alpha:1,beta:1", "--share", "cpus=6") == 4
    assert race("--licenses", "alpha:ansys:3,beta:ansys:3") == 3


def test_a_share_is_changed_moved_and_repeated(site):
    alpha = site.alpha
    share(alpha, "cpus=8", "--name", "class")
    other = share(alpha, "cpus=8")
    grown = site.beta("alter", "class", "--share", "cpus=12")
    assert (amount(grown), shards(grown)) == ({"cpus": 12}, {"alpha": "alpha2"})
    assert "12 CPUs" in alpha("history", "class")[-1]["detail"]
    moved = alpha("move", "class", "--to", "beta")
    assert (amount(moved), shards(moved)) == ({"cpus": 12}, {"beta": "beta1"})
    assert amount(alpha("alter", "class", "--share", "none")) is None
    series = share(alpha, "cpus=8", "--repeat", "daily;COUNT=2")
    assert shards(series["occurrences"][0]) == shards(other)
    assert "4 CPUs" in alpha.run("alter", series["id"], "--occurrence", "2031-03-03", "--share", "cpus=4").stdout
    alpha("alter", series["id"], "--occurrence", "2031-03-03", "--share", "cpus=8")
    site.alpha.stop()
    site.start()
    assert code_of(alpha, "create", "--hosts", "alpha1", "--share", "cpus=1", *DAY) == "does_not_fit"
    assert code_of(alpha, "create", "--hosts", "alpha1", "--share", "cpus=8", *on_day(1)) is None


def test_maintenance_moves_shares_to_other_nodes(site):
    ids = [share(site.alpha, "cpus=8")["id"] for _ in range(2)]
    site.alpha("maint", "--hosts", "alpha1", *DAY)
    until(lambda: [shards(site.beta("show", each)) for each in ids] == [{"alpha": "alpha2"}] * 2, "the repair")


def test_licences_are_booked_in_all_partitions_or_in_none(site):
    alpha = site.alpha
    alone = alpha("create", "--licenses", "ansys:14", *DAY)
    assert (alone["node_count"], licenses(alone)) == (0, {"alpha": {"ansys": 10}, "beta": {"ansys": 4}})
    for flags in ["--licenses", "ansys:7"], ["--licenses", "alpha:ansys:1,beta:ansys:1"], ["--nodes", 1, "--licenses", "ansys:7"]:
        assert "ansys" in site.beta.fails(1, "create", *flags, *DAY)["message"]
    assert "matlab" in alpha.fails(1, "create", "--licenses", "matlab", *DAY)["message"]
    site.settle()
    assert site.claims() == {"alpha": 1, "beta": 1}
    assert epoch(alpha("create", "--licenses", "ansys:7", *DAY, "--earliest")["start"]) == START + 3600
    both = alpha("create", "--nodes", 1, "--licenses", "ansys:6", *DAY)
    assert (shards(both), licenses(both)) == ({"beta": "beta1"}, {"beta": {"ansys": 6}})
    assert code_of(alpha, "alter", alone["id"], "--licenses", "ansys:15") == "does_not_fit"
    assert licenses(alpha("alter", both["id"], "--licenses", "none")) == {"beta": None}
    assert licenses(alpha("alter", alone["id"], "--licenses", "ansys:20")) == {"alpha": {"ansys": 10}, "beta": {"ansys": 10}}


def test_limits_count_what_is_booked(site, as_nobody):
    alpha = site.alpha
    assert code_of(alpha, "create", "--licenses", "ansys:4", *DAY, **as_nobody) == "not_allowed"
    assert code_of(alpha, "create", "--licenses", "ansys:3", *DAY, **as_nobody) is None
    assert code_of(alpha, "create", "--nodes", 3, "--share", "cpus=8", *DAY, **as_nobody) == "not_allowed"
    own = alpha("create", "--nodes", 1, "--share", "cpus=8", *DAY, **as_nobody)["id"]
    assert code_of(site.beta, "alter", own, "--licenses", "ansys:4", **as_nobody) == "not_allowed"
    assert code_of(alpha, "create", "--nodes", 1, "--urgent", *DAY, **as_nobody) == "not_allowed"
    alpha.configure(self_service={"max_nodes": 2})
    alpha.reload()
    assert [code_of(alpha, "create", "--licenses", f"alpha:ansys:{count}", *DAY, **as_nobody) for count in (3, 2)] == ["not_allowed", None]


def test_a_partitions_least_notice_holds_for_a_larger_share_and_for_licences(site, as_nobody):
    site.alpha.configure(self_service={"min_ahead": "2h"})
    site.alpha.reload()
    own = site.beta("create", "--nodes", "alpha:1", "--share", "cpus=4", "--start", "+3h", "--duration", "1h", **as_nobody)["id"]
    site.beta("alter", own, "--start", "+1h")
    changes = ["--share", "none"], ["--share", "cpus=5"], ["--licenses", "ansys:1"], ["--share", "cpus=2"]
    assert [code_of(site.beta, "alter", own, *flags, **as_nobody) for flags in changes] == ["not_allowed"] * 3 + [None]


def test_a_quota_counts_shares_by_their_fraction(site):
    quarter = ["create", "--nodes", "alpha:1", "--share", "gpus=1", "--accounts", "lab", *DAY]
    assert [code_of(site.alpha, *quarter) for _ in range(4)] == [None] * 4
    assert "quota" in site.alpha.fails(1, *quarter)["message"]


def test_usage_counts_a_share_by_its_largest_fraction(site):
    share(site.alpha, "cpus=4,gpus=2", "--licenses", "ansys:3", nodes="alpha:2")
    period = ["usage", "--start", f"@{START}", "--end", f"@{START + 86400}"]
    row, = csv.DictReader(io.StringIO(site.alpha.run(*period, "--csv").stdout))
    assert (row["booked_node_hours"], row["booked_license_hours"]) == ("1.0000", "ansys:3.00")


def test_the_views_show_them(site):
    alpha = site.alpha
    alpha("create", "--nodes", "alpha:1", "--share", "cpus=12", "--licenses", "ansys:3", "--duration", "1h", "--name", "lab")
    assert "12 CPUs each; 3 ansys" in alpha.run("list").stdout and "of each   12 CPUs" in alpha.run("show", "lab").stdout
    assert [(group["nodes"], group["state"]) for group in alpha("nodes", "--partitions", "alpha")] == [("alpha1", "shared"), ("alpha2", "free")]
    assert ["alpha", "ansys", "10", "7"] in [line.split() for line in alpha.run("nodes").stdout.splitlines()]
    assert "4 (a100:4)" in alpha.run("nodes").stdout and alpha("nodes")[0]["gpu_types"] == {"a100": 4}
    window, = alpha("timeline")["windows"]
    assert (window["node_equivalents"], window["licenses"]) == ({"alpha": 0.75}, {"ansys": 3})
    assert [[found["node_count"] for found in alpha("free", "--share", f"cpus={count}")] for count in (4, 5)] == [[4], [3, 4]]
    assert alpha("free", "--licenses", "ansys:18")[0]["start"] == window["end"]


def test_urgent_work_displaces_only_what_it_must(site, folder):
    alpha = site.alpha
    ordinary = alpha("create", "--nodes", 1, "--users", "games", *DAY)["id"]
    assert shards(alpha("create", "--nodes", "alpha:1", "--urgent", *DAY, "--dry-run")) == {"alpha": "alpha2"}
    plan = alpha("create", "--nodes", "alpha:2", "--urgent", *DAY, "--dry-run")
    assert ordinary in json.dumps(plan) and shards(alpha("show", ordinary)) == {"alpha": "alpha1"}
    assert alpha("create", "--nodes", "alpha:2", "--urgent", *DAY)["urgent"]
    until(lambda: shards(alpha("show", ordinary)) == {"beta": "beta1"}, "the repair")
    until(lambda: "games" in (text := (folder / "mail").read_text()) and "urgent" in text, "the mail")
    assert code_of(alpha, "create", "--nodes", "alpha:1", "--urgent", *DAY) == "does_not_fit"


def test_a_file_and_the_api_take_the_same_words(site, folder):
    entry = {"name": "lab", "nodes": 1, "share": "gpus=2,cpus=4", "licenses": "ansys:2", "start": "2031-03-01 08:00", "duration": "1h", "users": "ana"}

    def apply(**changes):
        (folder / "file.json").write_text(json.dumps({"name": "site", "tz": "UTC", "reservations": [{**entry, **changes}]}))
        return [step["action"] for step in site.alpha("apply", folder / "file.json")]
    assert [apply(), apply(), apply(share={"cpus": 4, "gpus": 2}, licenses={"ansys": 2}), apply(licenses="ansys:5")] == [["create"], [], [], ["alter"]]

    ops = Client(site.alpha, site.alpha("token", "--user", "root")["token"])
    booked = ops(201, "POST", "reservations", {**entry, "name": "api", "share": {"cpus": 12}, "licenses": {"ansys": 5}})
    assert (amount(booked), licenses(booked), shards(booked)) == ({"cpus": 12}, {"alpha": {"ansys": 5}}, {"alpha": "alpha1"})
    assert amount(ops(200, "PATCH", "reservations/api", {"share": "cpus=2"})) == {"cpus": 2}
    assert ops(201, "POST", "reservations", {"nodes": 1, "start": "+1d", "duration": "1h", "urgent": True, "jobs": "cancel"})["urgent"]
    open_to_most = ops(201, "POST", "reservations", {"nodes": 1, "start": "+2d", "duration": "1h", "magnetic": True, "flex": True, "deny_users": ["games"]})
    assert [open_to_most[key] for key in ("magnetic", "flex", "denied_users")] == [True, True, ["games"]]
    assert "cores" in ops(400, "POST", "reservations", {**entry, "name": "bad", "share": {"threads": 2}})["message"]


@pytest.mark.parametrize("flags, cure", [
    (["--nodes", 1, "--share", "8"], "cpus=8"),
    (["--nodes", 1, "--share", "cpus=0"], "at least one CPU"),
    (["--nodes", 1, "--share", "cpus=2,cpus=4"], "give each once"),
    (["--licenses", "ansys:-1"], "ansys"),
    (["--licenses", "ansys:1", "--share", "cpus=1"], "--nodes"),
    (["--nodes", 1, "--jobs", "cancel"], "--urgent"),
    (["--nodes", 1, "--urgent", "--share", "cpus=1"], "whole"),
])
def test_mistakes_are_refused_with_their_cure(make_site, flags, cure):
    assert cure in make_site(["alpha"]).start().alpha.fails(2, "create", *flags, *DAY)["message"]
