"""Stands between a page's tools and the APIs that make machines, so that each is journalled, counted and deleted."""

import functools
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from doctorial.clusters.real.forwarder import (
    Answer,
    Forwarder,
    Reply,
    Request,
    Unreachable,
    Upstream,
    google_api,
    json_reply,
)
from doctorial.clusters.real.journal import Journal
from doctorial.clusters.real.machines import ray_launcher
from doctorial.clusters.real.machines.api_calls import VERBS, Call, Creation, call_of, is_in_bulk
from doctorial.clusters.real.machines.compute_override import VERSION_PATH, as_if_sent_to_google, compute_upstream
from doctorial.clusters.real.machines.kinds import GKE_CLUSTER, NODE_POOL, RAY_CLUSTER_LABEL, TPU_VM, Machine, Place
from doctorial.clusters.real.machines.records import new_record, place_of, removal_commands, title
from doctorial.clusters.real.machines.survey import Survey
from doctorial.clusters.real.machines.watch import Followed, MachineWatch
from doctorial.clusters.real.meter import CAP_FIX, Meter
from doctorial.clusters.real.run_tool import ToolError
from doctorial.config import Target
from doctorial.errors import Refusal
from doctorial.results.ledger import LedgerEntry
from doctorial.secrets import Secrets
from doctorial.tools.gcloud import override_name

OWN_NAME = "Give each run's machines names of their own: put {run} in the profile's value, or $RANDOM in the page's."


class Machines:
    """One session's hold on them. `environment` is added to the page's."""

    wait_seconds = 86400.0  # after which a queued resource is of no more use to the page

    def __init__(
        self,
        target: Target,
        journal: Journal,
        meter: Meter,
        secrets: Secrets,
        environment: Mapping[str, str],
        refuse: Callable[[str, str], object],
        folder: Path,
    ) -> None:
        """`environment` is for the harness's own calls. `refuse` takes a message and a fix, and fails the page."""
        self._meter, self._secrets, self._environment, self._refuse = meter, secrets, environment, refuse
        self._lock, self._is_closed = threading.Lock(), False
        self._tpu_places: set[Place] = set()  # Ray lists a zone's TPUs only if its config has some
        self.notes: list[str] = []
        self.has_left_running = False
        self._watch = MachineWatch(target, journal, meter, environment, self._fail)
        upstreams = {"tpu": google_api("tpu", environment), "compute": compute_upstream(environment)}
        self._forwarders = {api: Forwarder(functools.partial(self._answer, api, to)) for api, to in upstreams.items()}
        urls = {api: forwarder.url for api, forwarder in self._forwarders.items()}
        self.environment = {
            override_name("tpu"): urls["tpu"],
            override_name("compute"): urls["compute"] + VERSION_PATH,
            "CLOUDSDK_COMPUTE_DISABLE_BATCH_REQUEST": "true",
            "PYTHONPATH": ray_launcher.write_hook(folder, urls),
        }
        self.before_statement = ray_launcher.restoring_hook(folder)

    def pass_on(self, api: str, request: Request, upstream: Upstream) -> Reply:
        """The API's reply to the request, unless that is refused. Raises Unreachable."""
        try:
            return self._pass_on(api, request, upstream)
        except Refusal as refusal:
            message, fix = refusal.message, refusal.fix
        except ToolError as error:
            message, fix = f"a change to a machine was refused, because its owner is unknown: {error}", error.fix
        self._fail(message, fix or "Check the cluster with `doctorial doctor`.")
        problem = {"code": 400, "status": "FAILED_PRECONDITION", "message": f"doctorial: {message}"}
        return json_reply(400, {"error": problem | {"errors": [{"message": problem["message"], "reason": "invalid"}]}})

    def ledger(self) -> list[LedgerEntry]:
        entries = [
            LedgerEntry("real", title(one.record), f"counted towards the cap, and {_fate(one)}")
            for one in self._watch.followed
            if one.record.details["created"] or one.was_accepted or one.problem
        ]
        return list(dict.fromkeys(entries))

    def close(self, *, is_kept: bool = False) -> None:
        """Deletes them, even if the run is kept."""
        with self._lock:
            self._is_closed = True
        self._watch.close()
        for forwarder in self._forwarders.values():
            forwarder.close()
        self.notes = [self._secrets.mask(note) for followed in self._watch.followed for note in _notes(followed)]
        if any(followed.deleted for followed in self._watch.followed) and is_kept:
            self.notes.append("No machine is kept, since nothing would cap it. Go on from the step that makes it.")
        self.has_left_running = bool(self._watch.present())

    def _fail(self, message: str, fix: str) -> None:
        self._refuse(self._secrets.mask(message), fix)

    def _answer(self, api: str, upstream: Upstream, request: Request) -> Answer:
        if api == "compute":
            request = as_if_sent_to_google(request, self._forwarders[api].url)
        return self.pass_on(api, request, upstream) if _concerns_machines(api, request) else upstream.stream(request)

    def _pass_on(self, api: str, request: Request, upstream: Upstream) -> Reply:
        if request.path == ray_launcher.TEARDOWN_PATH:
            self._require_own_ray_cluster(**request.query)
            return json_reply(200, {})
        if is_in_bulk(request):
            raise Refusal("VMs that are made or changed in bulk cannot be counted or deleted", fix="Name each one.")
        if not (call := call_of(api, request)):
            return upstream.fetch(request)
        if call.verb == "create":
            return self._create(call, request, upstream)
        if call.verb in VERBS:
            survey = Survey(self._environment)
            if (machine := survey.named(call.kind, call.place, call.name)) and not self._is_own(machine, survey):
                raise _not_own(VERBS[call.verb], machine)
        reply = upstream.fetch(request)
        if reply.status == 200 and (call.kind, call.verb) == (TPU_VM, "list"):
            self._tpu_places.add(call.place)
            self._watch.expect_tpus(call.place)
        return reply

    def _create(self, call: Call, request: Request, upstream: Upstream) -> Reply:
        try:
            creation = Creation(call, request)
            followed = self._admit(creation)
        except OSError as error:
            message = f"the {call.kind.noun} was not made, because the journal could not be written: {error}"
            raise Refusal(message, fix="Check the disk.") from None
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            message = f"the {call.kind.noun} was not made, because its request was not understood ({error!r})"
            raise Refusal(message, fix="Check the command and its files.") from None
        if not followed:
            return upstream.fetch(request)
        may_exist = True
        try:
            reply = upstream.fetch(creation.request)
            followed.was_accepted, may_exist = reply.status == 200, not 400 <= reply.status < 500
            return reply
        except Unreachable as error:
            may_exist = error.was_sent
            raise
        finally:
            self._watch.answered(followed, may_exist=may_exist)

    def _admit(self, creation: Creation) -> Followed | None:
        """None for a part of something that is followed already, which counts it and takes it along."""
        asked, meter = creation.machine, self._meter
        with self._lock:
            if self._is_closed:
                raise Refusal(f"the {asked} was not made, because the run is over")
            if not meter.has_room(asked.chips, self._watch.stop_seconds):
                problem = f"its {asked.chips} chips could not be stopped within the cap: the run has used {meter}"
                raise Refusal(f"the {asked} was not made, because {problem}", fix=CAP_FIX)
            if self._whole_of(asked):
                return None
            record = new_record(asked)
            record.details["has_tpus"] = "yes" if asked.place in self._tpu_places or asked.kind is TPU_VM else ""
            creation.label(record.details["label"])
            creation.set_deadlines(self.wait_seconds, meter.seconds_left(asked.chips))
            return self._watch.add(record, asked)

    def _whole_of(self, part: Machine) -> list[Followed]:
        """The page's own GKE cluster, if this is one of its node pools."""
        cluster = (GKE_CLUSTER.name, part.place._replace(cluster=""), part.place.cluster)
        present = self._watch.present() if part.kind is NODE_POOL else []
        return [one for one in present if (one.record.kind, place_of(one.record), one.record.name) == cluster]

    def _is_own(self, machine: Machine, survey: Survey) -> bool:
        nearby = (one for one in self._watch.present() if place_of(one.record) == machine.place)
        return (
            any(machine in one.find(survey) for one in nearby)
            or any(whole.find(survey) for whole in self._whole_of(machine))
            # A queued resource's TPU VMs have its label.
            or any(machine.has_label_of(one.record.details["label"]) for one in self._watch.followed)
        )

    def _require_own_ray_cluster(self, project: str, zone: str, name: str, has_tpus: str = "") -> None:
        """`ray down` stops Ray, and so everyone's jobs, before it asks for any deletion."""
        survey = Survey(self._environment)
        heads = (
            one for one in survey.ray_nodes(Place(project, zone), name, has_tpus=bool(has_tpus)) if one.is_ray_head
        )
        if any(head.may_use_chips and not self._is_own(head, survey) for head in heads):
            raise Refusal(
                f'the page tried to shut down the Ray cluster "{name}", which this run did not start', fix=OWN_NAME
            )


