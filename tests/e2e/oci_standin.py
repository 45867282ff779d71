"""A stand-in for Oracle's cloud on loopback, and Oracle's TypeScript SDK as the judge of all that passes between it and resv."""

import base64
import functools
import hashlib
import json
import os
import re
import subprocess
import time
from collections import namedtuple
from email.utils import parsedate_to_datetime
from urllib.parse import parse_qsl, unquote, urlsplit

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding

from clouds import Server
from rig import ROOT

SDK = ROOT / "build-oracle" / "node_modules"
COMPARTMENT, ZONE = "ocid1.compartment.oc1..a b", "Uocm:EU-FRANKFURT-1-AD-1"
IMAGE, SUBNET, CLUSTER = "ocid1.image.oc1..a", "ocid1.subnet.oc1..a", "ocid1.computecluster.oc1..a"
SHAPES = ("VM.Standard.E5.Flex", "VM.Standard3.Flex", "BM.Optimized3.36")
BODY_HEADERS = ["content-length", "content-type", "x-content-sha256"]

# It answers each line of JSON with one, and makes no request of its own.
JUDGE = """
const sdk = require("oci-common");
console.info = console.warn = () => {};
const signers = {};
const questions = {
    async sign({keyId, pem, method, uri, body, date, order}) {
        const signer = signers[keyId + pem] ??= new sdk.DefaultRequestSigner({getKeyId: async () => keyId, getPrivateKey: () => pem, getPassphrase() {}});
        const request = {method, uri, body, headers: new Headers({date, "x-date": date})}, usual = sdk.DefaultRequestSigner.headersToSign;
        await signer.signHttpRequest(request);
        const own = request.headers.get("authorization");
        sdk.DefaultRequestSigner.headersToSign = order;
        await signer.signHttpRequest(request, true).finally(() => sdk.DefaultRequestSigner.headersToSign = usual);
        return [own, request.headers.get("authorization")];
    },
    async identity({profile}) {
        const provider = new sdk.ConfigFileAuthenticationDetailsProvider(undefined, profile);
        return provider.getKeyId();
    },
    regions: () => sdk.Region.values().map(region => region.regionId),
    endpoints: ({template, regions}) => regions.map(region =>
        sdk.EndpointBuilder.updateEndpointTemplateForOptions(sdk.EndpointBuilder.createEndpointFromRegionId(template, region))),
};
(async () => {
    for await (const line of require("readline").createInterface({input: process.stdin})) {
        const {question, env, ...rest} = JSON.parse(line);
        Object.assign(process.env, env);
        console.log(JSON.stringify(await questions[question](rest)));
        Object.keys(env).forEach(name => delete process.env[name]);
    }
})();
"""

Operation = namedtuple("Operation", "name method path query required headers body result")
Request = namedtuple("Request", "method target headers body")


