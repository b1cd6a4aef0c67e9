"""Work that a script does in SQL, which no change of a query's result could reach.

If there is any, the tables of a SQLite database become the loaded ones, and the queries run anew.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import closing, suppress
from typing import Any

from ....core.tables import is_frame
from ...locate import Location
from .journal import Function, Journal, NotFollowed
from .loads import load

_TABLE = r"\s*\W?(?:\w+\W?\.\W?)?(\w+)"
_READS = re.compile(rf"\b(?:from|join)\b{_TABLE}")
_MAY_READ = re.compile(rf"(?:\bfrom\b|\bjoin\b|,){_TABLE}")  # as in `from a, b`
_WRITES = re.compile(
    r"\s*(?:insert|replace|update|create)\b.*?(\w+)\W?\s*(?:\(|\b(?:as|set|select)\b|$)"
)
_WINDOW = re.compile(r"\)\s*over\b")
_AGGREGATE = re.compile(r"\bgroup\s+by\b|\b(?:avg|sum|total|min|max|median|std\w*|var\w*)\s*\(")


def mixing_rows(statements: Mapping[str, Location]) -> list[Location]:
    """The lines of those that use a window, or sum up a table whose rows are read again.

    A summary by itself, such as each customer's total, gives rows that owe nothing to each other.
    """
    reads = Counter(table for text in statements for table in _MAY_READ.findall(text))
    summaries = filter(_AGGREGATE.search, statements)
    beside_rows = [text for text in summaries if any(reads[t] > 1 for t in _READS.findall(text))]
    return [at for text, at in statements.items() if text in beside_rows or _WINDOW.search(text)]


def reads_own_tables(statements: Collection[str]) -> bool:
    written = {found[1] for found in map(_WRITES.match, statements) if found}
    return any(written.intersection(_READS.findall(text)) for text in statements)


def query(journal: Journal, original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """`read_sql` and the like."""
    if journal.job.sql:
        result = journal.unfollowed(original, *args, **kwargs)
        if journal.tracer is not None and is_frame(result):  # it cannot see through a database
            for name in result.columns:  # what the query made stays unexplained, and so is blamed
                if name in journal.loaded_names:
                    journal.tracer.source(result[name], (journal.places(), name))
        return result
    journal.run.queries[_plain(next(iter([*args, *kwargs.values()]), ""))] = journal.location()
    return load(journal, original, *args, **kwargs)


def connect(journal: Journal, original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """SQLite's, whoever calls it."""
    connection = original(*args, **kwargs)
    with suppress(connection.Error), journal.inside(busy=True):
        schema = connection.execute("select name, type, sql from sqlite_master").fetchall()
        file = connection.execute("pragma database_list").fetchone()[2]
        if journal.job.sql and file not in journal.databases:
            journal.databases.add(file)
            named = set(re.findall(r"\w+", " ".join(journal.job.sql)))
            for name in (n for n, kind, _ in schema if kind == "table" and n.lower() in named):
                with closing(original(file)) as own, suppress(NotFollowed):
                    _load_table(journal, own, name)
        elif journal.is_recording:
            views = {name.lower(): sql for name, kind, sql in schema if kind == "view"}
            connection.set_trace_callback(lambda text: _note(journal, text, views))
    return connection


def _note(journal: Journal, statement: str, views: dict[str, str]) -> None:
    if (text := _plain(statement)) not in journal.run.statements and journal.places():
        journal.run.statements[text] = journal.location()
        for name in views.keys() & _READS.findall(text):
            _note(journal, re.split(r"(?i)\bas\b", views[name], maxsplit=1)[1], views)


def _plain(statement: object) -> str:
    """Without the values of an insertion, which differ in every row."""
    return " ".join(re.split(r"\bvalues\s*\(", str(statement).lower(), maxsplit=1)[0].split())


def _load_table(journal: Journal, connection: Any, name: str) -> None:
    """Write the replay's changes into the run's own copy of the database."""
    import pandas as pd

    table = load(journal, lambda _: pd.read_sql(f'select * from "{name}"', connection), name)
    if not journal.is_recording:
        connection.execute(f'delete from "{name}"')
        table.to_sql(name, connection, if_exists="append", index=False)
