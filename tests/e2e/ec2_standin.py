"""EC2 and STS on loopback. botocore judges each request's signature and parameters, and its model of the service shapes each answer.

What the model does not hold, such as the rate limits and the error codes, is from Amazon's documentation."""

import base64
import collections
import datetime
import functools
import ipaddress
import os
import re
import ssl
import time
import traceback
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

import botocore.session
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.serialize import create_serializer
from botocore.utils import parse_timestamp
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from clouds import QUICK, Server
from rig import PORTS

SECRET = "dummy-secret-that-must-stay-hidden"
REGION, ZONE, IMAGE, SUBNET, GROUP = "us-east-1", "us-east-1b", "ami-12345678", "subnet-12345678", "sg-12345678"
GROUP_ARN = f"arn:aws:ec2:{REGION}:123456789012:placement-group/close"
# (size, refill a second), from "Request throttling for the Amazon EC2 API". Each action has a bucket of its own.
REQUEST_BUCKETS = {"RunInstances": (5, 2), "TerminateInstances": (100, 5), "CreateTags": (100, 10)}
DESCRIBING_BUCKET, MUTATING_BUCKET = (100, 20), (50, 5)
INSTANCE_BUCKETS = {"RunInstances": (1000, 2), "TerminateInstances": (1000, 20)}


def secret_of(key):
    return f"{SECRET}/{key}+"


def variables_for(key):
    return {"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret_of(key)}


def expand(hosts):
    names = []
    for prefix, ranges in re.findall(r"([^,\[]+)(?:\[([^]]*)\])?", hosts):
        for first, _, last in (piece.partition("-") for piece in ranges.split(",")):
            names += [f"{prefix}{number:0{len(first)}}" for number in range(int(first), int(last or first) + 1)] if first else [prefix]
    return names


def nodes_of(tags):
    """The nodes that a launch with these tags is for, by launch index."""
    return [tags["resv-node"]] if "resv-node" in tags else expand(tags["resv-batch"])


@functools.cache
def model_of(service):
    return botocore.session.Session().get_service_model(service)


def read_value(shape, key, form):
    """Undoes botocore's serializer. It returns None for what the form does not have."""
    if key and not any(name == key or name.startswith(key + ".") for name in form):
        return None
    if shape.type_name == "structure":
        found = {}
        for name, member in shape.members.items():
            word = member.serialization.get("queryName") or member.serialization.get("name", name)
            found[name] = read_value(member, f"{key}{'.' if key else ''}{word[0].upper()}{word[1:]}", form)
        return {name: value for name, value in found.items() if value is not None}
    if shape.type_name == "list":
        items, own = [], {name: value for name, value in form.items() if name.startswith(key + ".")}
        while (item := read_value(shape.member, f"{key}.{len(items) + 1}", own)) is not None:
            items.append(item)
        return items
    text = form[key]
    assert not shape.metadata.get("enum") or text in shape.metadata["enum"], f"{key} cannot be {text}"
    return {"integer": int, "long": int, "boolean": {"true": True, "false": False}.__getitem__, "timestamp": parse_timestamp}.get(shape.type_name, str)(text)


def read_parameters(operation, form):
    """botocore must accept them, and must make the very same form of them."""
    parameters = read_value(operation.input_shape, "", form)
    made = create_serializer(operation.metadata["protocol"]).serialize_to_request(parameters, operation)["body"]
    differences = {(key, str(value)) for key, value in made.items()} ^ set(form.items())
    assert not differences, f"botocore would not send this to {operation.name}: {sorted(differences)}"
    for name in (item["Name"] for item in parameters.get("Filters", [])):
        assert f"<code>{name.partition(':')[0]}" in operation.input_shape.members["Filters"].documentation, f"{operation.name} has no filter {name}"
    return parameters


def write_value(shape, value):
    if shape.type_name == "structure":
        members = [(shape.members[name], name, item) for name, item in value.items() if item is not None]
        return "".join(f"<{(tag := member.serialization.get('name', name))}>{write_value(member, item)}</{tag}>" for member, name, item in members)
    if shape.type_name == "list":
        tag = shape.member.serialization.get("name", "member")
        return "".join(f"<{tag}>{write_value(shape.member, item)}</{tag}>" for item in value)
    if shape.type_name == "timestamp":
        return value.strftime("%Y-%m-%dT%H:%M:%S.000Z")
    return str(value).lower() if shape.type_name == "boolean" else escape(str(value))


def check_signature(url, headers, body, service):
    """Returns the key's id."""
    key, signed = re.match(r"AWS4-HMAC-SHA256 Credential=([^/]*)/.*SignedHeaders=([^,]*)", headers["Authorization"]).groups()
    for name in signed.split(";"):
        assert len(headers.get_all(name, [])) == 1, f"{name} is signed, but is not sent once"
    stamp = headers["X-Amz-Date"]
    assert abs(parse_timestamp(stamp).timestamp() - time.time()) < 300
    request = AWSRequest("POST", url, {name: value for name, value in headers.items() if re.match("content-type|x-amz-", name.lower())}, body)
    request.context["timestamp"] = stamp
    signer = SigV4Auth(Credentials(key, secret_of(key)), service, REGION)
    signer._inject_signature_to_request(request, signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request))
    assert headers["Authorization"] == request.headers["Authorization"], f"{headers['Authorization']} should be {request.headers['Authorization']}"
    return key


