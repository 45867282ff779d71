"""--help, and the man page and completion that are made from it."""

import gzip
import re
import subprocess
from collections import defaultdict

import pytest

from rig import BIN, ROOT, run

MEAN_THE_SAME_EVERYWHERE = {"--json", "--config", "--help", "--verbose", "--tz"}
IN_OTHER_SYNTAX = {"scontrol", "rsub", "rstat", "ralter", "rdel"}


@pytest.fixture(scope="module")
def helps():
    return {command: run(command, "--help").stdout for command in re.findall(r"^  ([a-z-]+)  +[a-z]", run("--help").stdout, re.M)}


def descriptions(text):
    return dict(re.findall(r"^  (--[a-z-]+)(?: \S+)?  +(.*)", re.sub(r"\n {20,}", " ", text[text.index("\nFlags"):]), re.M))


def test_the_commands_are_grouped_by_task(helps):
    groups = {title: re.findall(r"^  (\S+)", rows, re.M) for title, rows in re.findall(r"^(\w.*):\n((?:  [a-z-]+  +[a-z].*\n)+)", run("--help").stdout, re.M)}
    assert sum(groups.values(), []) == list(helps) and max(map(len, groups.values())) <= 10
    assert groups["Change or cancel a reservation"] == ["alter", "move", "delete"]
    assert set(groups["Use the syntax of Slurm or PBS"]) == IN_OTHER_SYNTAX


def test_every_flag_of_every_command_has_its_own_description(helps):
    users = defaultdict(list)
    for command, text in helps.items():
        for flag, description in descriptions(text).items():
            assert len(description.split()) >= 3, (command, flag)
            if flag not in MEAN_THE_SAME_EVERYWHERE:
                users[description].append(f"{command} {flag}")
    assert len(users) > 140 and not [shared for shared in users.values() if len(shared) > 1]
    assert descriptions(helps["create"])["--start"] == "when the reservation starts (default: now)"
    assert descriptions(helps["list"])["--start"] == "list only reservations that end after this time"


def test_a_command_takes_just_the_flags_that_it_describes(helps):
    """Each flag is given with too many other words, so that a command that takes it still does nothing."""
    every_flag = {flag for text in helps.values() for flag in descriptions(text)} - {"--help", "--json"}
    for command in "create", "list", "status", "delete":
        for flag in every_flag:
            refusal = run(command, flag, "1", "2", "3").stderr
            assert ("one word too many" if flag in descriptions(helps[command]) else "unknown flag") in refusal, (command, flag)


def test_examples_come_before_the_flags_and_use_only_those(helps):
    for command, text in helps.items():
        examples = re.search(r"^Examples?:\n((?:  .*\n)+)", text[:text.index("\nFlags")], re.M)[1]
        assert examples.startswith(f"  resv {command}")
        assert command in IN_OTHER_SYNTAX or set(re.findall(r"--[a-z-]+", examples)) <= set(descriptions(text)), command
    assert not [line for text in [run("--help").stdout, *helps.values()] for line in text.splitlines() if len(line) > 80]


def test_the_man_page_and_the_completion_have_every_command_and_flag(helps, folder):
    def complete(*words):
        line = f"source {ROOT}/packaging/resv.bash; COMP_WORDS=(resv {' '.join(words)}); COMP_CWORD={len(words)}; _resv {BIN}/resv; echo ${{COMPREPLY[*]}}"
        return subprocess.run(["bash", "-c", line], capture_output=True, text=True, check=True).stdout.split()
    subprocess.run([ROOT / "packaging/man-pages", BIN, folder], check=True)
    page = " ".join(gzip.decompress((folder / "man1/resv.1.gz").read_bytes()).decode().replace("\\(aq", "'").replace("\\-", "-").split())
    assert complete("''") == list(helps)
    for command, text in helps.items():
        assert set(complete(command, "--")) >= set(descriptions(text))
        assert not [description for description in descriptions(text).values() if description not in page]
