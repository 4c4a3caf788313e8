"""Steps, and the documents that the renderers take."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from symreg.prover.proof import PROVED, UNKNOWN, Outcome, Status, weakest
from symreg.steps.meaning import Frame
from symreg.steps.obligations import outcomes
from symreg.steps.terms import Equation, Prose


@dataclass(frozen=True)
class Step:
    title: str
    reason: Prose
    equations: tuple[Equation, ...]
    frame: Frame
    premises: tuple[Outcome, ...] = ()  # what its reason asserts, besides its lines
    rests_on: tuple[Step, ...] = ()  # it is no firmer than they are
    restates: bool = False  # it only restates a definition

    @cached_property
    def outcome(self) -> Outcome:
        found = (each for line in self.equations for each in outcomes(line, self.frame))
        # Only a definition may have a line that the prover cannot read.
        own = ((PROVED if self.restates else UNKNOWN) if each is None else each for each in found)
        doubts = [step.outcome for step in self.rests_on if step.status is not Status.DEFINITION]
        outcome = weakest(chain(own, self.premises))
        if outcome.status is Status.DEFINITION or (outcome and self.restates):
            return Outcome(Status.DEFINITION)
        return weakest([outcome, *doubts])

    @property
    def status(self) -> Status:
        return self.outcome.status


def resting(steps: Iterable[Step], *earlier: Step) -> list[Step]:
    return [replace(step, rests_on=earlier) for step in steps]


@dataclass(frozen=True)
class Section:
    title: str
    steps: tuple[Step, ...]


@dataclass(frozen=True)
class Table:
    headings: tuple[str, ...]
    rows: tuple[tuple[Prose, ...], ...]


@dataclass(frozen=True)
class Document:
    title: str
    description: str
    sections: tuple[Section, ...]
    table: Table | None = None
    facts: tuple[tuple[str, Prose], ...] = ()

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(step for section in self.sections for step in section.steps)
