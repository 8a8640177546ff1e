"""Decides what becomes of each request that a page sends to a cluster's API."""

import functools
import json
import re
from collections.abc import Callable
from dataclasses import replace
from urllib.parse import urlencode

import yaml

from doctorial.clusters.real import deadlines, kinds, status, timers
from doctorial.clusters.real.address import Address, address_of
from doctorial.clusters.real.forwarder import Answer, Reply, Request, Unreachable, Upstream, json_reply
from doctorial.clusters.real.hidden_failures import is_watchable, watch_scripts
from doctorial.clusters.real.kinds import Json, dig
from doctorial.clusters.real.ownership import OWN_NAME, Answered, Ownership, Refused
from doctorial.clusters.real.run_tool import ToolError
from doctorial.clusters.real.submissions import RunIsOver, Submissions

JSON, APPLY = "application/json", "application/apply-patch"
CHANGING = ("POST", "PUT", "PATCH", "DELETE")
ENTERING = ("exec", "attach", "ephemeralcontainers")
CONTENT = ("spec", "data", "binaryData")
NO_UID = "00000000-0000-0000-0000-000000000000"
NAMES_CHIPS = re.compile(rb"[tg]pu")  # in a patch of any format, protobuf too
SELECTORS = ("labelSelector", "fieldSelector")
DELETED = json_reply(200, {"kind": "Status", "apiVersion": "v1", "status": "Success"})
ELSEWHERE_FIX = "Have the page take PROJECT_ID, ZONE and GKE_CLUSTER from the profile, and pass them to its tools."


