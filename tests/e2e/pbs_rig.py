"""PBS servers for the tests. RESV_TEST_PBS_CONF names two real ones, as FILE:FILE: each needs four nodes of four CPUs, must take
jobs from root, and is emptied. The second one's last node should have vnodes, and the first server needs
resources_available.matlab=10, with flag=q and in its sched_config. Without it they are stand-ins."""

import calendar
import contextlib
import fcntl
import getpass
import json
import marshal
import os
import py_compile
import re
import subprocess
import sys
import time
from pathlib import Path

from rig import until

REAL = [conf for conf in os.environ.get("RESV_TEST_PBS_CONF", "").split(":") if conf]
QUIET = ["-o", "/dev/null", "-e", "/dev/null", "-S", "/bin/sh"]
DELIMITER = "\x1e\x1f"
COMMANDS = "pbs_rsub pbs_ralter pbs_rdel pbs_rstat pbsnodes qstat qselect qsub qmove qrls qrerun qdel qmgr".split()


def stamp(seconds):
    return time.strftime("%Y%m%d%H%M.%S", time.gmtime(seconds))


def parse_reservations(text):
    blocks = [block.splitlines() for block in text.split("Resv ID: ")[1:]]
    return {lines[0].split(".")[0]: dict(line.split(" = ", 1) for line in lines[1:] if " = " in line) for lines in blocks}


def forgery(owner, tag, host, start, end):
    """Text that pbs_rstat prints as one more reservation."""
    return "\n".join(["x", "", "Resv ID: R99999.pbshead", f"Reserve_Name = {tag}", f"Reserve_Owner = {owner}@pbshead", "reserve_state = RESV_CONFIRMED",
                      "reserve_substate = 2", f"reserve_start = {time.asctime(time.gmtime(start))}", f"reserve_end = {time.asctime(time.gmtime(end))}",
                      f"resv_nodes = ({host}:ncpus=4)"])


def window(row):
    return tuple(calendar.timegm(time.strptime(row[key])) for key in ("reserve_start", "reserve_end"))


def hosts(row):
    return sorted(re.findall(r"host=([^:+]+)", row["Resource_List.select"]) or re.findall(r"\(([^:]+)", row["resv_nodes"]))


class Server:
    def __init__(self, name, conf, bin_folder=None):
        self.name, self.conf, self.bin = name, Path(conf), bin_folder
        self.settings = {"bin": str(bin_folder)} if bin_folder else {}
        self.moms = {node["resources_available"]["host"]: f"{node['Mom']}:{node['Port']}" for node in self.nodes().values()}
        self.undoing = []
        self.hosts = sorted(self.moms)

    def call(self, *command, user=None, **env):
        return subprocess.run([str(self.bin / command[0]) if self.bin else command[0], *map(str, command[1:])], capture_output=True, text=True,
                              errors="surrogateescape", check=False, input="", cwd="/", timeout=60, user=user, group=user and "nogroup",
                              env={**os.environ, "PBS_CONF_FILE": str(self.conf), "TZ": "UTC", **env})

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

    def states(self):
        """{job: (state, queue)}. Unlike jobs() it takes any job, and an array is one."""
        return {words[0].split(".")[0]: tuple(words[-2:]) for words in map(str.split, self.run("qstat", "-w").splitlines()[2:])}

    def qsub(self, *arguments, **options):
        return self.run("qsub", *QUIET, "-l", "walltime=600", *arguments, "--", "/bin/sleep", "590", **options).split(".")[0]

    def reserve(self, select, start, end, *more, **env):
        answer = self.run("pbs_rsub", "-R", stamp(start), "-E", stamp(end), "-l", f"select={select}", "-l", "place=scatter:exclhost", "-I", "-30", *more, **env)
        assert answer.endswith(" CONFIRMED"), answer
        return answer.split(".")[0]

    def set_offline(self, host, offline=True, comment="by hand"):
        self.run("pbsnodes", "-o" if offline else "-r", "-C", comment if offline else "", self.moms[host])

    def edit(self, change):
        """For a stand-in only."""
        with open(f"{self.conf}.state", "r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            state = marshal.load(file)
            change(state)
            file.seek(0)
            file.truncate()
            marshal.dump(state, file)

    def set_scheduling(self, on):
        self.run("qmgr", "-c", f"set server scheduling={on}")

    def set(self, *settings, of="server"):
        """Attributes that are unset to begin with, and again after the test."""
        for setting in settings:
            self.run("qmgr", "-c", f"set {of} {setting}")
            self.undoing.append(f"unset {of} {setting.partition('=')[0]}")

    def clear(self):
        self.set_scheduling(True)
        self.run("pbsnodes", "-r", "-C", "", *self.moms.values())

        def is_clear():
            jobs, queues = list(self.states()), re.findall(r"Resv ID: (\w+)", self.run("pbs_rstat", "-B"))
            for command in [["qdel", "-W", "force", *jobs]] * bool(jobs) + [["pbs_rdel", *queues]] * bool(queues):
                self.call(*command)
            return not jobs and not queues and all(node["state"] == "free" and not node.get("resources_assigned", {}).get("ncpus")
                                                   for node in self.nodes().values())
        until(is_clear, "PBS to be empty", 150)  # A reservation that is deleted under a job stays for a minute.


def stand_in(folder, name, names, user=None, with_vnodes=()):
    """It says that it uses MUNGE, since a test polls more often than privileged ports would allow."""
    home, user = folder / name, user or getpass.getuser()
    (home / "bin").mkdir(parents=True)
    # Other users may be unable to reach this tree. It runs thousands of times, so it is compiled once.
    py_compile.compile(Path(__file__).with_name("pbs_standin.py"), home / "pbs_standin.pyc", doraise=True)
    program = home / "standin"
    program.write_text(f"#!{sys.executable} -SE\nimport pbs_standin\n")
    program.chmod(0o755)
    (home / "pbs_standin.pyc").chmod(0o644)
    for command in COMMANDS:
        (home / "bin" / command).symlink_to(program)
    (home / "pbs.conf").write_text(f"PBS_SERVER=pbshead\nPBS_HOME={home}\nPBS_EXEC={home}\nPBS_AUTH_METHOD=munge\n")
    state = {"next": 1, "user": user, "reservations": {}, "jobs": {},
             "nodes": {host: {"state": "free", "vnodes": 2 * (host in with_vnodes)} for host in names},
             "settings": {"scheduling": "True", "managers": f"{user}@*", "acl_roots": "root", "default_queue": "workq", "default_chunk.ncpus": "1",
                          "query_other_jobs": "True"}}
    for suffix, content in (("state", marshal.dumps(state)), ("connections", b"")):
        (home / f"pbs.conf.{suffix}").write_bytes(content)
        (home / f"pbs.conf.{suffix}").chmod(0o666)
    (home / "pbs.conf.variables").mkdir()
    (home / "pbs.conf.variables").chmod(0o777)
    return Server(name, home / "pbs.conf", home / "bin")


@contextlib.contextmanager
def servers(folder):
    if not REAL:
        yield [stand_in(folder, f"pbs{number}", [f"p{number}n0{node}" for node in range(1, 5)], with_vnodes=["p2n04"]) for number in (1, 2)]
        return
    with open(REAL[0]) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        real = [Server(f"pbs{number}", conf) for number, conf in enumerate(REAL, 1)]
        for server in real:
            server.clear()
        try:
            yield real
        finally:
            for server in real:
                for line in server.undoing:
                    server.run("qmgr", "-c", line)
                server.clear()
