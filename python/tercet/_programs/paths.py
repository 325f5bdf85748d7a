"""Python's own control flow on traced values.

When ``if`` asks for the truth of a traced value, the function is given an answer and runs on. It is
then run again with the other answer, and the two results are joined by that condition.
"""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tercet import _native
from tercet._programs.surroundings import Surroundings

_T = TypeVar("_T")

MAX_PATHS = 512

#: The operations and questions of all paths together, which take about a third of a second.
MAX_REPEATED = 150_000

#: Beyond this many paths, `min` and `max` get stand-ins that need none.
_PATHS_WITHOUT_STAND_INS = 4

#: What users raise to reject an input, and what Python raises if no branch has set a name.
_REJECTIONS = (ValueError, ArithmeticError, AssertionError, RuntimeError, UnboundLocalError)

#: On objects, these ask for the truth of a comparison, and so take a NaN for a number.
COMPARING_UFUNCS = frozenset(("maximum", "minimum", "fmax", "fmin", "sign"))

#: NumPy's functions that may ask for the truth of objects.
_LOGICAL = frozenset(("_any", "_all", "_wrapreduction_any_all"))

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
NUMPY = os.path.dirname(np.__file__) + os.sep
_STAND_INS = os.path.join(os.path.dirname(__file__), "stand_ins.py")