def make_certificate(path):
    """Writes one for loopback that has signed itself, with its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.utcnow()
    name, day = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "127.0.0.1")]), datetime.timedelta(1)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day).add_extension(
        x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False).sign(key, hashes.SHA256())
    path.write_bytes(certificate.public_bytes(serialization.Encoding.PEM)
                     + key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    return path


class Refusal(Exception):
    def __init__(self, status, code, message="So it goes."):
        self.status, self.error = status, f"<Error><Code>{code}</Code><Message>{escape(message)}</Message></Error>"

    def answer(self, service="ec2"):
        return self.status, f"<Response><Errors>{self.error}</Errors></Response>" if service == "ec2" else f"<ErrorResponse>{self.error}</ErrorResponse>", {}


UNAUTHORIZED = Refusal(403, "UnauthorizedOperation", "You are not authorized to perform this operation.")
AUTH_FAILURE = Refusal(401, "AuthFailure", "AWS was not able to validate the provided access credentials")
THROTTLED = Refusal(503, "RequestLimitExceeded", "Request limit exceeded.")
NO_CAPACITY = Refusal(500, "InsufficientInstanceCapacity", "There is not enough capacity in the zone.")


class Bucket:
    def __init__(self, size, refill):
        self.size, self.refill, self.tokens, self.at = size, refill, size, time.monotonic()

    def take(self, count):
        now = time.monotonic()
        self.tokens, self.at = min(self.size, self.tokens + (now - self.at) * self.refill), now
        if self.tokens < count:
            raise THROTTLED
        self.tokens -= count


Request = collections.namedtuple("Request", "action parameters key token form headers body operation")


class Judged(Server):
    """It checks each request and hands it to `serve`. Leaving it fails the test if any was wrong, or if a node ever had two instances."""

    def __init__(self, certificate=None):
        self.certificate, self.faults, self.requests = certificate, [], []
        model_of("ec2")
        super().__init__()

    def listen(self, handler):
        server = super().listen(handler)
        if self.certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
            self.url = self.url.replace("http:", "https:")
        return server

    def __exit__(self, *_):
        super().__exit__()
        assert not self.faults, self.faults[0]

    def asked(self, action):
        """The parameters of each request for it."""
        return [request.parameters for request in list(self.requests) if request.action == action]

    def answer(self, method, path, headers, body):
        if len(body) < int(headers["Content-Length"] or 1):
            return None  # Its sender was killed.
        try:
            pairs = parse_qsl(body.decode(), keep_blank_values=True, strict_parsing=True)
            form = dict(pairs)
            assert (method, path, len(form)) == ("POST", "/", len(pairs)), pairs
            service = "sts" if form["Action"].startswith("AssumeRole") else "ec2"
            operation = model_of(service).operation_model(form["Action"])
            key = None if operation.name == "AssumeRoleWithWebIdentity" else check_signature(self.url + path, headers, body, service)
            assert key or "Authorization" not in headers
            parameters = read_parameters(operation, form)
            self.requests.append(Request(operation.name, parameters, key, headers["X-Amz-Security-Token"], form, headers, body, operation))
            return self.serve(self.requests[-1])
        except Refusal as refusal:
            return refusal.with_traceback(None).answer(service)
        except Exception:
            self.faults.append(traceback.format_exc())
            return Refusal(400, "InvalidRequest", self.faults[-1].splitlines()[-1]).answer()


class Instance:
    def __init__(self, number, index, launch, tags):
        self.id, self.address, self.index, self.launch, self.tags = f"i-{number:017x}", f"10.0.{number // 250}.{number % 250 + 4}", index, launch, dict(tags)
        self.node, self.born, self.ended = (tags.get("resv-pool"), nodes_of(tags)[index]), time.monotonic(), None
        self.capacity = launch.get("CapacityReservationSpecification", {}).get("CapacityReservationTarget", {}).get("CapacityReservationId")


def read_tags(items):
    tags = {item["Key"]: item["Value"] for item in items}
    assert len(tags) == len(items) <= 50 and all(len(key) <= 128 and len(value) <= 256 for key, value in tags.items()), items
    return tags


def tags_for(parameters, kind):
    return read_tags([tag for item in parameters.get("TagSpecifications", []) if item["ResourceType"] == kind for tag in item["Tags"]])


def write_tags(tags):
    return [{"Key": key, "Value": value} for key, value in tags.items()]


class Ec2(Judged):
    """One region of one account. Its methods with capitals are the actions."""

    def __init__(self, boot=0.0, lag=0.0, page=1000, certificate=None):
        self.boot, self.lag, self.page = boot, lag, page
        self.refusals = {}  # by action, or by key
        self.doom = None  # the stateReason with which new instances end at once
        self.stock = {}  # how many more instances it can start, for the types that are scarce
        self.room = float("inf")  # for capacity reservations
        self.before = self.after = lambda request: None
        self.instances, self.capacities, self.tokens, self.buckets, self.sessions = {}, {}, {}, {}, {}
        self.throttled, self.repeated = collections.Counter(), collections.Counter()
        super().__init__(certificate)

    def alive(self):
        return [instance for instance in list(self.instances.values()) if not instance.ended]

    def active_capacities(self):
        return [capacity for capacity in list(self.capacities.values()) if capacity["State"] == "active"]

    def caller(self, request):
        """A key's id, or for the keys of a role (role, external id, the caller who assumed it)."""
        return self.sessions.get(request.key, request.key)

    def take(self, name, limit, count):
        try:
            self.buckets.setdefault(name, Bucket(*limit)).take(count)
        except Refusal:
            self.throttled[name] += 1
            raise

    def serve(self, request):
        action = request.action
        if self.before(request):
            return None
        assert request.key not in self.sessions or request.token == f"token/{request.key}=", "the session's token is missing"
        self.take(action, REQUEST_BUCKETS.get(action, DESCRIBING_BUCKET if action.startswith("Describe") else MUTATING_BUCKET), 1)
        if refusal := self.refusals.get(request.key) or self.refusals.get(action):
            raise refusal
        text = write_value(request.operation.output_shape, result) if (result := getattr(self, action)(request.parameters)) else "<return>true</return>"
        text = f"<{action}Result>{text}</{action}Result>" if action.startswith("AssumeRole") else text
        text = f'<?xml version="1.0" encoding="UTF-8"?>\n<{action}Response xmlns="{request.operation.metadata["xmlNamespace"]}">{text}</{action}Response>'
        return None if self.after(request) else (200, text, {})

    @staticmethod
    def end_dry_run(asked):
        if asked.get("DryRun"):
            raise Refusal(412, "DryRunOperation", "Request would have succeeded, but DryRun flag is set.")

    def once(self, action, asked, make):
        """A request that is repeated makes nothing, so it takes no instances from their bucket."""
        assert len(asked["ClientToken"]) <= 64
        if (action, asked["ClientToken"]) not in self.tokens:
            self.tokens[action, asked["ClientToken"]] = asked, make()
        else:
            self.repeated[action] += 1
        earlier, made = self.tokens[action, asked["ClientToken"]]
        if earlier != asked:
            raise Refusal(400, "IdempotentParameterMismatch")
        return made

    def paged(self, asked, items):
        first = int(asked.get("NextToken", "0").strip("+/="))
        last = first + min(self.page, asked.get("MaxResults", 1000))
        return items[first:last], f"+/{last}=" if items[last:] else None

    def find(self, ids):
        if unknown := [name for name in ids if name not in self.instances]:
            raise Refusal(400, "InvalidInstanceID.NotFound", f"The instance IDs '{', '.join(unknown)}' do not exist")
        return [self.instances[name] for name in ids]

    def describe(self, instance, is_new=False):
        ended = None if is_new else instance.ended
        state = "terminated" if ended else "pending" if is_new or time.monotonic() < instance.born + self.boot else "running"
        return {"InstanceId": instance.id, "AmiLaunchIndex": instance.index, "State": {"Name": state}, "ClientToken": instance.launch["ClientToken"],
                "PrivateIpAddress": None if ended else instance.address, "Tags": write_tags(instance.tags), "InstanceType": instance.launch["InstanceType"],
                "StateReason": ended and {"Code": ended.partition(":")[0], "Message": ended}}

    def DescribeImages(self, asked):
        if asked["ImageIds"] != [IMAGE]:
            raise Refusal(400, "InvalidAMIID.NotFound", f"The image id '[{asked['ImageIds'][0]}]' does not exist")
        disks = [{"DeviceName": "/dev/sda1", "Ebs": {"VolumeSize": 10, "DeleteOnTermination": False}}, {"DeviceName": "/dev/sdb", "VirtualName": "ephemeral0"}]
        return {"Images": [{"ImageId": IMAGE, "State": "available", "PlatformDetails": "Linux/UNIX", "RootDeviceName": "/dev/sda1",
                            "BlockDeviceMappings": disks}]}

    def DescribeSubnets(self, asked):
        if asked["SubnetIds"] != [SUBNET]:
            raise Refusal(400, "InvalidSubnetID.NotFound", f"The subnet ID '{asked['SubnetIds'][0]}' does not exist")
        return {"Subnets": [{"SubnetId": SUBNET, "AvailabilityZone": ZONE, "AvailableIpAddressCount": 4091}]}

    def DescribePlacementGroups(self, asked):
        assert asked["GroupNames"] == ["close"]
        return {"PlacementGroups": [{"GroupName": "close", "GroupArn": GROUP_ARN}]}

    def DescribeInstances(self, asked):
        assert 5 <= asked["MaxResults"] <= 1000
        found = [instance for instance in self.instances.values() if instance.born <= time.monotonic() - self.lag
                 and all(instance.tags.get(item["Name"].removeprefix("tag:")) in item["Values"] for item in asked["Filters"])]
        page, token = self.paged(asked, found)
        launches = collections.defaultdict(list)
        for instance in reversed(page):  # EC2 promises no order.
            launches[instance.launch["ClientToken"]].append(self.describe(instance))
        return {"Reservations": [{"Instances": items} for items in launches.values()], "NextToken": token}

    def launch(self, asked):
        count, tags = asked["MaxCount"], tags_for(asked, "instance")
        assert len(nodes_of(tags)) == count
        made = [Instance(len(self.instances) + index, index, asked, tags) for index in range(count)]
        if made[0].capacity:
            capacity = self.describe_capacity(self.capacities[made[0].capacity])
            assert capacity["InstanceType"] == asked["InstanceType"] and "InstanceMarketOptions" not in asked
            made = made[:capacity["AvailableInstanceCount"]]
            if len(made) < asked["MinCount"]:
                raise Refusal(400, "ReservationCapacityExceeded", "The requested reservation does not have sufficient capacity")
        elif asked["InstanceType"] in self.stock:
            made = made[:self.stock[asked["InstanceType"]]]
            if len(made) < asked["MinCount"]:
                raise NO_CAPACITY
            self.stock[asked["InstanceType"]] -= len(made)
        self.take("instances started", INSTANCE_BUCKETS["RunInstances"], len(made))
        doubled = {instance.node for instance in self.alive()} & {instance.node for instance in made}
        assert not doubled, f"these nodes would have two instances: {sorted(doubled)}"
        for instance in made:
            self.instances[instance.id], instance.ended = instance, self.doom
        return made

    def RunInstances(self, asked):
        interfaces = asked.get("NetworkInterfaces", [])
        assert not interfaces or not {"SubnetId", "SecurityGroupIds"} & set(asked), "interfaces rule out a subnet and groups for the instance"
        assert len(base64.b64decode(asked.get("UserData", ""), validate=True)) <= 16384
        self.DescribeImages({"ImageIds": [asked["ImageId"]]})
        for item in asked, *interfaces:
            self.DescribeSubnets({"SubnetIds": [item.get("SubnetId", SUBNET)]})
        self.end_dry_run(asked)
        return {"Instances": [self.describe(instance, True) for instance in reversed(self.once("RunInstances", asked, lambda: self.launch(asked)))]}

    def CreateTags(self, asked):
        instances, tags = self.find(asked["Resources"]), read_tags(asked["Tags"])
        self.end_dry_run(asked)
        for instance in instances:
            assert tags["resv-node"] == instance.node[1], f"{instance.id} was started for {instance.node}, and is named {tags}"
            instance.tags.update(tags)

    def TerminateInstances(self, asked):
        instances = self.find(asked["InstanceIds"])
        assert len(instances) <= 1000
        self.end_dry_run(asked)
        self.take("instances terminated", INSTANCE_BUCKETS["TerminateInstances"], len(instances))
        for instance in instances:
            instance.ended = instance.ended or "Client.UserInitiatedShutdown: User initiated shutdown"
        return {"TerminatingInstances": [{"InstanceId": instance.id, "CurrentState": {"Name": "shutting-down"}} for instance in instances]}

    def add_capacity(self, count, kind="c5.large", **more):
        name = f"cr-{len(self.capacities):017x}"
        self.capacities[name] = {"CapacityReservationId": name, "InstanceType": kind, "TotalInstanceCount": count, "State": "active", **more}
        return self.capacities[name]

    def describe_capacity(self, capacity):
        used = sum(instance.capacity == capacity["CapacityReservationId"] for instance in self.alive())
        return {**capacity, "AvailableInstanceCount": capacity["TotalInstanceCount"] - used if capacity["State"] == "active" else 0}

    def DescribeCapacityReservations(self, asked):
        ids = asked.get("CapacityReservationIds", list(self.capacities))
        assert "Filters" not in asked and not {"CapacityReservationIds", "MaxResults"} <= set(asked)
        if not set(ids) <= set(self.capacities):
            raise Refusal(400, "InvalidCapacityReservationId.NotFound", f"The capacity reservation ID '{ids[0]}' was not found")
        page, token = self.paged(asked, [self.describe_capacity(self.capacities[name]) for name in ids])
        return {"CapacityReservations": page, "NextToken": token}

    def CreateCapacityReservation(self, asked):
        def make():
            if asked["InstanceCount"] > self.room:
                raise NO_CAPACITY
            return self.add_capacity(asked["InstanceCount"], asked["InstanceType"], EndDate=asked["EndDate"],
                                     Tags=write_tags(tags_for(asked, "capacity-reservation")))
        assert asked["AvailabilityZone"] == ZONE and 1 <= asked["InstanceCount"] <= 1000 and asked["EndDate"].timestamp() > time.time()
        self.end_dry_run(asked)
        return {"CapacityReservation": self.describe_capacity(self.once("CreateCapacityReservation", asked, make))}

    def active_capacity(self, asked):
        capacity = self.capacities[asked["CapacityReservationId"]]
        if capacity["State"] != "active":
            raise Refusal(400, "IncorrectCapacityReservationState", "The capacity reservation is not active")
        return capacity

    def ModifyCapacityReservation(self, asked):
        capacity = self.active_capacity(asked)
        if asked["InstanceCount"] > max(self.room, capacity["TotalInstanceCount"]):
            raise NO_CAPACITY
        if asked["InstanceCount"] < capacity["TotalInstanceCount"] - self.describe_capacity(capacity)["AvailableInstanceCount"]:
            raise Refusal(400, "InvalidParameterValue", "The count is less than that of the instances which run in the capacity reservation")
        capacity.update(TotalInstanceCount=asked["InstanceCount"], EndDate=asked["EndDate"])

    def CancelCapacityReservation(self, asked):
        self.active_capacity(asked)["State"] = "cancelled"

    def AssumeRole(self, asked):
        key = f"ROLE{len(self.sessions)}"
        self.sessions[key] = asked["RoleArn"], asked.get("ExternalId"), asked.get("WebIdentityToken") or self.caller(self.requests[-1])
        return {"Credentials": {"AccessKeyId": key, "SecretAccessKey": secret_of(key), "SessionToken": f"token/{key}=",
                                "Expiration": datetime.datetime.utcnow() + datetime.timedelta(hours=1)}}

    AssumeRoleWithWebIdentity = AssumeRole


