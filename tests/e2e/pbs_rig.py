"""PBS servers for the tests. RESV_TEST_PBS_CONF names two real ones, as FILE:FILE: each needs four nodes of four CPUs, must take
jobs from root, and is emptied. Without it they are stand-ins."""

import calendar
import contextlib
import fcntl
import getpass
import json
import os
import re
import subprocess
import time
from pathlib import Path

from rig import until

REAL = [conf for conf in os.environ.get("RESV_TEST_PBS_CONF", "").split(":") if conf]
COMMANDS = "pbs_rsub pbs_ralter pbs_rdel pbs_rstat pbsnodes qstat qsub qmove qrls qdel".split()


def stamp(seconds):
    return time.strftime("%Y%m%d%H%M.%S", time.gmtime(seconds))


def parse_reservations(text):
    blocks = [block.splitlines() for block in text.split("Resv ID: ")[1:]]
    return {lines[0].split(".")[0]: dict(line.split(" = ", 1) for line in lines[1:] if " = " in line) for lines in blocks}


def window(row):
    return tuple(calendar.timegm(time.strptime(row[key])) for key in ("reserve_start", "reserve_end"))


def hosts(row):
    return sorted(re.findall(r"host=([^:+]+)", row["Resource_List.select"]) or re.findall(r"\(([^:]+)", row["resv_nodes"]))


class Server:
    def __init__(self, name, conf, bin_folder=None):
        self.name, self.conf, self.bin = name, Path(conf), bin_folder
        self.settings = {"bin": str(bin_folder)} if bin_folder else {}
        self.moms = {key: f"{node['Mom']}:{node['Port']}" for key, node in self.nodes().items()}
        self.hosts = sorted(self.moms)

    def call(self, *command, **env):
        return subprocess.run([str(self.bin / command[0]) if self.bin else command[0], *map(str, command[1:])], capture_output=True, text=True,
                              errors="replace", check=False, input="", cwd="/", timeout=60, env={**os.environ, "PBS_CONF_FILE": str(self.conf),
                                                                                                 "TZ": "UTC", **env})

    def run(self, *command, **env):
        result = self.call(*command, **env)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def nodes(self):
        return json.loads(self.run("pbsnodes", "-av", "-F", "json"))["nodes"]

    def reservations(self):
        return parse_reservations(self.run("pbs_rstat", "-f"))

    def pieces(self, tag):
        """{queue: hosts}"""
        return {queue: hosts(row) for queue, row in self.reservations().items() if row["Reserve_Name"].startswith(tag)}

    def jobs(self):
        return {key.split(".")[0]: job for key, job in json.loads(self.run("qstat", "-f", "-F", "json", "-t")).get("Jobs", {}).items()}

    def await_job(self, job, state):
        return until(lambda: (found := self.jobs()[job])["job_state"] == state and found, f"job {job} to be in state {state}")

    def qsub(self, *arguments):
        return self.run("qsub", "-o", "/dev/null", "-e", "/dev/null", "-l", "walltime=600", *arguments, "--", "/bin/sleep", "590").split(".")[0]

    def reserve(self, select, start, end, *more, **env):
        answer = self.run("pbs_rsub", "-R", stamp(start), "-E", stamp(end), "-l", f"select={select}", "-l", "place=scatter:exclhost", "-I", "-30", *more, **env)
        assert answer.endswith(" CONFIRMED"), answer
        return answer.split(".")[0]

    def set_offline(self, host, offline=True):
        self.run("pbsnodes", "-o" if offline else "-r", "-C", "by hand" if offline else "", self.moms[host])

    def edit(self, change):
        """For a stand-in only."""
        with open(f"{self.conf}.state", "r+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            state = json.load(file)
            change(state)
            file.seek(0)
            file.truncate()
            json.dump(state, file)

    def set_scheduling(self, on):
        if self.bin:
            self.edit(lambda state: state.update(scheduling=on))
        else:
            self.run("qmgr", "-c", f"set server scheduling={on}")

    def clear(self):
        self.set_scheduling(True)
        for host, node in self.nodes().items():
            if "offline" in node["state"]:
                self.set_offline(host, False)

        def is_clear():
            jobs, queues = list(self.jobs()), list(self.reservations())
            for command in [["qdel", "-W", "force", *jobs]] * bool(jobs) + [["pbs_rdel", *queues]] * bool(queues):
                self.call(*command)
            return not jobs and not queues and all(node["state"] == "free" and not node.get("resources_assigned", {}).get("ncpus")
                                                   for node in self.nodes().values())
        until(is_clear, "PBS to be empty", 150)  # A reservation that is deleted under a job stays for a minute.


def stand_in(folder, name, names, user=None):
    (folder / name / "bin").mkdir(parents=True)
    for command in COMMANDS:
        (folder / name / "bin" / command).symlink_to(Path(__file__).with_name("pbs_standin.py"))
    (folder / name / "pbs.conf").write_text(f"PBS_SERVER=pbshead\nPBS_HOME={folder / name}\n")
    (folder / name / "pbs.conf.state").write_text(json.dumps({
        "next": 1, "user": user or getpass.getuser(), "scheduling": True, "reservations": {}, "jobs": {}, "nodes": {host: {"state": "free"}
                                                                                                                    for host in names}}))
    return Server(name, folder / name / "pbs.conf", folder / name / "bin")


@contextlib.contextmanager
def servers(folder):
    if not REAL:
        yield [stand_in(folder, f"pbs{number}", [f"p{number}n0{node}" for node in range(1, 5)]) for number in (1, 2)]
        return
    with open(REAL[0]) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        real = [Server(f"pbs{number}", conf) for number, conf in enumerate(REAL, 1)]
        for server in real:
            server.clear()
        yield real
