"""timeline, free, list's filters, watch, banner and doctor."""

import json
import os
import subprocess

import pytest

from rig import BIN, until

DAY = "2031-03-01T"


def window(start, hours):
    return ["--start", f"{DAY}{start:02}:00Z", "--duration", f"{hours}h"]


@pytest.fixture
def booked(site):
    site.alpha("create", "--nodes", "alpha:4", *window(0, 6), "--name", "first", "--users", "ana")
    site.alpha("create", "--nodes", "alpha:4,beta:8", *window(3, 3), "--name", "second", "--users", "bob")
    site.alpha("maint", "--partitions", "gamma", *window(0, 9), "--reason", "new <fans>")
    return site


def test_the_timeline_fills_the_terminal(booked):
    lines = booked.beta.run("timeline", *window(0, 12), env={"COLUMNS": "46", "LC_ALL": "C"}).stdout.splitlines()
    assert lines[:4] == ["2031 UTC              |Mar 01 00:00 ",
                         "alpha (8)             ------######............",
                         "beta (8)              ......######............",
                         "gamma (8)             MMMMMMMMMMMMMMMMMM......"]
    assert "R2.alpha second       ......######............" in lines
    assert "█" in booked.beta.run("timeline", *window(0, 12), env={"LC_ALL": "C.UTF-8"}).stdout
    assert [found["node_counts"] for found in booked.beta("timeline", *window(0, 12), "--partitions", "beta")["windows"]] == [{"alpha": 4, "beta": 8}]

    def on_terminal(**env):
        return subprocess.run(["script", "-qc", f"{BIN}/resv --config {booked.beta.config} timeline --duration 3000d", "/dev/null"], check=True,
                              env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **env}, stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout
    assert "\033[" in on_terminal() and "\033[" not in on_terminal(NO_COLOR="1")


def test_free_says_how_many_and_when(booked):
    def steps(*flags, **options):
        return [(step["start"][11:13], step["node_count"]) for step in booked.beta("free", *window(0, 2), *flags, **options)]
    assert steps() == [("00", 12), ("06", 16), ("09", 24)]
    assert steps("--nodes", 13) == [("06", 13)] and steps("--partitions", "alpha") == [("00", 4), ("06", 8)]
    assert booked.beta.fails(1, "free", "--nodes", 25)["code"] == "does_not_fit"


def test_free_is_what_the_user_may_have(site, as_nobody):
    assert [step["node_count"] for step in site.alpha("free", **as_nobody)] == [24]  # which the user may request
    site.alpha.configure(self_service={"max_nodes": 10})
    site.alpha.reload()
    assert [step["node_count"] for step in site.alpha("free", **as_nobody)] == [10]


def test_list_filters(booked):
    def names(*flags):
        return [found["name"] or found["kind"] for found in booked.gamma("list", *flags)]
    assert names("--users", "bob") == names("--partitions", "beta") == ["second"]
    assert names("--start", f"{DAY}06:00Z") == ["maintenance"] and names("--end", f"{DAY}03:00Z", "--partitions", "alpha") == ["first"]
    booked.alpha("delete", "first")
    assert names("--state", "deleted") == ["first"] and not names("--state", "running")
    assert "must be one of" in booked.gamma.fails(2, "list", "--state", "done")["message"]


def test_the_banner_is_one_line_or_none(booked):
    assert booked.alpha.run("banner").stdout == booked.alpha.run("banner", "--end", "2032-01-01", "--partitions", "alpha").stdout == ""
    assert booked.alpha.run("banner", "--end", "2032-01-01").stdout == "Maintenance on gamma from 2031-03-01 00:00 UTC until 2031-03-01 09:00 UTC: new <fans>\n"


def test_watch_tells_each_event_once(booked, folder):
    with open(folder / "events", "w") as out, subprocess.Popen([BIN / "resv", "--config", booked.beta.config, "watch", "--json"], stdout=out,
                                                               stderr=subprocess.PIPE) as watch:
        def events():
            return [((event := json.loads(line))["event"], event["name"] or event["peer"]) for line in (folder / "events").read_text().split("\n")[:-1]]
        try:
            assert b"watching" in watch.stderr.readline()
            booked.alpha("create", "--nodes", 1, "--duration", "1h", "--name", "now")
            until(lambda: ("running", "now") in events(), "the start")
            booked.alpha("delete", "now")
            until(lambda: ("delete", "now") in events(), "the delete")
            booked.gamma.kill()
            until(lambda: ("peer-down", "gamma") in events(), "the loss")
        finally:
            watch.terminate()
    assert events().count(("create", "now")) == 1 and not [event for event in events() if event[1] == "first"]


def problems(peer, *flags):
    result = peer.run("--json", "doctor", *flags)
    found = {problem["code"]: problem["problem"] for problem in json.loads(result.stdout)["problems"] if problem["cure"]}
    assert result.returncode == bool(found)
    found.pop("store_full", None)  # That depends on the machine.
    return found


def test_the_doctor_finds_what_is_wrong(site):
    assert not problems(site.alpha)
    assert "no-such-user" in problems(site.alpha, "--users", "root,no-such-user")["unknown_user"]
    site.alpha("create", "--hosts", "alpha001", "--users", "root", *window(0, 1))
    site.alpha("maint", "--hosts", "alpha001", *window(0, 1))
    site.gamma.kill()
    cluster = json.loads((site.folder / "cluster.json").read_text())
    cluster["peers"][2]["address"] = "127.0.0.1:1"
    (site.beta.folder / "own.json").write_text(json.dumps(cluster))
    site.beta.stop()
    site.beta.configure(cluster="own.json")
    site.beta.start()
    until(lambda: set(problems(site.alpha)) == {"peer_down", "cluster_differs", "degraded"}, "three problems")
    assert set(problems(site.gamma)) == {"daemon_down"}


@pytest.mark.heavy
def test_the_doctor_sees_a_wrong_clock_and_a_missing_witness(make_site):
    site = make_site(["alpha", "beta"])
    preload = subprocess.run(["faketime", "-f", "+0", "printenv", "LD_PRELOAD"], capture_output=True, text=True, check=True).stdout.strip()
    site.beta.env = {"LD_PRELOAD": preload.replace("libfaketime.", "libfaketimeMT."), "FAKETIME": "+10m", "DONT_FAKE_MONOTONIC": "1"}
    found = problems(site.start().alpha)
    assert set(found) == {"clock_skew", "no_witness"} and "beta" in found["clock_skew"]
