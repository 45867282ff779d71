"""The demo, the simulator and the benchmark, as their users run them."""

import json
import os
import re
import subprocess

import pytest

from rig import BIN, ROOT, run


def demo(folder, *flags):
    result = subprocess.run([ROOT / "scripts" / "demo", *flags], capture_output=True, text=True, check=False,
                            env={**os.environ, "RESV_BIN": str(BIN), "TMPDIR": str(folder)})
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("flags", [[], ["--slurm"]])
def test_the_demo_shows_a_new_owner_and_cleans_up(folder, flags):
    output = demo(folder, *flags)
    assert re.search("The new owner is (beta|gamma)", output) and "R1.alpha is deleted" in output
    assert ("The job ran in: climate gamma[001-002]" in output) == bool(flags)
    if flags and os.geteuid() == 0:
        assert "The job ran as: games climate gamma" in output and "Access denied to requested reservation" in output
    assert not list(folder.iterdir())


@pytest.mark.heavy
def test_the_demo_of_cloud_nodes(folder):
    output = demo(folder, "--cloud")
    assert re.search(r"One job ran on: .*alpha-sky", output) and "It ran on: gamma-sky1" in output
    assert output.count("None is wanted, and none has an instance") >= 3 and not list(folder.iterdir())


def test_a_kept_demo_can_be_used_and_stopped(folder):
    kept = re.search(r"--stop (\S+)", demo(folder, "--keep"))[1]
    try:
        assert "climate" in run("--config", f"{kept}/alpha/resvd.json", "list").stdout
    finally:
        demo(folder, "--stop", kept)
    assert not list(folder.iterdir())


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


def test_the_benchmark_replays_a_log(folder):
    log = "; a comment\r\n1 0 -1 100 6 -1\r\n2 10 0 100 3\r\n3 20 0 0 1\r\n4 50 50 10 4\r\n"
    figures = json.loads(run("--swf", "-", "--partitions", 2, "--nodes", 4, "--dir", folder, "--json", text_in=log, program=BIN / "resv-bench").stdout)
    assert [figures[f"replay_{key}"] for key in ("requests", "fit", "spanned", "refused", "refused_without_spanning")] == [3, 2, 1, 1, 1]


@pytest.mark.heavy
def test_the_benchmark_prints_its_figures(folder):
    figures = json.loads(run("--samples", 20, "--only", "latency,throughput,size,stored,earliest,churn,idle,failover,replay", "--dir", folder,
                             "--json", program=BIN / "resv-bench").stdout)
    for work in "lmdb_commit", "zmq_round_trip", "local_create", "spanning_create", "etcd_transaction", "show_among_many":
        assert 0 < figures[work]["median_ms"] <= figures[work]["p99_ms"]
    assert not list(folder.iterdir())
