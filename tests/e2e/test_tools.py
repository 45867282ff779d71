"""The demo, the simulator and the benchmark, as their users run them."""

import json
import os
import random
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from rig import BIN, ROOT, epoch, run, script, shards, until

# These programs probe for free ports some time before they listen, so two of a kind must not start at once.
demo_ports, bench_ports = pytest.mark.xdist_group("demo"), pytest.mark.xdist_group("bench")


def demo(folder, *flags):
    result = subprocess.run([ROOT / "scripts" / "demo", *flags], capture_output=True, text=True, check=False,
                            env={**os.environ, "RESV_BIN": str(BIN), "TMPDIR": str(folder)})
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def processes_in(folder):
    """The programs that have something in that folder on their command line."""
    programs = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if str(folder) in (line := file.read_text(errors="replace")):
                programs.append(Path(line.split("\0")[0]).name)
    return programs


def expect_nothing_left(folder):
    assert not list(folder.iterdir())
    until(lambda: not processes_in(folder), "its processes to end")


@pytest.mark.parametrize("flags", [[], ["--slurm"]])
@demo_ports
def test_the_demo_shows_a_new_owner_and_cleans_up(folder, flags):
    output = demo(folder, *flags)
    booking, refusal, after_the_kill = re.split("A request that does not fit|Killing the owner, alpha", output)
    for shown in booking, after_the_kill:
        assert re.findall(r"\w+\[\d+-\d+\]", shown) == ["alpha[001-008]", "beta[001-008]", "gamma[001-004]"]
    assert "16 nodes do not fit" in refusal and re.findall(r"(\d) of 8 free", refusal) == ["0", "0", "4"] and "--nodes 4" in refusal
    assert re.search("The new owner is (beta|gamma)", after_the_kill) and re.search(r"R1\.alpha\)? is deleted", after_the_kill)
    assert ("The job ran in: climate gamma[001-002]" in output) == bool(flags)
    if flags and os.geteuid() == 0:
        assert "The job ran as: games climate gamma" in output and "Access denied to requested reservation" in output
    expect_nothing_left(folder)


@pytest.mark.heavy
@demo_ports
def test_the_demo_of_cloud_nodes(folder):
    output = demo(folder, "--cloud")
    assert re.search(r"One job ran on: .*alpha-sky", output) and "It ran on: gamma-sky1" in output
    assert output.count("No node is wanted, and none has an instance") >= 3 and not list(folder.iterdir())


@demo_ports
def test_a_kept_demo_can_be_used_and_stopped(folder):
    kept = re.search(r"--stop (\S+)", demo(folder, "--keep"))[1]
    try:
        def ask(command):
            return json.loads(run("--config", f"{kept}/alpha/resvd.json", "--json", command).stdout)
        climate, = ask("list")
        assert (climate["name"], climate["state"], epoch(climate["end"]) - epoch(climate["start"])) == ("climate", "running", 4 * 3600)
        assert shards(climate) == {"alpha": "alpha[001-008]", "beta": "beta[001-008]", "gamma": "gamma[001-004]"}
        assert [peer["up"] for peer in ask("status")["peers"]] == [True] * 3 and set(processes_in(folder)) == {"resvd"}
    finally:
        demo(folder, "--stop", kept)
    expect_nothing_left(folder)


def simulate(*flags):
    result = run(*flags, program=BIN / "resv-sim")
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_same_seeds_print_the_same_bytes():
    printed = simulate("--seed", 7, "--runs", 30, "--json", "--jobs", 1)
    assert printed == simulate("--seed", 7, "--runs", 30, "--json", "--jobs", 3) != simulate("--seed", 8, "--runs", 30, "--json")
    assert json.loads(printed)["violations"] == 0
    story = simulate("--seed", 7, "--trace")
    assert story == simulate("--seed", 7, "--trace") and "the faults stop" in story


def test_the_simulator_counts_what_its_stories_tell():
    def report(seed, runs):
        return json.loads(simulate("--seed", seed, "--runs", runs, "--json"))
    whole, halves = report(7, 30), [report(7, 15), report(22, 15)]
    assert (whole["seed"], whole["runs"], whole["steps"]) == (7, 30, sum(half["steps"] for half in halves))
    for table in "requests", "faults", "paths":
        assert whole[table] == {key: sum(half[table][key] for half in halves) for key in whole[table]}
    assert whole["requests"]["done"] > 100 and whole["requests"]["refused"] > 10
    for seed in 7, 8, 9:
        asked = re.findall(r"is asked #(\d+)", simulate("--seed", seed, "--trace"))
        assert len(asked) >= sum(report(seed, 1)["requests"].values()) > 0
    assert [fault for fault, count in report(1, 200)["faults"].items() if not count] == []