class Sdk:
    """Its signer, regions and configuration reader run in node. Its model of the API is read from its client and its declarations."""

    def __init__(self):
        self.node = subprocess.Popen(["node", "-e", JUDGE], cwd=SDK.parent, env={"PATH": os.environ["PATH"], "HOME": "/nonexistent"},
                                     stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        client = (SDK / "oci-core/lib/client.js").read_text()
        self.template = re.search(r'ComputeClient.serviceEndpointTemplate = "(.*)"', client)[1]
        self.operations = [self.read_operation(text) for text in client.split('const operationName = "')[1:]]

    def close(self):
        self.node.communicate()

    def ask(self, question, env=None, **fields):
        print(json.dumps({"question": question, "env": {"HOME": "/nonexistent", **(env or {})}, **fields}), file=self.node.stdin, flush=True)
        return json.loads(self.node.stdout.readline())

    @staticmethod
    def read_operation(text):
        def find(pattern):
            return (re.search(pattern, text, re.S) or [None, ""])[1]

        def names(pattern):
            return set(re.findall(r'"([\w-]+)"', find(pattern)))
        return Operation(text[:text.index('"')], find(r'method: "(\w+)"'), "/20160918" + re.sub(r"{\w+}", "([^/]+)", find(r'path: "(.*?)"')),
                         names(r"queryParams = {(.*?)}"), names(r"requiredParams = new Set\((.*?)\)"), names(r"headerParams = {(.*?)}"),
                         find(r"(model\.\w+)\.getJsonObj"), find(r' type: "(.*?)"'))

    def operation(self, method, path):
        """And the ids in the path."""
        found = [(each, match) for each in self.operations if each.method == method and path.startswith(each.path.partition("(")[0])
                 and (match := re.fullmatch(each.path, path))]
        assert len(found) == 1, f"the SDK has no {method} {path}"
        return found[0][0], [unquote(part) for part in found[0][1].groups()]

    @staticmethod
    @functools.cache
    def declaration(name):
        file = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", name).lower()
        return re.sub(r"/\*.*?\*/", "", (SDK / f"oci-core/lib/model/{file}.d.ts").read_text(), flags=re.S)

    def check(self, value, kind, where, is_whole):
        """That the value is of that TypeScript type. Only a whole one must have all the required fields."""
        plain = {"string": (str,), "Date": (str,), "number": (int, float), "boolean": (bool,)}
        name = kind.removeprefix("model.")
        if kind in plain:
            assert type(value) in plain[kind], f"{where} is no {kind}"
        elif match := re.fullmatch(r"Array<(.*)>", kind):
            assert type(value) is list, f"{where} is no list"
            for item in value:
                self.check(item, match[1], where, is_whole)
        elif match := re.fullmatch(r"{\s*\[key: string\]: (.*);\s*}", kind, re.S):
            for key, item in value.items():
                self.check(item, match[1], f"{where}.{key}", is_whole)
        elif " | " in kind:
            chosen = [each for each in kind.split(" | ") if (tag := re.search(r'const (\w+) = "(.*)"', self.declaration(each.removeprefix("model."))))
                      and value.get(tag[1]) == tag[2]]
            assert len(chosen) == 1, f"{where} is none of {kind}"
            self.check(value, chosen[0], where, is_whole)
        elif "." in name:
            owner, enum = name.split(".")
            assert f'"{value}"' in re.search(rf"enum {enum} {{(.*?)}}", self.declaration(owner), re.S)[1], f"{where} cannot be {value}"
        elif kind != "any":
            self.check_fields(value, self.declaration(name), where, is_whole)

    def check_fields(self, value, declaration, where, is_whole):
        fields = {name: (optional, kind) for name, optional, kind in re.findall(r'^    "(\w+)"(\??): ({.*?\n    }|[^;]*);', declaration, re.S | re.M)}
        assert not is_whole or {name for name in fields if not fields[name][0]} <= set(value), f"{where} lacks a required field"
        for name, constant in re.findall(r'const (\w+) = "(.*)"', declaration):
            assert value[name] == constant, f"{where}.{name} is not {constant}"
        for name, item in value.items():
            assert name in fields, f"the SDK has no {where}.{name}"
            self.check(item, fields[name][1], f"{where}.{name}", is_whole)

    def check_request(self, operation, query, request):
        assert set(query) <= operation.query and operation.required & operation.query <= set(query), f"{operation.name} with {query}"
        assert {name for name in request.headers if name.startswith("opc-")} <= operation.headers, f"{operation.name} with {request.headers}"
        assert bool(operation.body) == bool(request.body)
        if request.body:
            self.check(json.loads(request.body), operation.body, operation.name, is_whole=True)

    def check_signature(self, url, request, key):
        """This SDK signs x-date for date, and in another order, than those for Python and Go. It is given theirs once it has chosen the headers.
        They also leave the host out when they ask for an instance's token."""
        left_out = {"host"} if request.target == "/v1/x509" else set()
        order = [name for name in ["date", "(request-target)", "host", *(BODY_HEADERS if request.body else [])] if name not in left_out]
        sent = signature_of(request.headers["authorization"])
        own, ordered = map(signature_of, self.ask("sign", keyId=sent["keyId"], pem=pem(key), method=request.method, uri=url + request.target,
                                                  body=request.body, date=request.headers["date"], order=order))
        assert set(own["headers"].lower().replace("x-date", "date").split()) - left_out == set(order)
        assert sent == ordered, request


def signature_of(authorization):
    assert authorization.startswith("Signature ")
    return dict(re.findall(r'(\w+)="([^"]*)"', authorization))


def pem(key, password=None):
    cipher = serialization.BestAvailableEncryption(password.encode()) if password else serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, cipher).decode()