class Admission:
    """For one cluster. `elsewhere` says how that differs from the profile's, on which alone workloads may be made."""

    def __init__(
        self, upstream: Upstream, submissions: Submissions, refuse: Callable[[str, str], None], elsewhere: str = ""
    ) -> None:
        self._upstream, self._submissions, self._refuse, self._elsewhere = upstream, submissions, refuse, elsewhere

    def answer(self, request: Request) -> Answer:
        try:
            return self._answer(request)
        except Unreachable:
            raise
        except Answered as answered:
            return answered.reply
        except RunIsOver:
            return _forbidden("the run is over")
        except Refused as refusal:
            problem, fix = refusal.problem, refusal.fix
        except ToolError as error:
            raise Unreachable(str(error), was_sent=True) from None
        except OSError as error:
            problem, fix = f"the journal could not be written: {error}", "Check the disk."
        except Exception as error:  # such as an answer of the wrong shape; it must not go through unwatched
            problem, fix = f"what it would do was not understood ({error!r})", "Check the command and its files."
        self._refuse(message := f"a request was not sent to the cluster, because {problem}", fix)
        return _forbidden(message)

    def _answer(self, request: Request) -> Answer:
        address = address_of(request.path)
        if not address or "dryRun" in request.query:
            return self._upstream.stream(request)
        owners = Ownership(self._upstream, request, self._submissions.is_made)
        if address.resource == "pods" and address.part in ENTERING:
            if pod := owners.get(address):
                owners.require_no_foreign_workload(pod, "run a command in")
        elif request.method not in CHANGING:
            # `kubectl apply` sends nothing more if what it finds is the same, and the page would go on with that.
            if request.header("Kubectl-Command") == "kubectl apply" and address.name and address.may_run_pods:
                self._require_name(address, owners)
        elif request.method == "DELETE" and not address.part:
            return self._delete(request, address, owners)
        elif request.method == "POST" and not address.name:
            return self._create(request, address, owners)
        elif address.part in ("", "scale", "status", "eviction"):
            return self._change(request, address, owners)
        return self._upstream.stream(request)

    def _require_name(self, address: Address, owners: Ownership) -> str:
        """Returns the uid of this run's own object that has the name, if one does."""
        self._submissions.settle(address)
        found = owners.get(address) or {}
        if status.uid_of(found) and kinds.is_workload(found, address.namespace) and owners.foreign_root(found):
            problem = f'a workload named "{address.name}" is already there, and this run did not submit it'
            raise Refused(problem, OWN_NAME)
        return dig(found, "metadata", "uid") or ""

    def _create(self, request: Request, address: Address, owners: Ownership) -> Reply:
        request = request.with_header("Accept", JSON)  # a client that prefers protobuf reads a reply by its own type
        if address.may_run_pods:
            manifest, is_as_sent = self._manifest(request)
            if kinds.is_workload(manifest, address.namespace):
                if self._elsewhere:
                    raise Refused(self._elsewhere, ELSEWHERE_FIX)

                def send() -> Reply:
                    return self._upstream.fetch(_with_body(request, manifest) if is_as_sent else request)

                address = address._replace(name=address.name or self._submissions.name(manifest))
                earlier_uid = self._require_name(address, owners) if address.name else ""
                return self._submissions.submit(address, manifest, send, may_change=is_as_sent, earlier_uid=earlier_uid)
        reply = self._upstream.fetch(request)
        if reply.status == 201:
            self._submissions.note_made(reply.json())
        return reply

    def _manifest(self, request: Request) -> tuple[Json, bool]:
        """The object that the request would make, and whether that is the request's own text.

        The cluster reads what cannot be read here: protobuf, as from `kubectl create job`, or a faulty manifest.
        """
        manifest = _object_in(request)
        try:
            if manifest.get("kind") and manifest["metadata"].keys() & {"name", "generateName"}:
                kinds.chips(manifest), kinds.grace_seconds(manifest), deadlines.own_deadline(manifest)
                return manifest, True
        except (LookupError, TypeError, ValueError, AttributeError):
            pass
        return self._try(request), False

    def _try(self, request: Request) -> Json:
        """The object as the request would leave it."""
        trial = replace(request, target=f"{request.path}?{urlencode({**request.query, 'dryRun': 'All'})}")
        if (reply := self._upstream.fetch(trial)).status >= 300:
            raise Answered(reply)
        return reply.json()

    def _change(self, request: Request, address: Address, owners: Ownership) -> Answer:
        is_apply = request.header("Content-Type").startswith(APPLY)
        if address.resource == "nodes" and dig(_object_in(request), "spec", "unschedulable"):
            owners.require_free_node(address.name, "drain")
        if address.resource == "nodes" and b"NoExecute" in request.body:  # a taint that evicts its pods
            owners.require_free_node(address.name, "taint")
        if not address.namespace:
            return self._create(request, address, owners) if is_apply else self._upstream.stream(request)
        self._submissions.settle(address)
        if not (current := owners.get(address)):
            return self._create(request, address, owners) if is_apply else self._upstream.stream(request)
        doing = "evict" if address.part == "eviction" else "change"
        if address.may_run_pods or address.group == "kueue.x-k8s.io":
            owners.require_no_foreign_workload(current, doing)
        if not kinds.SYSTEM_NAMESPACE.fullmatch(address.namespace) and owners.is_foreign(address, current):
            changed = {} if address.part else self._try(request.with_header("Accept", JSON))
            if any(changed.get(key) != current.get(key) for key in CONTENT):
                raise owners.refusal(current, doing)
        if not address.part and not kinds.is_workload(current, address.namespace) and NAMES_CHIPS.search(request.body):
            return self._add_chips(request.with_header("Accept", JSON), address, owners.foreign_root(current))
        if not address.part and self._submissions.watch_of(current) and (change := _object_in(request)):
            deadlines.keep_deadline(change, current, is_whole=is_apply or request.method == "PUT")
            if is_watchable(current):  # or the same manifest, applied again, would ask for another command
                watch_scripts(change, address.name)
            request = _with_body(request, change)
        return self._upstream.stream(request)

    def _add_chips(self, request: Request, address: Address, foreign: Json | None) -> Reply:
        """For a change that may turn an object into a workload, as `kubectl set resources` does to a Deployment."""
        if not address.may_run_pods or not kinds.is_workload(changed := self._try(request), address.namespace):
            return self._upstream.fetch(request)
        if self._elsewhere:
            raise Refused(self._elsewhere, ELSEWHERE_FIX)
        if foreign:
            raise Refused(f'it would give chips to "{address.name}", and this run did not make it', OWN_NAME)
        send, uid = functools.partial(self._upstream.fetch, request), changed["metadata"]["uid"]
        return self._submissions.submit(address, changed, send, may_change=False, uid=uid)

    def _delete(self, request: Request, address: Address, owners: Ownership) -> Answer:
        if _object_in(request).get("dryRun"):
            return self._upstream.stream(request)
        self._submissions.settle(address)
        if address.name:
            found = list(filter(None, [owners.get(address)]))
        else:
            found = owners.items(address, **{key: request.query[key] for key in SELECTORS if key in request.query})
        if address.name and not found:  # the cluster says so in its own words, and spares one that has just been made
            return self._upstream.fetch(_only_for_uid(request, address, NO_UID, {}))
        for one in found:
            owners.require_deletable(address.of(one), one)
        # One at a time, so that nothing goes which has come to match the selectors since.
        replies = [self._delete_one(request, address.of(one), one) for one in found]
        if address.name:
            return replies[0]
        return next((reply for reply in replies if reply.status >= 300 and reply.status != 404), DELETED)

    def _delete_one(self, request: Request, address: Address, found: Json) -> Reply:
        watches = [] if self._elsewhere else self._submissions.ended_by_deleting(address, found)
        has_waited = self._submissions.wait_for(watches, request.is_abandoned)
        for watch in watches:
            watch.before_deletion()
        reply = None
        try:
            reply = self._send_deletion(request, address, found, has_waited=has_waited)
            return reply
        finally:
            for watch in watches:
                watch.after_deletion(is_accepted=bool(reply and reply.status < 300))

    def _send_deletion(self, request: Request, address: Address, found: Json, *, has_waited: bool) -> Reply:
        if timers.is_timer(found):  # as by `kubectl delete jobs --all`; its workload stays, and gets another
            request = _with_body(request.with_header("Content-Type", JSON), {"propagationPolicy": "Orphan"})
        own = self._submissions.watch_of(found)
        if own and own.was_removed:
            return DELETED
        # Left to itself, the API keeps a Job's pods running, where nothing would count them.
        defaults = {"propagationPolicy": "Background"} if own else {}
        reply = self._upstream.fetch(_only_for_uid(request, address, found["metadata"]["uid"], defaults))
        if own and has_waited and reply.status == 401:  # the caller's token expired during the wait
            own.remove()
            return DELETED
        return reply


