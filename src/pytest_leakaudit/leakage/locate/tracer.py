"""Record a run under `sys.settrace`: the user's statements, and the calls that they make."""

import functools
import inspect
import linecache
import os
import sys
import zlib
from collections import ChainMap, Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from types import FrameType, FunctionType, GeneratorType
from typing import Any, Self

from ...core.user_code import is_user_file
from .fingerprints import Fingerprinter
from .lookups import Variables, rows_taken, subscript_in, variable_in
from .statements import SourceFile, Statement, parsed
from .steps import RESULT, Role, Step, Trace

Listener = Callable[[FrameType, str, Any], Any]

_LOOP_WORK = 5_000  # steps, a few tenths of a second: for one loop or one repeated call
_TOTAL_WORK = 30_000  # beyond which loops are cut short, and at four times that, calls too
_MIN_ROUNDS = 16  # so that each fold of a cross-validation is recorded, whatever it costs
_MAX_NESTING = 60  # of steps; `pickle` and `flow` recurse through them
_MAX_WORDS = 200  # A longer list or text is data, not the names of columns.
_COMPREHENSIONS = ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")
_PICKING = ("__getitem__", "__getattr__", "__next__")
# A function from one of these is no project of the user's, even if it is the one under audit.
_LIBRARIES = {*sys.stdlib_module_names, "joblib", "numpy", "pandas", "scipy", "sklearn"}


@dataclass(eq=False)
class _Running:
    """A step that has begun. A function of the user's also tracks its statements and loops."""

    step: Step
    began: float = 0.0  # the work done by then
    counts: Counter[Hashable] = field(default_factory=Counter)
    statement: Statement | None = None
    is_returning: bool = False
    arguments: Variables = field(default_factory=dict)
    statements: dict[int, Statement] = field(default_factory=dict)
    rounds: dict[Statement | None, tuple[int, ...]] = field(default_factory=dict)
    loops: dict[Hashable, tuple[int, float]] = field(default_factory=dict)  # first key, work