def is_signed(request, key):
    """As Oracle's "Request Signatures" describes it."""
    fields, headers = signature_of(request.headers["authorization"]), request.headers
    target = f"{request.method.lower()} {request.target}"
    text = "\n".join(f"{name}: {target if name[0] == '(' else headers[name]}" for name in fields["headers"].split())
    try:
        key.verify(base64.b64decode(fields["signature"]), text.encode(), padding.PKCS1v15(), hashes.SHA256())
    except InvalidSignature:
        return False
    return abs(parsedate_to_datetime(headers["date"]).timestamp() - time.time()) < 300 and (
        not request.body or headers["x-content-sha256"] == base64.b64encode(hashlib.sha256(request.body.encode()).digest()).decode())


class Refusal(Exception):
    """Its status, code and message."""


NOT_FOUND = 404, "NotAuthorizedOrNotFound", "Authorization failed or requested resource not found."
NOT_AUTHENTICATED = 401, "NotAuthenticated", "The required information to complete authentication was not provided or was incorrect."
NO_CAPACITY = 500, "InternalError", "Out of host capacity."
THROTTLED = 429, "TooManyRequests", "Too many requests for the user"


def require(condition, *refusal):
    if not condition:
        raise Refusal(*refusal)


class Oracle(Server):
    """The Core Services API, version 20160918, as far as resv uses it. A method has the name of its operation in the SDK.
    `keys` has the private key of each key id, since the SDK signs each request again when the test is over."""

    def __init__(self, sdk, keys):
        super().__init__()
        self.sdk, self.keys, self.session_keys, self.files = sdk, keys, {}, {}
        self.requests, self.signed, self.faults, self.calls, self.tokens = [], [], [], [], {}
        self.refusals, self.lost_answers, self.full, self.doomed = {}, {}, set(), False
        self.instances = {"foreign": {"id": "foreign", "lifecycleState": "RUNNING", "freeformTags": {"resv-node": "ora1"}}}
        self.capacities = {}

    def __exit__(self, *failure):
        super().__exit__(*failure)
        with self.lock:
            assert not self.faults
            for request, key in {request.headers["authorization"]: (request, key) for request, key in self.signed}.values():
                self.sdk.check_signature(self.url, request, key)

    def running(self):
        return [item for item in list(self.instances.values()) if item["lifecycleState"] == "RUNNING" and item["id"] != "foreign"]

    def bodies(self, operation):
        return [body for name, body in list(self.calls) if name == operation]

    def changes(self):
        return [name for name, _ in list(self.calls) if not name.startswith(("get", "list"))]

    def key_ids(self):
        return {signature_of(request.headers["authorization"])["keyId"] for request in list(self.requests)}

    def answer(self, method, path, headers, body):
        if path in self.files and headers["Authorization"] == "Bearer Oracle":
            return 200, self.files[path], {}
        request = Request(method, path, {name.lower(): value for name, value in headers.items()}, body.decode())
        self.requests.append(request)
        try:
            assert len(request.headers) == len(headers), "a header is sent twice"
            self.authenticate(request)
            return self.federate(request) if path == "/v1/x509" else self.serve(request)
        except Refusal as refusal:
            return refusal.args[0], json.dumps({"code": refusal.args[1], "message": refusal.args[2]}), {}
        except Exception as fault:
            self.faults.append(f"{method} {path}: {fault!r}")
            return 400, json.dumps({"code": "InvalidParameter", "message": repr(fault)}), {}

    def authenticate(self, request):
        """resv never parts with the key of an instance's session, so the SDK cannot sign with that one."""
        fields = signature_of(request.headers["authorization"])
        key = self.keys.get(fields["keyId"])
        public = key.public_key() if key else self.session_keys.get(fields["keyId"])
        require(public and is_signed(request, public), *NOT_AUTHENTICATED)
        if key:
            self.signed.append((request, key))
        else:
            assert fields["headers"].split() == ["date", "(request-target)", "host", *(BODY_HEADERS if request.body else [])]

    def federate(self, request):
        details, token = json.loads(request.body), f"dummy-token-{len(self.session_keys)}"
        assert set(details) == {"certificate", "intermediateCertificates", "publicKey", "fingerprintAlgorithm"} and details["fingerprintAlgorithm"] == "SHA256"
        for name, text in zip(("cert", "intermediate"), [details["certificate"], *details["intermediateCertificates"]], strict=True):
            assert x509.load_der_x509_certificate(base64.b64decode(text)) == x509.load_pem_x509_certificate(self.files[f"/opc/v2/identity/{name}.pem"].encode())
        self.session_keys[f"ST${token}"] = serialization.load_der_public_key(base64.b64decode(details["publicKey"]))
        return 200, json.dumps({"token": token}), {}

    def serve(self, request):
        url = urlsplit(request.target)
        query, body = dict(parse_qsl(url.query, keep_blank_values=True)), json.loads(request.body or "{}")
        operation, ids = self.sdk.operation(request.method, url.path)
        self.sdk.check_request(operation, query, request)
        self.calls.append((operation.name, body))
        require(operation.name not in self.refusals, *self.refusals.get(operation.name, ()))
        require({**query, **body}.get("compartmentId", COMPARTMENT) == COMPARTMENT and {**query, **body}.get("availabilityDomain", ZONE) == ZONE, *NOT_FOUND)
        token = request.headers["opc-retry-token"] if request.method == "POST" else None
        earlier, result = self.tokens.get(token) or (body, getattr(self, operation.name)(*ids, body or query))
        assert earlier == body, "a retry token is used for another request"
        if token:
            self.tokens[token] = body, result
        if self.lost_answers.get(operation.name):
            self.lost_answers[operation.name] -= 1
            return None
        if not operation.result:
            return 204, "", {}
        self.sdk.check(result, operation.result, f"the answer to {operation.name}", is_whole=False)
        if type(result) is dict:
            return 200, json.dumps(result), {}
        first = int(query.get("page", "0").removeprefix("page+/="))
        return 200, json.dumps(result[first:first + 2]), {"opc-next-page": f"page+/={first + 2}"} if result[first + 2:] else {}

    def launchInstance(self, details):
        shape, capacity = details["shape"], details.get("capacityReservationId")
        require(shape in SHAPES and (details["sourceDetails"]["imageId"], details["createVnicDetails"]["subnetId"]) == (IMAGE, SUBNET), *NOT_FOUND)
        require(("shapeConfig" in details) == shape.endswith(".Flex"), 400, "InvalidParameter", f"Invalid shapeConfig for {shape}")
        if capacity:
            found = self.getComputeCapacityReservation(capacity, {})
            require(found["lifecycleState"] == "ACTIVE" and any(
                (part["instanceShape"], part.get("instanceShapeConfig")) == (shape, details.get("shapeConfig")) and part["usedCount"] < part["reservedCount"]
                for part in found["instanceReservationConfigs"]), 400, "InvalidParameter", "The capacity reservation has no room")
        require(capacity or shape not in self.full, *NO_CAPACITY)
        assert details["freeformTags"] not in [item["freeformTags"] for item in self.running()], "a node has two instances"
        key = f"ocid1.instance.oc1..{len(self.instances)}"
        kept = {name: details[name] for name in ("shape", "freeformTags", "capacityReservationId") if name in details}
        self.instances[key] = {**kept, "id": key, "lifecycleState": "TERMINATED" if self.doomed else "RUNNING"}
        return {**self.instances[key], "lifecycleState": "PROVISIONING"}

    def terminateInstance(self, key, query):
        assert query == {"preserveBootVolume": "false"} and key != "foreign"
        self.instances[key]["lifecycleState"] = "TERMINATED"

    def listInstances(self, _):
        return list(self.instances.values())

    def listVnicAttachments(self, query):
        return [{"vnicId": "secondary", "timeCreated": "2027-01-01T00:00:01Z"},
                {"vnicId": "vnic" + query["instanceId"].rpartition(".")[2], "timeCreated": "2027-01-01T00:00:00Z"}]

    def getVnic(self, key, _):
        return {"privateIp": f"10.2.0.{key[4:]}", "isPrimary": True}

    def getImage(self, key, _):
        require(key == IMAGE, *NOT_FOUND)
        return {"id": key, "lifecycleState": "AVAILABLE"}

    def getSubnet(self, key, _):
        require(key == SUBNET, *NOT_FOUND)
        return {"id": key, "lifecycleState": "AVAILABLE"}

    def getComputeCluster(self, key, _):
        require(key == CLUSTER, *NOT_FOUND)
        return {"id": key, "lifecycleState": "ACTIVE"}

    def listShapes(self, query):
        self.getImage(query["imageId"], {})
        return [{"shape": shape} for shape in SHAPES]

    def getComputeCapacityReservation(self, key, _):
        require(key in self.capacities, *NOT_FOUND)
        used = [item["shape"] for item in self.running() if item.get("capacityReservationId") == key]
        parts = [{**part, "usedCount": used.count(part["instanceShape"])} for part in self.capacities[key]["instanceReservationConfigs"]]
        return {**self.capacities[key], "id": key, "instanceReservationConfigs": parts, "usedInstanceCount": len(used),
                "reservedInstanceCount": sum(part["reservedCount"] for part in parts)}

    def listComputeCapacityReservations(self, _):
        """A change is complete by the next listing."""
        for item in self.capacities.values():
            item["lifecycleState"] = "DELETED" if item["lifecycleState"].startswith("DELET") else "ACTIVE"
        return [{name: value for name, value in self.getComputeCapacityReservation(key, {}).items() if name != "instanceReservationConfigs"}
                for key in self.capacities]

    def createComputeCapacityReservation(self, details):
        require(details["instanceReservationConfigs"][0]["instanceShape"] not in self.full, *NO_CAPACITY)
        key = f"ocid1.capacityreservation.oc1..{len(self.capacities)}"
        self.capacities[key] = {**details, "lifecycleState": "CREATING"}
        return self.getComputeCapacityReservation(key, {})

    def change_capacity(self, key, places, **fields):
        found = self.getComputeCapacityReservation(key, {})
        require(found["lifecycleState"] == "ACTIVE" and found["usedInstanceCount"] <= places, 409, "IncorrectState", "It is changing, or in use")
        self.capacities[key].update(fields)

    def updateComputeCapacityReservation(self, key, details):
        self.change_capacity(key, sum(part["reservedCount"] for part in details["instanceReservationConfigs"]), **details, lifecycleState="UPDATING")

    def deleteComputeCapacityReservation(self, key, _):
        self.change_capacity(key, 0, lifecycleState="DELETING")


class Proxy(Server):
    """It notes the host of each tunnel that it is asked for, and opens none."""

    def __init__(self):
        self.hosts = set()
        super().__init__()

    def listen(self, handler):
        handler.do_CONNECT = handler.serve
        return super().listen(handler)

    def answer(self, method, path, headers, body):
        self.hosts.add(path)
        return 403, "", {}