def _object_in(request: Request) -> Json:
    """Empty unless the body is an object in JSON or YAML."""
    try:
        found = json.loads(request.body)
    except ValueError:
        try:
            found = yaml.safe_load(request.body) if "yaml" in request.header("Content-Type") else None
        except yaml.YAMLError:
            found = None
    return found if isinstance(found, dict) else {}


def _with_body(request: Request, value: Json) -> Request:
    """JSON is YAML too, so the type that the request states still holds."""
    return replace(request, body=json.dumps(value, default=str).encode())


def _only_for_uid(request: Request, address: Address, uid: str, defaults: Json) -> Request:
    """A deletion that the cluster refuses if someone else's object has taken the name."""
    query = {key: value for key, value in request.query.items() if key not in SELECTORS}
    request = replace(request, target=f"{address.path}?{urlencode(query)}".rstrip("?"))
    if request.body and "protobuf" in request.header("Content-Type"):
        return request
    # The cluster reads options from the query only where there is no body.
    options: Json = {"kind": "DeleteOptions", "apiVersion": "v1"}
    if "propagationPolicy" in query:
        options["propagationPolicy"] = query["propagationPolicy"]
    if query.get("gracePeriodSeconds", "").isdecimal():
        options["gracePeriodSeconds"] = int(query["gracePeriodSeconds"])
    options |= _object_in(request)
    if "orphanDependents" not in options:  # which may not be given with a policy
        options = defaults | options
    options["preconditions"] = {"uid": uid, **(options.get("preconditions") or {})}
    return _with_body(request.with_header("Content-Type", JSON), options)


def _forbidden(message: str) -> Reply:
    about = {"status": "Failure", "reason": "Forbidden", "code": 403, "message": f"doctorial: {message}"}
    return json_reply(403, {"kind": "Status", "apiVersion": "v1", **about})
