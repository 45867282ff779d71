"""Clouds on loopback: scripts for the exec provider, a proxy that makes moto behave like EC2 on a bad day, and Oracle."""

import base64
import hashlib
import http.client
import json
import random
import re
import threading
import time
from email.utils import parsedate_to_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit
from xml.etree import ElementTree

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding
from cryptography.hazmat.primitives.serialization import load_der_public_key

from rig import script

QUICK = {"poll": "0.25s", "settle": "1s", "lead": "1s"}


class Scripts:
    """An instance is a file. A test changes the behaviour by writing shell code to `before_ACTION` or `after_ACTION`."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "instances").mkdir(parents=True)
        self.program = script(folder, "provider", f"""cd {folder}
[ "$1" = list ] || echo "$1 $2 $RESV_NODE $RESV_POOL $RESV_PARTITION $RESV_INSTANCE_TYPE $RESV_SPOT" >>calls
[ ! -e before_$1 ] || . ./before_$1
case $1 in
start) echo "$2 10.1.1.${{2##*[a-z]}}" >>instances/$2 ;;
stop) rm -f instances/$2 ;;
list) for file in instances/*; do cat $file 2>/dev/null || true; done ;;
esac
[ ! -e after_$1 ] || . ./after_$1""")

    def pool(self, name="sky", nodes="sky[1-4]", provider=None, **more):
        actions = {action: [self.program, action] for action in ("start", "stop", "list")}
        return {"name": name, "nodes": nodes, "cpus": 4, **QUICK, "provider": {"type": "exec", **actions, **(provider or {})}, **more}

    def running(self):
        return sorted(path.name for path in (self.folder / "instances").iterdir())

    def calls(self, action):
        path = self.folder / "calls"
        return [line.split()[1:] for line in (path.read_text().splitlines() if path.exists() else []) if line.startswith(action)]

    def behave(self, when, code):
        (self.folder / "next").write_text(code)
        (self.folder / "next").rename(self.folder / when)


class Server:
    """Subclasses answer with (status, body, headers), or with None to hang up."""

    def __init__(self):
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                with owner.lock:
                    answer = owner.answer(self.command, self.path, self.headers, body)
                if answer:
                    self.send_response(answer[0])
                    for name, value in {"Content-Length": len(answer[1].encode()), **answer[2]}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(answer[1].encode())
            do_GET = do_PUT = do_POST = do_DELETE = serve

            def log_message(self, *_):
                pass

        self.lock = threading.Lock()
        self.server = self.listen(Handler)
        self.server.handle_error = lambda *_: None
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()

    def listen(self, handler):
        server = type("Listener", (ThreadingHTTPServer,), {"request_queue_size": 128})(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{server.server_port}"
        return server

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()


def parse_xml(text):
    return ElementTree.fromstring(re.sub(r' xmlns="[^"]*"', "", text))


class Moto:
    def __init__(self, port):
        self.port = port

    def post(self, body, headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request("POST", "/", body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()

    def call(self, action, **fields):
        status, text = self.post(urlencode({"Action": action, "Version": "2016-11-15", **fields}), {
            "Content-Type": "application/x-www-form-urlencoded",
            "Authorization": "AWS4-HMAC-SHA256 Credential=dummy/20270101/us-east-1/ec2/aws4_request, SignedHeaders=host, Signature=0"})
        assert status == 200, text
        return parse_xml(text)

    def running(self):
        """{id: tags}"""
        found = self.call("DescribeInstances", **{"Filter.1.Name": "instance-state-name", "Filter.1.Value.1": "running", "MaxResults": 1000})
        return {item.findtext("instanceId"): {tag.findtext("key"): tag.findtext("value") for tag in item.findall("tagSet/item")}
                for item in found.findall("reservationSet/item/instancesSet/item")}


def ec2_error(status, code):
    return status, f"<Response><Errors><Error><Code>{code}</Code><Message>So it goes.</Message></Error></Errors></Response>", {}


class Ec2Proxy(Server):
    """It throttles, pages, lags, drops answers and honours ClientToken. It notes any node that has two instances."""

    def __init__(self, moto, trouble=0.0, lag=0.0):
        super().__init__()
        self.moto, self.trouble, self.lag, self.random = moto, trouble, lag, random.Random(1)
        self.tokens, self.born, self.alive, self.pages = {}, {}, {}, {}
        self.doubled, self.launches, self.counts, self.full, self.headers = [], [], {}, set(), None

    def count(self, what):
        self.counts[what] = self.counts.get(what, 0) + 1

    def run_instances(self, form, forward):
        if form["ClientToken"] in self.tokens:
            self.count("repeated")
            earlier, instance, answer = self.tokens[form["ClientToken"]]
            if earlier != form:
                return ec2_error(400, "IdempotentParameterMismatch")
            return answer if instance in self.alive else ec2_error(400, "IdempotentInstanceTerminated")
        self.launches.append(form)
        if (form["InstanceType"], form.get("InstanceMarketOptions.MarketType")) in self.full:
            return ec2_error(500, "InsufficientInstanceCapacity")
        answer = forward()
        if answer[0] == 200:
            instance = parse_xml(answer[1]).findtext("instancesSet/item/instanceId")
            node = next(form[key[:-3] + "Value"] for key in form if form[key] == "resv-node")
            self.doubled += [node] if node in self.alive.values() else []
            self.tokens[form["ClientToken"]] = form, instance, answer
            self.born[instance], self.alive[instance] = time.monotonic(), node
        return answer

    def describe_instances(self, form, forward):
        if "NextToken" in form:
            self.count("paged")
            items = self.pages.pop(form["NextToken"])
        else:
            status, text, _ = forward()
            if status != 200:
                return status, text, {}
            items = [item for item in parse_xml(text).findall("reservationSet/item")
                     if self.born.get(item.findtext("instancesSet/item/instanceId"), 0) < time.monotonic() - self.lag]
        token = f"page/{self.random.random()}+=" if items[70:] else ""
        self.pages[token] = items[70:]
        page = "".join(ElementTree.tostring(item, "unicode") for item in items[:70])
        return 200, f"<DescribeInstancesResponse><reservationSet>{page}</reservationSet><nextToken>{token}</nextToken></DescribeInstancesResponse>", {}

    def answer(self, method, path, headers, body):
        def forward():
            return *self.moto.post(body, dict(headers)), {}
        form, self.headers = dict(parse_qsl(body.decode())), headers
        self.count(form["Action"])
        if self.random.random() < self.trouble:
            self.count("throttled")
            return ec2_error(503, "RequestLimitExceeded")
        handler = {"RunInstances": self.run_instances, "DescribeInstances": self.describe_instances}.get(form["Action"])
        answer = handler(form, forward) if handler else forward()
        for key in form if form["Action"] == "TerminateInstances" and answer[0] == 200 else ():
            self.alive.pop(form[key], None)
        if self.random.random() < self.trouble:
            self.count("dropped")
            return None
        return answer


def is_signed(method, path, headers, body, keys):
    """As Oracle's "Request Signatures" describes it. `keys` has the public key of each key id."""
    fields = dict(re.findall(r'(\w+)="([^"]*)"', headers.get("Authorization", "")))
    names = fields.get("headers", "").split()
    needed = {"date", "(request-target)", "host"} | ({"content-length", "content-type", "x-content-sha256"} if method == "POST" else set())
    if not needed <= set(names) or (fields["version"], fields["algorithm"]) != ("1", "rsa-sha256") or fields["keyId"] not in keys:
        return False
    if abs(parsedate_to_datetime(headers["date"]).timestamp() - time.time()) > 300:
        return False
    if method == "POST" and headers["x-content-sha256"] != base64.b64encode(hashlib.sha256(body).digest()).decode():
        return False
    text = "\n".join(f"{name}: {f'{method.lower()} {path}' if name[0] == '(' else headers[name]}" for name in names)
    try:
        keys[fields["keyId"]].verify(base64.b64decode(fields["signature"]), text.encode(), padding.PKCS1v15(), hashes.SHA256())
    except InvalidSignature:
        return False
    return True


class Oracle(Server):
    """The Core Services API, version 20160918, as far as instances go. It drops the answer to every third launch."""

    def __init__(self, keys):
        super().__init__()
        self.keys, self.instances, self.tokens, self.full, self.launches, self.files = keys, {}, {}, set(), 0, {}
        self.instances["foreign"] = {"id": "foreign", "lifecycleState": "RUNNING", "freeformTags": {"resv-node": "ora1"}}

    def running(self):
        return {key: item for key, item in list(self.instances.items()) if item["lifecycleState"] == "RUNNING"}

    def launch(self, token, details):
        if not {"availabilityDomain", "compartmentId", "shape", "sourceDetails", "createVnicDetails"} <= set(details):
            return 400, {"code": "MissingParameter", "message": "A required parameter is missing"}
        if token not in self.tokens:
            if details["shape"] in self.full:
                return 500, {"code": "InternalError", "message": "Out of host capacity."}
            self.tokens[token] = key = f"ocid1.instance.oc1..{len(self.instances)}"
            self.instances[key] = {**details, "id": key, "lifecycleState": "RUNNING"}
        self.launches += 1
        return None if self.launches % 3 == 1 else (200, {**self.instances[self.tokens[token]], "lifecycleState": "PROVISIONING"})

    def federate(self, details):
        self.keys["ST$dummy-token"] = load_der_public_key(base64.b64decode(details["publicKey"]))
        return 200, {"token": "dummy-token"}

    def route(self, method, path, query, headers, body):
        what, _, key = path.removeprefix("/20160918/").partition("/")
        if path == "/v1/x509":
            return self.federate(json.loads(body))
        if method == "POST":
            return self.launch(headers["opc-retry-token"], json.loads(body))
        if method == "DELETE" and query == {"preserveBootVolume": "false"}:
            self.instances[key]["lifecycleState"] = "TERMINATED"
            return 204, None
        if what == "instances" and query["compartmentId"]:
            first, items = int(query.get("page", 0)), list(self.instances.values())
            return 200, items[first:first + 2], {"opc-next-page": first + 2} if items[first + 2:] else {}
        if what == "vnicAttachments":
            return 200, [{"vnicId": "vnic" + query["instanceId"].rpartition(".")[2], "timeCreated": "2027-01-01T00:00:00Z"}]
        return (200, {"privateIp": f"10.2.0.{key[4:]}", "isPrimary": True}) if what == "vnics" else (404, {"code": "NotAuthorizedOrNotFound"})

    def answer(self, method, path, headers, body):
        if path in self.files and headers["Authorization"] == "Bearer Oracle":
            return 200, self.files[path], {}
        if not is_signed(method, path, headers, body, self.keys):
            return 401, json.dumps({"code": "NotAuthenticated", "message": "The signature is wrong"}), {}
        url = urlsplit(path)
        answer = self.route(method, url.path, dict(parse_qsl(url.query)), headers, body)
        return answer and (answer[0], "" if answer[1] is None else json.dumps(answer[1]), answer[2] if answer[2:] else {})