def _concerns_machines(api: str, request: Request) -> bool:
    return bool(call_of(api, request)) or is_in_bulk(request) or request.path == ray_launcher.TEARDOWN_PATH


def _not_own(deed: str, machine: Machine) -> Refusal:
    if machine.is_ray_head and deed in ("change", "relabel"):
        message = f'the page tried to take over the Ray cluster "{machine.labels[RAY_CLUSTER_LABEL]}"'
        fix = f"{OWN_NAME} To send jobs to a cluster that is running, leave out `ray up`."
        return Refusal(f"{message}, which this run did not start", fix=fix)
    return Refusal(f"the page tried to {deed} the {machine}, which this run did not make", fix=OWN_NAME)


def _fate(followed: Followed) -> str:
    if not followed.record.is_gone:
        return "may still be running"
    return "deleted by the harness" if followed.deleted else "gone when the page ended"


def _notes(followed: Followed) -> Iterator[str]:
    record = followed.record
    name = "T" + title(record)[1:]
    for machine in followed.deleted:
        yield f"The {machine} was deleted" + (f", with {title(record)}." if record.details["ray_cluster"] else ".")
    if followed.has_namesake:
        yield f"{name} is there without this run's label, so it was taken for someone else's. If it is yours:"
    elif not record.is_gone:
        yield f"{name} MAY STILL BE RUNNING, since it could not be deleted: {followed.problem}"
    else:
        return
    yield from (f"  {command}" for command in removal_commands(record, followed.machines))