def replay(folder, log, partitions, nodes):
    result = run("--swf", "-", "--partitions", partitions, "--nodes", nodes, "--dir", folder, "--json", text_in=log, program=BIN / "resv-bench")
    return {key.removeprefix("replay_"): figure for key, figure in json.loads(result.stdout).items() if key.startswith("replay_")}


@bench_ports
def test_the_benchmark_replays_a_log(folder):
    log = "; a comment\r\n1 0 -1 100 6 -1\r\n2 10 0 100 3\r\n3 20 0 0 1\r\n4 50 50 10 4\r\n"
    assert replay(folder, log, 2, 4) == {"requests": 3, "fit": 2, "spanned": 1, "refused": 1, "refused_without_spanning": 1}


def count_refusals(jobs, sizes):
    """Jobs come in the order of their starts, and each takes the first machine that has room for it then."""
    machines, refused = [(size, []) for size in sizes], 0
    for start, length, nodes in jobs:
        with_room = [taken for size, taken in machines if nodes + sum(count for end, count in taken if end > start) <= size]
        refused += not with_room
        for taken in with_room[:1]:
            taken.append((start + length, nodes))
    return refused


@bench_ports
def test_the_benchmarks_replay_agrees_with_a_plain_count(folder):
    dice = random.Random(1)
    jobs = [(number * 600, dice.randint(1, 6) * 600, dice.randint(1, 12)) for number in range(80)]
    figures = replay(folder, "".join(f"1 {start} 0 {length} {nodes}\n" for start, length, nodes in jobs), 3, 8)
    joined, apart = count_refusals(jobs, [24]), count_refusals(jobs, [8, 8, 8])
    assert 0 < joined < apart
    assert [figures[key] for key in ("requests", "fit", "refused", "refused_without_spanning")] == [80, 80 - joined, joined, apart]


@pytest.mark.heavy
@bench_ports
def test_the_benchmarks_figures_and_verdicts_follow_from_its_measurements(folder):
    began = time.monotonic()
    figures = json.loads(run("--samples", 20, "--only", "latency,throughput,size,stored,reads,viewers,earliest,churn,idle,failover,replay",
                             "--dir", folder, "--json", program=BIN / "resv-bench").stdout)
    elapsed_ms = (time.monotonic() - began) * 1000
    works = {key: figure for key, figure in figures.items() if isinstance(figure, dict)}
    median = {key: work["median_ms"] for key, work in works.items()}
    assert not [key for key, work in works.items() if not 0 < work["median_ms"] <= work["p99_ms"] < elapsed_ms]
    # An owner is replaced only once it has been missed for a while, and the simulated peers' heartbeats are exact.
    assert 100 < figures["owner_replaced_ms"] <= figures["all_reowned_ms"] < elapsed_ms
    assert figures["idle_messages_few"] == figures["idle_messages_many"] > 0
    assert figures["replay_fit"] + figures["replay_refused"] == figures["replay_requests"] == 40

    marks = {mark["mark"]: mark for mark in figures["marks"]}
    for label, ratio in [("a create across three partitions, against an etcd transaction", median["spanning_create"] / median["etcd_transaction"]),
                         ("a create in one partition, against a bare commit", median["local_create"] / median["lmdb_commit"]),
                         ("64 clients: etcd's rate, against that of creates across three partitions",
                          figures["etcd_per_second"] / figures["spanning_per_second"]),
                         ("the next change after a kill, against etcd's next write", figures["owner_replaced_ms"] / figures["etcd_failover_ms"])]:
        assert marks[label]["figure"] == pytest.approx(ratio, rel=0.1, abs=0.001), label
    assert not [mark for mark in marks.values() if mark["figure"] != mark["limit"] and mark["holds"] != (mark["figure"] < mark["limit"])]
    expect_nothing_left(folder)


@bench_ports
def test_the_benchmark_runs_the_programs_of_a_release_too(folder):
    (folder / "old").mkdir()
    for name in "resv", "resvd":
        script(folder / "old", name, f'touch {folder}/old/{name}-ran; exec {BIN / name} "$@"')
    flags = ["--samples", 10, "--only", "size", "--dir", folder, "--json", "--release"]
    figures = json.loads(run(*flags, folder / "old", program=BIN / "resv-bench").stdout)
    assert (folder / "old/resvd-ran").exists() and set(figures["release"]) == set(figures) - {"release", "marks"}
    assert "takes a folder that has resv and resvd" in run(*flags, folder, program=BIN / "resv-bench").stderr