def pool_on(server, name="sky", nodes="vm[1-2]", provider=None, **more):
    return {"name": name, "nodes": nodes, **QUICK, "settle": "1m", **more, "provider": {
        "type": "ec2", "region": REGION, "endpoint": server.url, "image": IMAGE, "instance_type": "c5.large", **(provider or {})}}


def make_peer(make_site, home, *pools, env=None, **settings):
    """It has one node of its own, and no credentials but those of `home` and `env`. It is not started."""
    peer = make_site(["alpha"], nodes=1, pools=pools, **settings).alpha
    dead_proxy = f"http://127.0.0.1:{PORTS.take()}"  # Loopback must bypass it, and nothing else gets past it.
    peer.env = {name: "" for name in os.environ if name.startswith("AWS_")} | {
        "HOME": str(home), "BOTO_CONFIG": str(home / "boto"), "http_proxy": dead_proxy, "https_proxy": dead_proxy, "no_proxy": "example.invalid",
        **(variables_for("dummy") if env is None else env)}
    return peer


def count_ready(peer):
    return sum(node["ready"] for node in peer("cloud")[0]["nodes"])


def assert_secret_is_kept(peer, secret=SECRET):
    stored = b"".join(path.read_bytes() for path in peer.data().iterdir())
    assert secret not in peer.log() + peer.run("cloud").stdout and secret.encode() not in stored
