#!/usr/bin/python3 -SE
"""A stand-in for the commands of OpenPBS 23.06, as far as resv and its tests use them. It is run through links with their names.

Its state is a file beside PBS_CONF_FILE. Jobs change state but run nothing. test_pbs_standin.py holds it to recordings of the real ones.
"""

import fcntl
import json
import os
import sys
import time

NOW = int(os.environ.get("PBS_STANDIN_NOW") or time.time())
STATES = {1: "UNCONFIRMED", 2: "CONFIRMED", 5: "RUNNING", 10: "DEGRADED", 12: "DEGRADED"}


class Failure(Exception):
    pass


def options(arguments, switches=""):
    found, rest = {}, list(arguments)
    while rest and rest[0].startswith("-") and rest[0] != "--":
        flag = rest.pop(0)
        if flag == "--hosts":
            found[flag], rest = rest, []
        elif flag[1] in switches:
            found.update(dict.fromkeys(flag[1:], True))
        elif flag == "-l":
            found.update(item.split("=", 1) for item in rest.pop(0).split(","))
        else:
            found[flag.lstrip("-")] = rest.pop(0)
    return found, rest


def moment(text):
    return int(time.mktime(time.strptime(text, "%Y%m%d%H%M.%S" if "." in text else "%Y%m%d%H%M")))


def shown(seconds):
    return time.strftime("%a %b %d %H:%M:%S %Y", time.localtime(seconds))


def length(text):
    return sum(int(part) * 60 ** place for place, part in enumerate(reversed(text.split(":"))))


def named_hosts(select):
    return [part[5:] for chunk in select.split("+") for part in chunk.split(":") if part.startswith("host=")]


