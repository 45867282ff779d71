"""A stand-in for the commands of OpenPBS 23.06, as far as resv and its tests use them. It is run through links with their names.

Its state is a file beside PBS_CONF_FILE, in the format of marshal, since importing json would double its cost.
Jobs change state but run nothing. test_pbs_standin.py holds it to recordings of the real ones.
"""

import fcntl
import marshal
import os
import pwd
import sys
import time

NOW = int(os.environ.get("PBS_STANDIN_NOW") or time.time())
STATES = {1: "UNCONFIRMED", 2: "CONFIRMED", 5: "RUNNING", 10: "DEGRADED", 12: "DEGRADED"}
AMOUNTS = ("ncpus", "mem", "ngpus", "mpiprocs")
QSUB_SWITCHES, QSUB_OPTIONS = "fhIVXz", "aAcCejJklmMNopqrRSuvWP"


class Failure(Exception):
    pass


def split_list(text):
    """At the commas that are neither quoted nor escaped."""
    items, quote, letters = [""], None, iter(text)
    for letter in letters:
        if letter == "\\":
            items[-1] += next(letters, "")
        elif letter in "'\"" and quote in (None, letter):
            quote = None if quote else letter
        elif letter == "," and not quote:
            items.append("")
        else:
            items[-1] += letter
    return [item for item in items if item]


def options(arguments, switches="", known=None):
    found, rest = {}, list(arguments)
    while rest and rest[0].startswith("-") and rest[0] not in ("-", "--"):
        flag = rest.pop(0)
        if flag == "--hosts":
            found[flag], rest = rest, []
            continue
        letters = flag[1:].lstrip(switches)
        found.update(dict.fromkeys(flag[1:len(flag) - len(letters)], True))
        if known and letters and letters[0] not in known:
            raise Failure(2, f"invalid option -- '{letters[0]}'")
        if letters:
            name, value = (letters[1:], rest.pop(0)) if letters[0] == "-" else (letters[0], letters[1:] or rest.pop(0))
            found.update((item.partition("=")[::2] for item in split_list(value)) if name in "lW" else {name: value})
    return found, rest


def moment(text):
    return int(time.mktime(time.strptime(text, "%Y%m%d%H%M.%S" if "." in text else "%Y%m%d%H%M")))


def shown(seconds):
    return time.strftime("%a %b %d %H:%M:%S %Y", time.localtime(seconds))


def length(text):
    return sum(int(part) * 60 ** place for place, part in enumerate(reversed(text.split(":"))))


def amount(text):
    """Sizes are in kb."""
    digits = str(text).rstrip("kmgb")
    return int(digits) << 10 * "kmg".index(text[len(digits)]) if digits != str(text) else int(digits)


def printable(text):
    """PBS takes bytes above 127 for control characters, and a zero that comes of that ends the text."""
    data = b"".join(bytes([94, (byte + 64) & 255]) if not 32 <= byte < 128 and byte not in b"\n\t" else bytes([byte]) for byte in os.fsencode(text))
    return os.fsdecode(data.partition(b"\0")[0])


def flat(fields):
    return [(f"{key}.{name}" if name else key, str(part)) for key, value in fields.items() if value
            for name, part in (value.items() if isinstance(value, dict) else [("", value)])]


def as_rows(header, rows, given, escapes=True):
    def clean(text):
        text = "".join("\\\\" if letter == "\\" and text[at + 1:at + 2] not in ("'", '"', ",") else letter for at, letter in enumerate(text)
                       ).replace("\n", "\\n") if escapes and ("\\" in text or "\n" in text) else text
        return text if text.isascii() and text.isprintable() else printable(text)
    return "\n".join(given.get("D", "|").join([header + name] + [f"{key}={clean(value)}" for key, value in flat(fields)]) for name, fields in rows.items())


def as_json(value):
    """Like PBS, it leaves out the quotes of whatever starts like a number and is one."""
    if isinstance(value, dict):
        return "{" + ",".join(f'"{key}":{as_json(part)}' for key, part in value.items() if part != "") + "}"
    import json
    return str(value) if str(value).replace(".", "", 1).isdigit() else json.dumps(value)