class Tracer:
    """Records the code that runs inside a `with` block, in this thread.

    It raises nothing and changes nothing: a failure of its own is left in `trace.failure`.
    The user's code is every file outside site-packages, and the package that defines `subject`.
    """

    def __init__(self, subject: Callable[..., Any] | None = None) -> None:
        self.trace = Trace()
        self._home = _home_of(subject)
        self._values = Fingerprinter()
        self._stack = [_Running(self.trace.root)]
        self._files: dict[str, SourceFile | None] = {}
        self._muted_by: _Running | None = None  # Nothing is recorded until this step ends.
        self._in_statement = False

    def __enter__(self) -> Self:
        self._previous = sys.gettrace()
        sys.settrace(self._on_call)
        return self

    def __exit__(self, *error: object) -> None:
        if sys.gettrace() != self._on_call:
            self.trace.failure = self.trace.failure or "a debugger or another tracer took over"
        sys.settrace(self._previous)
        self._muted_by, self._values = self._stack[0], Fingerprinter()

    def source(self, value: Any, name: Hashable) -> None:
        """Mark data that a probe may have changed: an argument, a global, what a loader returns."""
        self._mark("source", value, name)

    def sink(self, value: Any, name: Hashable) -> None:
        """Mark a value that a probe should not reach: a result, or the arguments of a fit."""
        self._mark("sink", value, name)

    def _mark(self, role: Role, value: Any, name: Hashable) -> None:
        def record() -> None:
            self._values.forget(value)  # A hook may have changed it unseen.
            step = self._begin(role, (zlib.crc32(repr(name).encode()),), name=name).step
            step.writes = self._values.take(value, RESULT)
            if role == "source":
                tables = filter(None, (part.layout for part in step.writes.values()))
                self._values.source_lengths.update(table.length for table in tables)
            self._finish()

        listener = sys.gettrace()
        sys.settrace(None)
        self._guarded(record)
        sys.settrace(listener)

    def _guarded(self, handle: Callable[..., Listener | None], *event: Any) -> Listener | None:
        try:
            return None if self.trace.failure else handle(*event)
        except Exception as error:
            self.trace.failure = f"tracing failed with {error!r:.200}"
            self._muted_by = self._stack[0]
            return None

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Listener | None:
        # This runs for every call inside every library.
        if self._muted_by or not (
            self._in_statement or self._files.get(frame.f_code.co_filename, True)
        ):
            return None
        return self._guarded(self._enter, frame)

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> Listener | None:
        if event == "line":
            return self._guarded(self._line, frame)
        if event == "exception" and self._stack[-1].statement:  # A `return` is called off.
            self._stack[-2].is_returning = False
        return self._guarded(self._leave, frame, argument) if event == "return" else None

    def _begin(self, role: Role, place: tuple[int, ...], **details: Any) -> _Running:
        parent = self._stack[-1]
        parent.counts[place] += 1
        around = parent.step
        step = Step(hash((around.key, place, parent.counts[place])), role)
        details = {
            "path": around.path,
            "line": around.line,
            "rounds": around.rounds,
            "words": around.words,
        } | details
        for name, value in details.items():
            setattr(step, name, value)
        around.children.append(step)
        self._values.work += 1
        self._stack.append(_Running(step, self._values.work))
        self._in_statement = role == "statement"
        return self._stack[-1]

    def _finish(self) -> None:
        if self._stack.pop() is self._muted_by:
            self._muted_by = None
        self._in_statement = self._stack[-1].step.role == "statement"

    def _is_enough(self, count: int, began: float) -> bool:
        """Asked only at powers of two, so that runs whose work differs a little stop alike."""
        work = self._values.work
        is_long = count > _MIN_ROUNDS and work - began > _LOOP_WORK
        return (count - 1).bit_count() == 1 and count > 2 and (is_long or work > _TOTAL_WORK)

    def _file_of(self, frame: FrameType) -> SourceFile | None:
        if (path := frame.f_code.co_filename) not in self._files:
            self._files[path] = None
            # All generated code is "<string>", under which Python 3.13 keeps `python -c`.
            if path != "<string>" and (path.startswith(self._home) or is_user_file(path)):
                linecache.checkcache(path)
                text = "".join(linecache.getlines(path, frame.f_globals))
                self._files[path], self.trace.texts[path] = parsed(text), text
        return self._files[path]

    def _enter(self, frame: FrameType) -> Listener | None:
        code, file, caller = frame.f_code, self._file_of(frame), self._stack[-1]
        is_direct = self._in_statement
        if not (file or is_direct) or (file and code.co_name in _COMPREHENSIONS):
            return None
        if code.co_name == "__del__":
            return self._skip_finaliser()
        line, offset = caller.step.line, 0
        if is_direct and (back := frame.f_back) and back.f_code.co_filename == caller.step.path:
            line, offset = back.f_lineno or line, back.f_lasti
        statements = file.statements if file else {}
        if file and code.co_name == "<lambda>":
            body = file.lambdas[code.co_firstlineno]
            if (code.co_filename, body.line) == (caller.step.path, line):
                return None  # Following it could only name the same line.
            statements = dict.fromkeys(range(code.co_firstlineno, body.end + 1), body)
        place = offset, code.co_firstlineno
        is_top = len(self._stack) == 1  # Notebook cells are no repeats of each other.
        if not is_top and (
            self._is_enough(caller.counts[place] + 1, caller.began)
            or self._values.work > 4 * _TOTAL_WORK
            or len(self._stack) > _MAX_NESTING
        ):
            self._muted_by, caller.step.sees_more = caller, True
            return None
        arguments = _arguments(frame)
        # A statement may build the name of a column, as in `pl.col(f"{name}_mean")`.
        if is_direct and not (words := _words_in(arguments.values())) <= caller.step.words:
            caller.step.words |= words
        call = self._begin("function" if file else "library", place, line=line, name=code.co_name)
        step, call.statements, call.arguments = call.step, statements, arguments
        step.picks = code.co_name in _PICKING or bool(code.co_flags & inspect.CO_GENERATOR)
        step.sees_more = any(map(_is_inline_code, call.arguments.values()))
        if not is_top and (caller.counts[place] > 1 or not is_direct):
            step.rounds += (step.key,)
        for name, value in call.arguments.items():
            if not is_direct:  # pandas hands each row to `apply` in one and the same series.
                self._values.forget(value)
            step.reads.update(self._values.take(value, name))
        frame.f_trace_lines = file is not None
        return self._on_event

    def _skip_finaliser(self) -> Listener:
        """Reading an object that frees its native memory, as a booster does, would crash."""
        muted_by = self._muted_by = _Running(self.trace.root)

        def wait(frame: FrameType, event: str, argument: Any) -> None:
            if event == "return" and self._muted_by is muted_by:
                self._muted_by = None

        return wait

    def _leave(self, frame: FrameType, value: Any) -> None:
        frame.f_trace = None  # A generator may be resumed while nothing is being recorded.
        if self._stack[-1].step.role in ("statement", "rest"):
            self._end_statement(frame, {RESULT: value})
        call = self._stack[-1]
        step, values = call.step, self._values
        origin = _digest_of_inputs(step) if step.role == "library" else None
        # Fitting a pipeline fits its steps, and an optimiser's step changes a model.
        models = {path[0] for path, part in step.reads.items() if part.form == "model"}
        if origin is not None and (models or value is None):
            values.forget_models()
            for name in models:
                step.writes.update(values.take(call.arguments[str(name)], name))
        if value is not None:
            if any(value is argument for argument in call.arguments.values()):
                values.forget(value)  # as after `series -= 1`
            step.writes.update(values.take(value, RESULT, origin))
        self._finish()

    def _line(self, frame: FrameType) -> Listener | None:
        current = self._stack[-1] if self._stack[-1].step.role != "function" else None
        function = self._stack[-2 if current else -1]
        statement = function.statements.get(frame.f_lineno)
        # On its way out a `return` passes through the lines of `with` and `finally`.
        if not statement or function.is_returning or (current and statement is current.statement):
            return None
        if current:
            self._end_statement(frame, {})
        function.is_returning = statement.is_return
        rounds = function.rounds.get(statement.loop, function.step.rounds)
        place = statement.line, *rounds[-1:]
        count = function.counts[place] + 1
        is_rest = place in function.loops and self._is_enough(count, function.loops[place][1])
        running = self._begin(
            "rest" if is_rest else "statement",
            (0, *place) if is_rest else place,
            path=frame.f_code.co_filename,
            line=statement.line,
            rounds=rounds,
            words=statement.words,
            picks=statement.is_for,
        )
        step, running.statement = running.step, statement
        if is_rest:
            return self._skip_loop(frame, running, statement)
        if statement.is_loop:
            step.rounds = function.rounds[statement] = (*rounds, step.key)
            first, _ = function.loops.setdefault(place, (step.key, running.began))
            if statement.is_for and count > 1:  # It evaluates its iterable once.
                step.first_round = first
                return None
        self._read(step, statement, _variables(frame))
        return None

    def _skip_loop(self, frame: FrameType, running: _Running, loop: Statement) -> Listener:
        """Treat the remaining rounds as one step, and stay out of their way."""
        nodes = [node for statement in (loop, *loop.body) for node in statement.nodes]
        running.statement = replace(loop, nodes=nodes, is_loop=False)
        self._read(running.step, running.statement, _variables(frame))
        self._muted_by, lines = running, range(loop.line, loop.end + 1)

        def wait(frame: FrameType, event: str, argument: Any) -> Listener | None:
            if frame.f_lineno in lines and event != "return":
                return None
            return self._on_event(frame, event, argument) or self._on_event

        return wait

    def _read(self, step: Step, statement: Statement, variables: Variables) -> None:
        take, step.words = self._values.take, statement.words
        self._values.in_loop = bool(step.rounds)
        for name, value in _named(statement.changes, variables).items():
            step.before.update(take(value, name))
        for name, value in _named(statement.reads, variables).items():
            step.reads.update(take(value, name))
            if words := _words_in([value]):
                step.words |= words
        for number, node in enumerate(statement.reads if step.role == "statement" else []):
            if (found := subscript_in(node, variables)) is not None:
                value, index, subscript = found
                lookup = self._begin("lookup", (number,), line=node.lineno, picks=True).step
                name, owner = variable_in(node, variables) or ("", None)
                lookup.reads = take(owner, name) | take(index, "<key>")
                lookup.writes = take(value, RESULT)
                if hasattr(owner, "shape") and not hasattr(subscript.value, "slice"):
                    lookup.taken = rows_taken(index)
                self._finish()

    def _end_statement(self, frame: FrameType, returned: Variables) -> None:
        running, variables, values = self._stack[-1], _variables(frame), self._values
        step, statement = running.step, running.statement
        assert statement is not None
        changed = _named(statement.changes, variables)
        for value in changed.values():
            values.forget(value)
        goes_round = statement.line < (frame.f_lineno or 0) <= statement.end
        if goes_round or not statement.is_for:  # An exhausted `for` binds nothing.
            changed |= _named(statement.binds, variables)
        origin = _digest_of_inputs(step) if step.first_round is None else step.first_round
        for name, value in {**changed, **returned}.items():
            if statement.fills_output:
                values.forget(value)
            step.writes.update(values.take(value, name, origin))
        self._finish()