class Server:
    def __init__(self, state):
        self.__dict__ = state
        for key in [key for key, resv in self.reservations.items() if resv["end"] <= NOW]:
            self.remove(key)
        for key, resv in list(self.reservations.items()):
            if not resv["confirmed"] and self.scheduling:
                self.confirm(key)
        self.schedule()

    def new_id(self):
        self.next += 1
        return f"{self.next - 1}.pbshead"

    def find(self, key, status=236, suffix=""):
        for found, resv in self.reservations.items():
            if found[1:].split(".")[0] == key[1:].split(".")[0]:
                return found, resv
        raise Failure(status, "Unknown Reservation Id" + suffix)

    def running(self, queue=None):
        return [job for job in self.jobs.values() if job["state"] == "R" and queue in (None, job["queue"])]

    def is_free(self, host, start, end, queue):
        return self.nodes.get(host, {}).get("state") == "free" and not any(
            host in resv["hosts"] and resv["start"] < end and start < resv["end"] and key.split(".")[0] != queue and resv["confirmed"]
            for key, resv in self.reservations.items()
        ) and not any(host in job["hosts"] and job["queue"] != queue and job["queue"] == "workq" and job["stime"] + job["walltime"] > start
                      for job in self.running())

    def confirm(self, key):
        resv, queue = self.reservations[key], key.split(".")[0]
        free = [host for host in self.nodes if self.is_free(host, resv["start"], resv["end"], queue)]
        resv["hosts"] = named_hosts(resv["select"]) or free[:int(resv["select"].split(":")[0])]
        resv["confirmed"] = bool(resv["hosts"]) and set(resv["hosts"]) <= set(free) and len({self.nodes[host].get("partition") for host in resv["hosts"]}) == 1
        if not resv["confirmed"]:
            del self.reservations[key]
        return resv["confirmed"]

    def substate(self, key, resv):
        if not resv["confirmed"]:
            return 1
        if key[0] != "M" and any(other[0] == "M" and set(it["hosts"]) & set(resv["hosts"]) and it["start"] <= resv["end"] and resv["start"] <= it["end"]
                                 and it["made"] > resv["made"] for other, it in self.reservations.items()):
            return 12
        if key[0] != "M" and any(self.nodes[host]["state"] != "free" for host in resv["hosts"]):
            return 10
        return 5 if resv["start"] <= NOW else 2

    def schedule(self):
        for job in self.jobs.values():
            resv = self.reservations.get(job["queue"] + ".pbshead")
            hosts = [host for host in (resv["hosts"] if resv and resv["start"] <= NOW else () if resv else self.nodes)
                     if host in (named_hosts(job["select"]) or [host]) and not any(host in other["hosts"] for other in self.running())
                     and (self.nodes[host]["state"] == "free" if resv else self.is_free(host, NOW, NOW + job["walltime"], None))]
            count = len(named_hosts(job["select"])) or int(job["select"].split(":")[0])
            if job["state"] == "Q" and len(hosts) >= count:
                job.update(state="R", hosts=hosts[:count], stime=NOW)

    def remove(self, key):
        del self.reservations[key]
        self.jobs = {name: job for name, job in self.jobs.items() if job["queue"] != key.split(".")[0]}

    def pbs_rsub(self, arguments):
        given, _ = options(arguments)
        name, job = given.get("N", "NULL"), self.jobs.get(given.get("job", "").split(".")[0] + ".pbshead")
        if not name or not all(letter.isascii() and (letter.isalnum() or letter in "+-_.") for letter in name):
            raise Failure(2, "illegal -N value")
        if len(name) > 230:
            raise Failure(2, "Reservation name is too long ")
        if "job" in given and (not job or job["state"] != "R"):
            raise Failure(168, "Request invalid for state of job")
        start = job["stime"] if job else moment(given["R"])
        end = start + job["walltime"] if job else moment(given["E"]) if "E" in given else start + length(given["D"])
        if not job and (start < NOW or end <= start):
            raise Failure(238, "Bad time specification(s)")
        hosts = job["hosts"] if job else given.get("--hosts", [])
        key = ("M" if "--hosts" in given else "S" if "r" in given else "R") + self.new_id()
        self.reservations[key] = {
            "name": name, "start": start, "end": end, "hosts": hosts, "confirmed": bool(hosts), "made": self.next, "rule": given.get("r"),
            "select": job["select"] if job else given.get("select") or "+".join(f"host={host}:ncpus=4" for host in hosts),
            "owner": os.environ.get("PBS_STANDIN_USER", self.user), "users": given.get("U", self.user + "@pbshead")}
        if job:
            job["queue"] = key.split(".")[0]
        if not hosts and "I" in given and not self.scheduling:
            del self.reservations[key]
            return f"{key} delete, wait period expired"
        return f"{key} " + ("CONFIRMED" if hosts else "UNCONFIRMED" if "I" not in given else "CONFIRMED" if self.confirm(key) else "DENIED")

    def pbs_ralter(self, arguments):
        given, (key,) = options(arguments)
        key, resv = self.find(key)
        queue, select = key.split(".")[0], given.get("select", resv["select"])
        resv.update(name=given.get("N", resv["name"]), users=given.get("U", resv["users"]))
        if not {"R", "E", "select"} & set(given):
            return f"pbs_ralter: {key} ALTER REQUESTED"
        start, end = (moment(given[flag]) if flag in given else resv[field] for flag, field in (("R", "start"), ("E", "end")))
        if "select" in given and self.substate(key, resv) == 12:
            raise Failure(1, "the real one never answers this")
        if not set(select.split("+")) <= set(resv["select"].split("+")):
            raise Failure(79, "New select must be made up of a subset of the original chunks")
        if end <= max(start, NOW) or ("R" in given and start < NOW):
            raise Failure(238, "Bad time specification(s)")
        hosts = named_hosts(select) or resv["hosts"]
        if (key[0] != "M" and not all(self.is_free(host, max(start, NOW), end, queue) for host in hosts)) or any(
                set(job["hosts"]) - set(hosts) for job in self.running(queue)):
            return f"pbs_ralter: {key} DENIED"
        resv.update(start=start, end=end, hosts=hosts, select=select)
        return f"pbs_ralter: {key} CONFIRMED"

    def pbs_rdel(self, arguments):
        for key in arguments:
            self.remove(self.find(key, 236, f" {key.split('.')[0]}.pbshead")[0])

    def pbs_rstat(self, arguments):
        blocks = []
        for key, resv in [self.find(key, 0) for key in arguments[1:]] or self.reservations.items():
            fields = {
                "Reserve_Name": resv["name"], "Reserve_Owner": resv["owner"] + "@pbshead", "reserve_state": "RESV_" + STATES[self.substate(key, resv)],
                "reserve_substate": self.substate(key, resv), "reserve_start": shown(resv["start"]), "reserve_end": shown(resv["end"]),
                "queue": key.split(".")[0], "Resource_List.select": resv["select"], "Authorized_Users": resv["users"], "reserve_rrule": resv["rule"],
                "resv_nodes": "(\x01" if self.substate(key, resv) == 12 else "+".join(f"({host}:ncpus=4)" for host in resv["hosts"]),
                "reserve_count": resv["rule"] and resv["rule"].partition("COUNT=")[2], "reserve_index": resv["rule"] and 1}
            blocks.append(f"Resv ID: {key}\n" + "".join(f"{name} = {value}\n" for name, value in fields.items() if value))
        return "\n".join(blocks)

    def pbsnodes(self, arguments):
        given, hosts = options(arguments, "avor")
        for host in hosts if "o" in given or "r" in given else ():
            self.nodes[host.split(":")[0]].update(state="offline" if "o" in given else "free", comment=given.get("C", ""))
        return "F" in given and json.dumps({"nodes": {name: {
            "Mom": name, "Port": 15002, **{key: value for key, value in node.items() if value},
            "resources_available": {"arch": "linux", "host": name, "mem": "16gb", "ncpus": 4, "vnode": name}} for name, node in self.nodes.items()}})

    def qstat(self, arguments):
        if "-B" in arguments:
            return json.dumps({"Server": {"pbshead": {"scheduling": str(self.scheduling), "managers": self.user + "@*", "default_queue": "workq"}}})
        jobs = {key: {
            "Job_Owner": self.user + "@pbshead", "job_state": job["state"], "queue": job["queue"], "Variable_List": job["variables"],
            "Resource_List": {"walltime": "%02d:%02d:%02d" % (job["walltime"] // 3600, job["walltime"] // 60 % 60, job["walltime"] % 60)},
            **({"exec_vnode": "+".join(f"({host}:ncpus=1)" for host in job["hosts"]), "stime": shown(job["stime"])} if job["hosts"] else {})}
            for key, job in self.jobs.items()}
        return json.dumps({"Jobs": jobs} if jobs else {})

    def qsub(self, arguments):
        given, _ = options(arguments, "h")
        queue, resv = given.get("q", "workq"), self.reservations.get(given.get("q", "") + ".pbshead")
        if queue != "workq" and not resv:
            raise Failure(170, "Unknown queue")
        if resv and self.user not in resv["users"].replace("@pbshead", "").split(","):
            raise Failure(159, "Unauthorized Request ")
        variables = dict(item.rstrip("'").split("='", 1) for item in given.get("v", "").split("',") if item)
        key = self.new_id()
        self.jobs[key] = {"queue": queue, "state": "H" if "h" in given else "Q", "hosts": [], "select": given.get("select", "1"),
                          "walltime": length(given.get("walltime", "3600")), "variables": variables}
        return key

    def each_job(self, keys):
        return [(key.split(".")[0] + ".pbshead", self.jobs[key.split(".")[0] + ".pbshead"]) for key in keys]

    def qmove(self, arguments):
        for key, job in self.each_job(arguments[1:]):
            if job["state"] == "R":
                raise Failure(168, f"Request invalid for state of job {key}")
            job["queue"] = arguments[0]

    def qrls(self, arguments):
        for _, job in self.each_job(arguments):
            job["state"] = "Q"

    def qdel(self, arguments):
        for key, _ in self.each_job(arguments):
            del self.jobs[key]


def main():
    command = os.path.basename(sys.argv[0])
    with open(os.environ["PBS_CONF_FILE"] + ".state", "r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        before = file.read()
        server, status = Server(json.loads(before)), 0
        try:
            if output := getattr(server, command)(sys.argv[1:]):
                print(output)
        except Failure as failure:
            status = failure.args[0]
            print(f"{command}: {failure.args[1]}", file=sys.stderr)
        if (after := json.dumps(server.__dict__)) != before:
            file.seek(0)
            file.write(after.ljust(len(before)))
    return status


sys.exit(main())