def admits(acl, user):
    return user in [entry.lstrip("+").split("@")[0] for entry in acl.split(",")]


class Server:
    def __init__(self, state, caller):
        self.state, self.caller = state, caller
        self.nodes, self.reservations, self.jobs, self.settings = (state[key] for key in ("nodes", "reservations", "jobs", "settings"))
        for key in [key for key, resv in self.reservations.items() if resv["end"] <= NOW]:
            self.remove(key)
        for key, resv in list(self.reservations.items()):
            if not resv["confirmed"] and self.settings["scheduling"] == "True":
                self.confirm(key)
        self.schedule()

    def new_id(self, suffix=""):
        self.state["next"] += 1
        return f"{self.state['next'] - 1}{suffix}.pbshead"

    def find(self, key, status=236, suffix=""):
        for found, resv in self.reservations.items():
            if found[1:].split(".")[0] == key[1:].split(".")[0]:
                return found, resv
        raise Failure(status, "Unknown Reservation Id" + suffix)

    def defaults(self, kind):
        return {key.partition(".")[2]: value for key, value in self.settings.items() if key.startswith(kind + ".")}

    def chunks(self, select):
        parts = [chunk.split(":") for chunk in select.split("+")]
        return [{**self.defaults("default_chunk"), **dict(part.split("=") for part in each if "=" in part)}
                for each in parts for _ in range(int(each[0]) if each[0].isdigit() else 1)]

    def totals(self, select, *fallbacks):
        """What no chunk asks for comes from the first fallback that has it."""
        chunks, found = self.chunks(select), {}
        for fallback in reversed(fallbacks):
            found.update({name: amount(value) for name, value in fallback.items() if name in AMOUNTS})
        found.update({name: sum(amount(chunk.get(name, 0)) for chunk in chunks) for name in AMOUNTS if any(name in chunk for chunk in chunks)})
        return found

    def limits(self, queue):
        resv = self.reservations.get(queue + ".pbshead")
        return {**self.totals(resv["select"], self.defaults("resources_default")), **resv["counted"]} if resv else {}

    def counted(self, given):
        """What is asked for of the server's own resources."""
        return {name: int(given[name]) for name in self.defaults("resources_available") if name in given}

    def has_counted(self, wanted, start, end, queue):
        held = [resv["counted"] for resv in self.overlapping(start, end, queue)] + [job["totals"] for job in self.outside(start)]
        return all(sum(each.get(name, 0) for each in [wanted, *held]) <= int(count) for name, count in self.defaults("resources_available").items())

    def capacity(self, host):
        return {"ncpus": 4, "mem": "16gb", **self.nodes[host].get("resources", {})}

    def has_room(self, host, chunks):
        return all(sum(amount(chunk.get(name, 0)) for chunk in chunks) <= amount(self.capacity(host).get(name, 0)) for name in AMOUNTS[:3])

    def vnodes(self, host):
        """{name: its share of the host}. Where there are several, the one with the host's name has nothing."""
        count = self.nodes[host].get("vnodes")
        return {host: 0, **{f"{host}[{index}]": 1 / count for index in range(count)}} if count else {host: 1}

    def spelled(self, hosts, chunks):
        def spell(host, chunk):
            left, parts = int(chunk["ncpus"]), []
            for name, share in self.vnodes(host).items():
                if taken := min(left, int(4 * share)):
                    more = "".join(f":{key}={amount(chunk[key])}{'kb' * (key == 'mem')}" for key in AMOUNTS[1:3] if key in chunk and not parts)
                    parts.append(f"{name}:ncpus={taken}{more}")
                    left -= taken
            return f"({'+'.join(parts)})" + f"+({host})" * (len(parts) > 1)
        return "+".join(map(spell, hosts, chunks))

    def holdings(self, resv):
        """The chunk on each of its hosts. Only with place=shared is that less than the host."""
        return self.chunks(resv["select"]) if "shared" in resv["place"] else [{"ncpus": 4}] * len(resv["hosts"])

    def running(self, queue=None):
        return [job for job in self.jobs.values() if job["state"] == "R" and queue in (None, job["queue"])]

    def outside(self, start):
        """The jobs outside reservations that still run then."""
        return [job for job in self.running("workq") if job["stime"] + job["walltime"] > start]

    def overlapping(self, start, end, queue):
        return [resv for key, resv in self.reservations.items()
                if resv["start"] < end and start < resv["end"] and key.split(".")[0] != queue and resv["confirmed"]]

    def is_free(self, host, start, end, queue):
        resv = self.reservations.get(queue + ".pbshead")
        others = [other for other in self.overlapping(start, end, queue) + self.outside(start) if host in other["hosts"]]
        if self.nodes.get(host, {}).get("state") != "free":
            return False
        if "shared" not in resv["place"] or any("excl" in other["place"] or "end" in other and "shared" not in other["place"] for other in others):
            return not others
        return self.has_room(host, [chunk for each in [resv, *others] for where, chunk in zip(each["hosts"], self.chunks(each["select"])) if where == host])

    def confirm(self, key):
        resv, queue = self.reservations[key], key.split(".")[0]
        chunks = self.chunks(resv["select"])
        resv["hosts"] = [chunk["host"] for chunk in chunks if "host" in chunk]
        free = [host for host in self.nodes if self.is_free(host, resv["start"], resv["end"], queue)]
        resv["hosts"] = resv["hosts"] or free[:len(chunks)]
        resv["confirmed"] = (set(resv["hosts"]) <= set(free) and len({self.nodes[host].get("partition") for host in resv["hosts"]}) == 1
                             and all(self.has_room(host, [chunk]) for host, chunk in zip(resv["hosts"], chunks))
                             and self.has_counted(resv["counted"], resv["start"], resv["end"], queue))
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

    def place(self, job):
        """The host of each chunk, or None."""
        resv, running, hosts = self.reservations.get(job["queue"] + ".pbshead"), self.running(), []
        if resv and resv["start"] > NOW:
            return None
        if any(sum(other["totals"].get(name, 0) for other in [job, *self.running(job["queue"])]) > limit for name, limit in self.limits(job["queue"]).items()):
            return None
        if not resv and not self.has_counted(job["totals"], NOW, NOW + job["walltime"], None):
            return None
        reserved = [] if resv else self.overlapping(NOW, NOW + job["walltime"], None)
        usable = [host for host in (resv["hosts"] if resv else self.nodes) if self.nodes[host]["state"] == "free"
                  and not any(host in other["hosts"] and ("shared" not in other["place"] or "excl" in job["place"]) for other in reserved)
                  and not any(host in other["hosts"] and "excl" in job["place"] + other["place"] for other in running)]
        taken = [pair for other in (running if resv else self.running("workq") + reserved) for pair in zip(other["hosts"], self.chunks(other["select"]))]
        for chunk in self.chunks(job["select"]):
            fitting = [host for host in usable if chunk.get("host", host) == host and not ("scatter" in job["place"] and host in hosts)
                       and self.has_room(host, [chunk] + [other for where, other in taken if where == host])]
            if not fitting:
                return None
            hosts.append(fitting[0])
            taken.append((fitting[0], chunk))
        return hosts

    def schedule(self):
        for key, job in list(self.jobs.items()):
            while job["state"] in "QB" and job.get("left", 1) and (hosts := self.place(job)):
                if "left" not in job:
                    job.update(state="R", hosts=hosts, stime=NOW)
                    break
                self.jobs[key.replace("[]", f"[{job['index']}]")] = {**{name: value for name, value in job.items() if name != "left"},
                                                                     "state": "R", "hosts": hosts, "stime": NOW}
                job.update(state="B", left=job["left"] - 1, index=job["index"] + 1)

    def remove(self, key):
        del self.reservations[key]
        for name in [name for name, job in self.jobs.items() if job["queue"] == key.split(".")[0]]:
            self.finish(name)

    def finish(self, key):
        job = self.jobs.pop(key)
        if self.settings.get("job_history_enable") == "True":
            self.state.setdefault("history", {})[key] = {**job, "state": "F", "mtime": NOW}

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
            "name": name, "start": start, "end": end, "hosts": hosts, "confirmed": bool(hosts), "made": self.state["next"], "rule": given.get("r"),
            "select": job["select"] if job else given.get("select") or "+".join(f"host={host}:ncpus=4" for host in hosts),
            "place": given.get("place", ""), "counted": self.counted(given),
            "owner": self.caller, "users": given.get("U", self.caller + "@pbshead"), "account": given.get("Account_Name"), "software": given.get("software")}
        if job:
            job["queue"] = key.split(".")[0]
        if not hosts and "I" in given and self.settings["scheduling"] != "True":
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
        hosts = [chunk["host"] for chunk in self.chunks(select) if "host" in chunk] or resv["hosts"]
        if "force" not in given and (not all(self.is_free(host, max(start, NOW), end, queue) for host in hosts) or any(
                set(job["hosts"]) - set(hosts) or "excl" in job["place"] for job in self.running(queue))):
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
                "queue": key.split(".")[0], "Resource_List.software": resv["software"], "Resource_List.select": resv["select"],
                "Resource_List": {**resv["counted"], **({"place": resv["place"]} if resv["place"] else {})},
                "resv_nodes": "(\x01" if self.substate(key, resv) == 12 else self.spelled(resv["hosts"], self.holdings(resv)),
                "Authorized_Users": resv["users"], "Account_Name": resv["account"], "reserve_rrule": resv["rule"],
                "reserve_index": resv["rule"] and 1, "reserve_count": resv["rule"] and resv["rule"].partition("COUNT=")[2]}
            blocks.append(f"Resv ID: {key}\n" + "".join(f"{name} = {printable(value)}\n" for name, value in flat(fields)) * (arguments[0] != "-B"))
        return ("" if arguments[0] == "-B" else "\n").join(blocks)

    def describe_vnode(self, host, name, share):
        amounts = {key: f"{int(amount(value) * share)}{'kb' * (key == 'mem')}" for key, value in self.capacity(host).items()}
        return {"Mom": host, "Port": 15002, **{key: self.nodes[host].get(key, "") for key in ("state", "comment", "partition")},
                "resv": ", ".join(key for key, resv in self.reservations.items() if host in resv["hosts"]),
                "resources_available": {"arch": "linux", "host": host, "vnode": name, **amounts}}

    def pbsnodes(self, arguments):
        given, hosts = options(arguments, "avor")
        for host in hosts if "o" in given or "r" in given else ():
            self.nodes[host.split(":")[0]].update(state="offline" if "o" in given else "free", comment=given.get("C", ""))
        rows = {name: self.describe_vnode(host, name, share) for host in self.nodes for name, share in self.vnodes(host).items()}
        return "F" in given and (as_json({"nodes": rows}) if given["F"] == "json" else as_rows("Name=", rows, given, escapes=False))

    def qmgr(self, arguments):
        verb, kind, *names, setting = arguments[1].split()
        key, _, value = setting.partition("=")
        place = self.settings if kind == "server" else self.nodes[names[0]].setdefault("resources", {})
        key = key if kind == "server" else key.removeprefix("resources_available.")
        if verb == "set":
            place[key] = value
        else:
            place.pop(key, None)

    def describe(self, job, joins):
        with open(job["variables"], "rb") as file:
            variables = marshal.load(file)
        return {
            "Job_Name": job["name"], "Job_Owner": job["owner"] + "@pbshead", "job_state": job["state"], "queue": job["queue"],
            "Account_Name": job["account"], "depend": job["depend"], "exec_vnode": self.spelled(job["hosts"], self.chunks(job["select"])),
            "Resource_List": {**{name: f"{value}{'kb' * (name == 'mem')}" for name, value in job["totals"].items()}, "nodect": len(self.chunks(job["select"])),
                              "place": job["place"], "select": job["select"], **job["times"]},
            "stime": shown(job["stime"]) if job["hosts"] else "",
            **({"resources_used": {"walltime": time.strftime("%H:%M:%S", time.gmtime(job["mtime"] - job["stime"]))}, "Exit_status": 271}
               if job["state"] == "F" and job["hosts"] else {}),
            "Variable_List": ",".join(name + "=" + value.replace(",", "\\,") for name, value in variables.items()) if joins else variables,
            "array_state_count": f"Queued:{job['left']} Running:0 Exiting:0 Expired:0" if "left" in job else "", "Submit_Host": "pbshead"}

    def qstat(self, arguments):
        given, keys = options(arguments, "BfEtwx")
        if "B" in given:
            fields = {"server_state": "Active", **self.settings}
            return as_json({"Server": {"pbshead": fields}}) if given.get("F") == "json" else as_rows("Server: ", {"pbshead": fields}, given) if "F" in given \
                else "Server: pbshead\n" + "".join(f"    {key} = {value}\n" for key, value in flat(fields))
        keys = [key.split(".")[0] + ".pbshead" for key in keys]
        known = {**self.jobs, **(self.state.get("history", {}) if "x" in given else {})}
        jobs = {key: known[key] for key in keys if key in known} if keys else {
            key: job for key, job in self.jobs.items() if "t" in given or "[" not in key or "[]" in key}
        if keys and not jobs:
            raise Failure(153, f"Unknown Job Id {keys[0]}")
        for key, job in list(jobs.items()) if "t" in given else ():
            jobs.update({key.replace("[]", f"[{job['index'] + offset}]"): {**job, "state": "Q"} for offset in range(job.get("left", 0))})
        if "f" not in given:
            return jobs and "\n".join(["Job id                         Name            User             Time Use S Queue",
                                       "-----------------------------  --------------- ---------------  -------- - ---------------"] + [
                f"{key:30} {job['name']:15.15} {job['owner']:15}  {0:8} {job['state']} {job['queue']:15}" for key, job in jobs.items()])
        rows = {key: self.describe(job, given["F"] == "dsv") for key, job in jobs.items()}
        return as_json({"Jobs": rows} if rows else {}) if given["F"] == "json" else as_rows("Job Id: ", rows, given)

    def qselect(self, arguments):
        given, _ = options(arguments, "Tx")
        if "x" in given:
            bounds = {word[4:6]: moment(word[7:]) for word in arguments if word.startswith("-tm.")}
            return "\n".join(key for key, job in {**self.jobs, **self.state.get("history", {})}.items()
                             if bounds["ge"] <= job.get("mtime", job.get("stime", NOW)) <= bounds["le"])
        return "\n".join(key for key, job in self.jobs.items()
                         if job["state"] in given.get("s", job["state"]) and ("[]" not in key if "T" in given else "[" not in key or "[]" in key))

    def qsub(self, arguments):
        given, rest = options(arguments, QSUB_SWITCHES, QSUB_OPTIONS)
        if rest[:1] != ["--"]:
            given = {**directives(rest, given.get("C", os.environ.get("PBS_DPREFIX", "#PBS"))), **given}
        queue = given.get("q", "workq").removesuffix("@pbshead")
        resv, select = self.reservations.get(queue + ".pbshead"), given.get("select", "1:ncpus=" + given.get("ncpus", "1"))
        if queue != "workq" and not resv:
            raise Failure(170, "Unknown queue")
        if resv and not admits(resv["users"], self.caller) or self.settings.get("acl_user_enable") == "True" and not admits(
                f"{self.settings.get('acl_users')},{self.settings['managers']}", self.caller):
            raise Failure(159, "Unauthorized Request ")
        limits = self.limits(queue)
        totals = {**self.totals(select, self.defaults("resources_default"), limits), **self.counted(given)}
        if any(totals.get(name, 0) > limit for name, limit in limits.items()):
            raise Failure(188, "Job violates queue and/or server resource limits")
        depend = given.get("depend", "")
        if any("@" in key or key.split(".")[0] + ".pbshead" not in self.jobs for key in depend.split(":")[1:]):
            raise Failure(153, "Unknown Job Id")
        variables = {name: value if sign else os.environ[name] for name, sign, value in (item.partition("=") for item in split_list(given.get("v", "")))}
        key, walltime = self.new_id("[]" * ("J" in given)), length(given.get("walltime", "3600"))
        with open(f"{os.environ['PBS_CONF_FILE']}.variables/{key}", "wb") as file:  # They may be long, and few commands need them.
            marshal.dump({**variables, **(os.environ if "V" in given else {})}, file)
        self.jobs[key] = {
            "name": given.get("N", "STDIN"), "owner": self.caller, "queue": queue, "state": "H" if "h" in given or depend else "Q", "hosts": [],
            "select": select, "place": given.get("place", "free" if "select" in given else "pack"), "totals": totals, "walltime": walltime,
            "times": {"walltime": "%02d:%02d:%02d" % (walltime // 3600, walltime // 60 % 60, walltime % 60)} if "walltime" in given else {},
            "account": given.get("A", ""), "depend": depend, "variables": file.name}
        if "J" in given:
            first, last = map(int, given["J"].split("-"))
            self.jobs[key].update(index=first, left=last - first + 1)
        return "z" not in given and key

    def each_job(self, keys):
        for key in [key.split(".")[0] + ".pbshead" for key in keys]:
            if key not in self.jobs:
                raise Failure(153, f"Unknown Job Id {key}")
            yield key, self.jobs[key]

    def qmove(self, arguments):
        stuck = [key for key, job in self.each_job(arguments[1:]) if job["state"] in "RB"]
        for key, job in self.each_job(arguments[1:]):
            if key not in stuck:
                job["queue"] = arguments[0]
                self.jobs[key] = self.jobs.pop(key)
        if stuck:
            raise Failure(168, f"Request invalid for state of job {stuck[0]}")

    def qrls(self, arguments):
        for _, job in self.each_job(arguments):
            job["state"] = "H" if job["depend"] else "Q"

    def qrerun(self, arguments):
        for _, job in self.each_job(arguments):
            job.update(state="Q", hosts=[])

    def qdel(self, arguments):
        for key, _ in list(self.each_job(options(arguments)[1])):
            for name in [name for name in self.jobs if name == key or "[]" in key and name.startswith(key.split("]")[0])]:
                self.finish(name)


def directives(operands, prefix):
    import shlex  # It is slow to load, and most commands do without it.
    found = {}
    with open(operands[0] if operands and operands[0] != "-" else 0, errors="surrogateescape") as script:
        for line in script.read().replace("\\\n", "").splitlines():
            if prefix and line.lstrip().startswith(prefix):
                found.update(options(shlex.split(line.lstrip()[len(prefix):]), QSUB_SWITCHES, QSUB_OPTIONS)[0])
            elif line.strip()[:1] not in ("", "#", ":"):
                break
    return found


def main():
    command, arguments, conf = os.path.basename(sys.argv[0]), sys.argv[1:], os.environ["PBS_CONF_FILE"]
    sys.stdout.reconfigure(errors="surrogateescape")
    for name in ("PBS_DEFAULT", "PBS_SERVER", "PBS_SERVER_HOST_NAME", "PBS_PRIMARY", "PBS_BATCH_SERVICE_PORT"):
        if os.environ.get(name, "pbshead") != "pbshead":
            print(f"{command}: cannot connect to server {os.environ[name]} (errno=15010)", file=sys.stderr)
            return 162
    with open(conf + ".connections", "a") as log:
        log.write(f"{time.time()} {command}\n" * (len(arguments) - 1 if command == "qmove" else 1))
    with open(conf + ".state", "r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        before = file.read()
        state, status = marshal.loads(before), 0
        is_owner = os.fstat(file.fileno()).st_uid == os.getuid()
        server = Server(state, os.environ.get("PBS_STANDIN_USER") or (state["user"] if is_owner else pwd.getpwuid(os.getuid()).pw_name))
        try:
            if output := getattr(server, command)(arguments):
                print(output)
        except Failure as failure:
            status = failure.args[0]
            print(f"{command}: {failure.args[1]}", file=sys.stderr)
        if state != marshal.loads(before):
            file.seek(0)
            marshal.dump(state, file)
    return status


sys.exit(main())
