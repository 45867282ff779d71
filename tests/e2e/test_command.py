"""What people type, and what they read."""

import json
import os
import pwd
import re

import pytest

from rig import BIN, run

WINDOW = ["--start", "2031-03-01T08:00Z", "--duration", "1h"]
BAD_INPUT = [
    (["--hosts", "alpha[004-001]", *WINDOW], "backwards"),
    (["--hosts", "alpha[]", *WINDOW], "numbers and ranges"),
    (["--hosts", "alpha001]", *WINDOW], "has no '['"),
    (["--hosts", "n[1-9999999999]", *WINDOW], "more than 1000000 hosts"),
    (["--hosts", "@/no/such/file", *WINDOW], "cannot read"),
    (["--nodes", "0", *WINDOW], "from 1 to"),
    (["--nodes", "8-4", *WINDOW], "a range"),
    (["--nodes", "alpha:1,alpha:2", *WINDOW], "named twice"),
    (["--nodes", "1", "--nodes", "2", *WINDOW], "given twice"),
    (["--nodes", "1", "--hosts", "a", *WINDOW], "do not go together"),
    (["--nodes", "1"], "--duration"),
    (WINDOW, "which nodes"),
    (["--node", "1", *WINDOW], "did you mean --nodes?"), (["--force", *WINDOW], "only other commands take"),
    (["--nodes", "1", "--duration", "90"], "90m or 90s"),
    (["--nodes", "1", "--duration", "10:30"], "10h30m or 10m30s"),
    (["--nodes", "1", "--duration", "0m"], "more than zero"),
    (["--nodes", "1", "--duration", "1h", "--start", "03/04"], "day first or month first"),
    (["--nodes", "1", "--duration", "1h", "--start", "2001-01-01"], "in the past"),
    (["--nodes", "1", "--duration", "1h", "--start", "tomorrow", "08:00"], "quote a value"),
    (["--nodes", "1", "--start", "+2h", "--end", "+1h"], "not after the start"),
    (["--nodes", "1", "--duration", "1h", "--start", "2031-03-30 02:30", "--tz", "Europe/Berlin"], "does not exist"),
    (["--nodes", "1", "--duration", "1h", "--start", "2031-10-26 02:30", "--tz", "Europe/Berlin"], "exists twice"),
    (["--nodes", "1", "--tz", "Europe/Berlim", *WINDOW], "unknown time zone"),
    (["--nodes", "1", "--memory", "64", *WINDOW], "with a unit"),
    (["--nodes", "1", "--name", "a\nb", *WINDOW], "control characters"),
    (["--nodes", "1", "--name", "x" * 201, *WINDOW], "longer than 200"),
    (["--nodes", "1", "--name", "R1.beta", *WINDOW], "looks like an id"),
    (["--nodes", "1", "--users", "a=b", *WINDOW], "bad user"),
    (["--nodes", "1", "--users", "-ana", *WINDOW], "bad user"),
    (["--nodes", "1", "--mail", "a@b\nBcc: c@d", *WINDOW], "bad mail address"),
    (["--nodes", "1", "--repeat", "FREQ=SOMETIMES", *WINDOW], "bad rule"),
    (["--nodes", "1", "--repeat", "FREQ=DAILY;COUNT=2", "--duration", "25h"], "starts before the one before it ends"),
]


def test_bad_input_exits_2_with_its_cause_and_changes_nothing(make_site):
    alpha = make_site(["alpha"]).start().alpha
    for arguments, cause in BAD_INPUT:
        assert cause in alpha.fails(2, "create", *arguments)["message"], arguments
    assert alpha("list") == []


def test_times_are_the_clients_and_output_for_people_is_aligned(make_site):
    alpha = make_site(["alpha"]).start().alpha
    berlin = {"TZ": "Europe/Berlin"}
    assert alpha("create", "--nodes", 2, "--start", "2031-07-01 08:00", "--duration", "1-02:00:00", "--name", "größe", env=berlin) == {
        "id": "R1.alpha", "name": "größe", "kind": "advance", "state": "confirmed", "owner": "alpha", "jury": ["alpha"],
        "start": "2031-07-01T06:00:00Z", "end": "2031-07-02T08:00:00Z", "node_count": 2, "largest_job": 2,
        "users": [(creator := alpha("history", "größe")[0]["user"])], "accounts": [], "creator": creator,
        "shards": [{"partition": "alpha", "nodes": "alpha[001-002]", "node_count": 2, "native": "R1.alpha"}]}
    heading, row = alpha.run("list", env=berlin).stdout.splitlines()
    assert row[heading.index("START"):].startswith("2031-07-01 08:00 CEST")
    assert alpha.run("hosts", "größe").stdout == "alpha001\nalpha002\n"
    assert alpha.fails(1, "wait", "größe", "--state", "running", "--timeout", "1s")["code"] == "timeout"