def is_library(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith((PACKAGE, NUMPY)) or str(
        frame.f_globals.get("__name__")
    ).startswith("scipy.")


def may_be_caught(*names: str) -> bool:
    """Return whether a running function of the user's has a handler, and any of these names."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename != __file__:
        code = frame.f_code
        is_named = not names or any(name in code.co_names for name in names)
        if code.co_exceptiontable and is_named and not is_library(frame):
            return True
        frame = frame.f_back
    return False


class Numbers(NamedTuple):
    """What a function has returned: how its numbers are arranged, and those."""

    form: Any
    values: list[Any]


class Rejected(NamedTuple):
    """A path that has ended without a result."""

    error: Exception
    reason: str


@dataclass
class _Fork:
    condition: _native.Value
    #: The instruction that has asked.
    site: tuple[CodeType, int]
    line: int
    #: The size of the recording at that time.
    since: int
    #: The outcome where the condition holds, once that has been explored.
    yes: Numbers | Rejected | None = None


@dataclass
class _Exploration:
    #: Those on the way to the present path.
    forks: list[_Fork] = field(default_factory=list)
    #: The answers of the present run, by the identity of their question.
    answers: dict[int, bool] = field(default_factory=dict)
    paths: int = 1
    #: As they were at the first branch.
    surroundings: Surroundings | None = None


class Recording:
    """What the runs of one trace share."""

    __slots__ = (
        *("_exploration", "_first_operation", "_made", "_questions", "_roots", "_trail"),
        *("has_made_vectors", "has_stand_ins", "is_outdated", "wants_stand_ins"),
    )

    def __init__(self, has_stand_ins: bool, roots: Sequence[Any]) -> None:
        self._roots = roots
        self.has_stand_ins = has_stand_ins
        #: Whether the function has asked for something that only a stand-in can give.
        self.wants_stand_ins = False
        #: Whether an array of plain numbers has turned out to be a member's own.
        self.is_outdated = False
        #: Whether a stand-in has made a `Vector` where NumPy would have made a plain array.
        self.has_made_vectors = False
        self._exploration: _Exploration | None = None
        self._first_operation, self._questions = _native.operations_so_far(), 0
        #: All that has happened on the way to this point of the function.
        self._trail: list[bool | None] = []
        self._made: dict[tuple[bool | None, ...], Any] = {}

    def once(self, make: Callable[[], _T]) -> _T:
        """Return ``make()``, or what that returned when an earlier path came by this point."""
        self._trail.append(None)
        if (key := tuple(self._trail)) not in self._made:
            self._made[key] = make()
        made: _T = self._made[key]
        return made

    def answer(self, condition: _native.Value, frame: FrameType) -> bool:
        """Return whether the condition holds on the present path."""
        known, identity, is_negated = condition.as_question()
        exploration = self._exploration
        if known is not None or exploration is None:
            return bool(known)
        self._check_asker(frame)
        self._questions += 1
        forks, depth = exploration.forks, len(exploration.answers)
        site = frame.f_code, frame.f_lasti
        if _native.operations_so_far() - self._first_operation + self._questions > MAX_REPEATED:
            raise _too_many(f"takes more than {MAX_REPEATED} operations", forks, frame)
        if identity not in exploration.answers:
            if depth == len(forks):
                self._count_path(exploration, frame)
                forks.append(_Fork(condition, site, frame.f_lineno, _native.recorded_nodes() or 0))
            # The instruction moves a little when Python optimises the code, but its line does not.
            if (forks[depth].site[0], forks[depth].line) != (frame.f_code, frame.f_lineno):
                raise changing()
            holds = forks[depth].yes is None
            exploration.answers[identity] = holds != is_negated
            self._trail.append(holds)
        return exploration.answers[identity] != is_negated

    def _check_asker(self, frame: FrameType) -> None:
        """Refuse a question that NumPy asks about plain objects, unless that can lose no NaN."""
        code = frame.f_code
        if code.co_filename.startswith(NUMPY) and code.co_name not in _LOGICAL:
            self.wants_stand_ins = True
            raise TypeError(
                "NumPy compares traced values as plain objects here, and would overlook a NaN. "
                "Build the array with np.stack([...]), or use Python's sorted, min or max."
            )
        self.wants_stand_ins |= not COMPARING_UFUNCS.isdisjoint(code.co_names)

    def _count_path(self, exploration: _Exploration, frame: FrameType) -> None:
        if exploration.surroundings is None and self._roots:
            exploration.surroundings = Surroundings(self._roots)
        exploration.paths += 1
        if exploration.paths > _PATHS_WITHOUT_STAND_INS and not self.has_stand_ins:
            self.wants_stand_ins = True
            raise TypeError("the function is traced again, with stand-ins.")
        if exploration.paths > MAX_PATHS:
            raise _too_many(f"has more than {MAX_PATHS} paths", exploration.forks, frame)

    def explore(self, run: Callable[[], Numbers | Rejected]) -> Numbers:
        """Return the numbers of ``run`` along all its paths, joined."""
        outer, start = self._exploration, len(self._trail)
        exploration = self._exploration = _Exploration()
        forks = exploration.forks
        try:
            while True:
                outcome = self._attempt(run, forks)
                if exploration.surroundings and (name := exploration.surroundings.undo()):
                    raise TypeError(
                        f"the function branches on a traced value, and changes {name}. It is run "
                        "once for each path, and not for each member, so it cannot keep anything "
                        "between calls. Use a local variable, or make that a result."
                    )
                if len(exploration.answers) != len(forks):
                    raise changing()
                while forks and (yes := forks[-1].yes) is not None:
                    outcome = _join(forks.pop(), yes, outcome)
                if not forks:
                    break
                forks[-1].yes = outcome
                exploration.answers.clear()
                del self._trail[start:]
        except BaseException:
            if exploration.surroundings:
                exploration.surroundings.undo()
            raise
        finally:
            self._exploration = outer
        if isinstance(outcome, Rejected):
            raise outcome.error
        return outcome

    def _attempt(
        self, run: Callable[[], Numbers | Rejected], forks: list[_Fork]
    ) -> Numbers | Rejected:
        try:
            return run()
        except _REJECTIONS as error:
            places = list(traceback.walk_tb(error.__traceback__))
            # What a stand-in raises comes from the line that has called it.
            while places and places[-1][0].f_code.co_filename == _STAND_INS:
                places.pop()
            is_retraced = self.wants_stand_ins and not self.has_stand_ins
            if not forks or is_retraced or not places or is_library(places[-1][0]):
                raise
            frame, line = places[-1]
            return Rejected(error, f"raises {error!r} on line {line} of {frame.f_code.co_name}.")


current: ContextVar[Recording | None] = ContextVar("recording", default=None)


def recording() -> Recording:
    if (found := current.get()) is None:
        raise ValueError(
            "a traced value was kept from another call, or used on another thread. It has a "
            "meaning only inside the function that received it."
        )
    return found


def truth(condition: _native.Value) -> bool:
    """Return the answer to ``__bool__``, from which this is called."""
    return recording().answer(condition, sys._getframe(2))


def want_stand_ins() -> None:
    if (found := current.get()) is not None:
        found.wants_stand_ins = True


def changing(kernel: str = "trace") -> TypeError:
    return TypeError(
        f"{kernel}: the function changes from one call to the next, as when it draws a random "
        "number. It is traced, so that one number would serve all members and steps. Draw an "
        "array with tc.random.normal or tc.random.uniform, and pass it as an argument."
    )


def _too_many(what: str, forks: list[_Fork], frame: FrameType) -> TypeError:
    code = frame.f_code
    place = f"line {frame.f_lineno} of {code.co_name}"
    if len(forks) < 2 or len({fork.site for fork in forks}) < len(forks):
        remedy = (
            f"A loop asks about a traced value again and again, on {place}. Write it with "
            "tc.while_loop(condition, body, state) or tc.fori_loop, whose body may hold an if."
        )
    else:
        remedy = (
            "Each if on a traced value doubles the paths through what follows it. Write some with "
            f"tc.where(condition, a, b), such as that on {place}."
        )
    return TypeError(f"the function is traced once for each path, and {what}. {remedy}")


def _join(fork: _Fork, yes: Numbers | Rejected, no: Numbers | Rejected) -> Numbers | Rejected:
    if isinstance(yes, Rejected):
        return yes if isinstance(no, Rejected) else _unless(no, fork.condition, yes.reason)
    if isinstance(no, Rejected):
        return _unless(yes, _native.operate("logical_not", fork.condition), no.reason)
    if yes.form != no.form:
        raise ValueError(
            f"the two sides of the branch on line {fork.line} of {fork.site[0].co_name} lead to "
            f"results of different shapes: {yes.form} and {no.form}."
        )
    return Numbers(yes.form, _native.join(fork.condition, yes.values, no.values, fork.since))


def _unless(numbers: Numbers, fails: Any, reason: str) -> Numbers:
    return Numbers(numbers.form, _native.unless(numbers.values, fails, reason))
