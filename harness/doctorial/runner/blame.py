"""Gathers the evidence about a failure from the run, and has `causes` decide."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from doctorial.clusters.protocol import Session
from doctorial.machine.pythons.gaps import index_gap
from doctorial.plan import Plan
from doctorial.runner.options import RunContext
from doctorial.runner.shells import Shells
from doctorial.shell.verdict import Fault


@dataclass(frozen=True)
class Blame:
    context: RunContext
    plan: Plan
    session: Session
    shells: Shells

    def __call__(self, fault: Fault, output: Sequence[str], unfilled: Mapping[str, str] | None = None) -> Fault:
        """`output` is the failing statement's own, or the end of the failing host's log."""
        from doctorial.runner import causes  # a run that passes needs none of it

        context, session, own = self.context, self.session, self.shells.own
        evidence = causes.Evidence(
            *(self._as_the_machine_sees_it(fault, "\n".join(output)), output, self.plan),
            *(context.project, context.profile),
            folder="" if self.shells.top else own.snapshot.folder or str(session.folder),
            start=own.first_snapshot.folder or str(session.folder),
            outside=own.machine.outside,
            cluster_values=context.cluster.values,
            refusals=[message for message, _ in session.refusals()],
            unfilled=unfilled or {},
        )
        return causes.decide(evidence)

    def _as_the_machine_sees_it(self, fault: Fault, printed: str) -> Fault:
        """The reader's machine knows what it has left out of an install, and what it has refused."""
        if fault.cause != "status" or fault.is_gap or fault.in_workload:
            return fault
        session = self.session
        gap = session.install_gap(printed) or index_gap(printed) or session.machine_gap(fault.line.text, printed)
        return replace(fault, message=f"{fault.message}: {gap[0]}", fix=gap[1], is_gap=True) if gap else fault