def test_without_a_daemon_it_exits_3(make_site):
    assert "Is 'resvd --config" in make_site(["alpha"]).alpha.fails(3, "list")["message"]


def test_every_command_has_help_with_examples():
    commands = re.findall(r"^  ([\w-]+)  +[a-z]", run("--help").stdout, re.M)
    assert len(commands) == 50
    for command in commands:
        assert f"  resv {command}" in run(command, "--help").stdout.split("Example")[1]
    assert re.fullmatch(r"resv \d+\.\d+\.\d+\n", run("--version").stdout)


def test_init_replaces_nothing(make_site):
    site = make_site(["alpha"])
    key = (site.alpha.folder / "secret.key").read_text()
    assert run("init", site.folder, "--peer", "alpha=127.0.0.1:1").returncode == 1
    assert (site.alpha.folder / "secret.key").read_text() == key
    for peers in ["a=h:1", "a=h:2"], ["a=h:1", "b=h:1"], ["a.b=h:1"], ["a=h"], ["a=h:70000"]:
        assert run("init", site.folder / "new", *[f"--peer={peer}" for peer in peers]).returncode == 2
    assert not (site.folder / "new").exists()


@pytest.mark.parametrize("encode", [
    lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
    lambda text: text.encode("utf-16"),
    lambda text: ("// ours\n/* since\n 2027 */" + text.replace('"resvd.sock"', '"resvd.sock" # here\n').rstrip("}") + ",}//").encode(),
])
def test_configuration_is_read_however_it_was_saved(make_site, encode):
    alpha = make_site(["alpha"]).alpha
    alpha.config.write_bytes(encode(alpha.config.read_text()))
    alpha.start()
    assert alpha("nodes")[0]["nodes"] == "alpha[001-008]"


@pytest.mark.parametrize("old, new, message", [
    ('"socket"', '"sokcet"', "line 6: sokcet: unknown key; did you mean 'socket'?"),
    ('"cpus"', '"cpu"', "line 12: scheduler.nodes[0].cpu: unknown key; did you mean 'cpus'?"),
    ('"cpus": 64', '"cpus": 1.5', "line 12: scheduler.nodes[0].cpus: it must be a whole number"),
    ('"data": "data"', '"key": "data"', "line 5: 'key' is given twice, also on line 4"),
    ('"data": "data",', '"data": "data"', "line 6: this is not JSON"),
    ('"data": "data"', '"gap": 5', "line 5: gap: bad duration '5': it is ambiguous"),
    ('"data": "data"', '“data”: "data"', "line 5: a character outside a string is not ASCII"),
    ('"data": "data"', '"data": ' + "[" * 99, "nested more than 32 deep"),
    ('"alpha",', '"omega",', "has no peer omega"),
])
def test_a_mistake_in_the_configuration_names_its_line(make_site, old, new, message):
    alpha = make_site(["alpha"]).alpha
    alpha.config.write_text(json.dumps(alpha.settings(), indent=1).replace(old, new))
    result = run("--config", alpha.config, "--check", program=BIN / "resvd")
    assert result.returncode == 2 and message in result.stderr


def test_a_long_path_works(folder, make_site):
    deep = folder / ("d" * 120)
    deep.mkdir()
    site = make_site(["alpha"])
    site.alpha.configure(socket=str(deep / "resvd.sock"))
    assert site.start().alpha("list") == []


def test_output_leads_with_the_state_and_a_script_gets_the_id(site):
    lines = site.alpha.run("create", "--hosts", "alpha[001-002]", "--start", "2031-03-01T08:00", "--duration", "4h", "--name", "climate",
                           "--users", "ana").stdout.splitlines()
    assert lines == ["R1.alpha", "climate (R1.alpha) is confirmed", "  when   2031-03-01 08:00 to 12:00 UTC (4h)", "  nodes  2",
                     f"  for    ana; booked by {pwd.getpwuid(os.geteuid()).pw_name}", "", "  PARTITION  NODES  HOSTS", "  alpha      2      alpha[001-002]"]
    assert site.beta.run("show", "climate").stdout.splitlines() == lines[1:]
    assert "\n  owner  alpha\n  jury   alpha" in site.beta.run("show", "climate", "--verbose").stdout


def test_a_key_repeats_one_change_and_refuses_another(site):
    booked = site.alpha("create", "--nodes", 2, "--start", "2031-03-01T08:00", "--duration", "1h")["id"]
    for more in [], ["--verbose"]:
        assert site.alpha("alter", booked, "--extend", "1h", "--key", "k", *more)["end"] == "2031-03-01T10:00:00Z"
    assert site.alpha.fails(2, "alter", booked, "--nodes", 12, "--key", "k")["code"] == "key_reused"
    assert site.alpha.fails(2, "alter", booked, "--extend", "2h", "--key", "k")["code"] == "key_reused"
    assert site.alpha("show", booked)["node_count"] == 2