def _digest_of_inputs(step: Step) -> int:
    """Of what it read, what its calls returned, and what their callbacks did."""
    calls = [call for child in step.children for call in (child, *child.children)]
    inputs = (step.reads, *(call.writes for call in calls))
    return hash(tuple(part.digest for parts in inputs for part in parts.values()))


def _words_in(values: Iterable[Any]) -> set[str]:
    """The texts among some values and in their short lists."""
    lists = (v if type(v) in (list, tuple) and len(v) < _MAX_WORDS else [v] for v in values)
    return {text[:_MAX_WORDS] for texts in lists for text in texts if type(text) is str}


def _is_inline_code(value: Any) -> bool:
    is_lambda = isinstance(value, FunctionType) and value.__name__ == "<lambda>"
    return is_lambda or isinstance(value, GeneratorType)


def _variables(frame: FrameType) -> Variables:
    return ChainMap(frame.f_locals, frame.f_globals)


def _named(nodes: list[Any], variables: Variables) -> dict[str, Any]:
    return dict(filter(None, (variable_in(node, variables) for node in nodes)))


def _arguments(frame: FrameType) -> Variables:
    """The arguments of a call, with `*args` and `**kwargs` spread out."""
    code, found = frame.f_code, {}
    n_plain = code.co_argcount + code.co_kwonlyargcount
    n_starred = (code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)).bit_count()
    values = frame.f_locals
    for position, name in enumerate(code.co_varnames[: n_plain + n_starred]):
        value = values.get(name)
        if position >= n_plain and isinstance(value, tuple):
            found.update({f"{name} {at}": member for at, member in enumerate(value)})
        else:
            found.update(value if position >= n_plain and type(value) is dict else {name: value})
    return found


def _home_of(fn: Any) -> tuple[str, ...]:
    """The file and package that define `fn`: the user's own, even when installed."""
    while isinstance(fn := inspect.unwrap(fn), functools.partial):
        fn = fn.func
    package = (getattr(fn, "__module__", None) or "").partition(".")[0]
    is_estimator = hasattr(getattr(fn, "__self__", None), "get_params")
    code = getattr(fn if inspect.isroutine(fn) else type(fn).__call__, "__code__", None)
    if code is None or is_estimator or package in {*_LIBRARIES, __name__.partition(".")[0]}:
        return ()
    folders = getattr(sys.modules.get(package), "__path__", ())
    return code.co_filename, *(os.path.join(folder, "") for folder in folders)
