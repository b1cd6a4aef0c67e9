"""Refuse connections, except inside `network_allowed` and between a run's own processes."""

import ipaddress
import os
import socket
import sys
import weakref
from contextlib import AbstractContextManager
from typing import Any

from pytest_leakaudit.core.overridable import Overridable

from . import mirror
from .patching import intercept

_guarded = False
# Not per thread: fsspec and others download in a thread of their own.
_in_loader = Overridable(False)
_own_servers: weakref.WeakSet[socket.socket] = weakref.WeakSet()


class NetworkRefused(PermissionError):
    """An OSError, so that code with an offline fallback takes it."""


def network_allowed() -> AbstractContextManager[None]:
    """Let a loader connect."""
    return _in_loader.override(True)


def install() -> None:
    global _guarded
    _guarded = True
    sys.addaudithook(_watch_sockets)
    intercept(_check_peer, "socket:socket.send", "socket:socket.sendall", "ssl:SSLSocket.send")
    intercept(
        _check_database, "pandas.core.generic:NDFrame.to_sql", "polars:DataFrame.write_database"
    )


def check_connection(destination: object) -> None:
    if _guarded and not _in_loader.value:
        message = (
            f"The connection to {destination} was refused, since the audit reruns this code on "
            "altered data. Name the function in `loaders` if it returns the data, or pass "
            "network=True."
        )
        record_refusal(message)
        raise NetworkRefused(message)


def record_refusal(message: str) -> None:
    if mirror.active:
        with mirror.active.run.refusals.open("a", encoding="utf-8") as file:
            print(message, file=file)


def _watch_sockets(event: str, args: tuple[Any, ...]) -> None:
    if event in {"socket.getaddrinfo", "socket.gethostbyname"}:
        if args[0] and _needs_dns(host := os.fsdecode(args[0])):
            check_connection(host)
    elif event in {"socket.connect", "socket.sendto", "socket.sendmsg"}:
        if (address := args[1]) is not None and not _is_own(address):
            check_connection(_spelled(address))
    elif event == "socket.bind" and isinstance(args[0], socket.socket):
        _own_servers.add(args[0])


def _check_peer(send: Any, connection: socket.socket, /, *args: Any, **kwargs: Any) -> Any:
    """A connection that a loader left open must not carry anything later."""
    if connection.family in (socket.AF_INET, socket.AF_INET6) and not _in_loader.value:
        peer = connection.getpeername()
        if not (_is_own(peer) or _is_own(connection.getsockname())):
            check_connection(_spelled(peer))
    return send(connection, *args, **kwargs)


def _check_database(write: Any, table: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Most database drivers are native code, whose sockets Python never sees."""
    con = args[1] if len(args) > 1 else kwargs.get("con", kwargs.get("connection"))
    # The name of a SQLAlchemy dialect, a URL's scheme, or else the driver's module.
    kind = getattr(getattr(con, "dialect", None), "name", type(con).__module__)
    kind = con.partition(":")[0] if isinstance(con, str) else kind
    if "sqlite" not in kind:
        check_connection(f"a {kind} database")
    return write(table, *args, **kwargs)


def _spelled(address: object) -> str:
    return ":".join(map(str, address[:2])) if isinstance(address, tuple) else str(address)


def _needs_dns(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return host not in ("localhost", socket.gethostname())
    return False


def _is_own(address: Any) -> bool:
    if not isinstance(address, tuple):
        return bool(mirror.active and os.fsdecode(address).startswith(f"{mirror.active.run.path}/"))
    names = (server.getsockname() for server in _own_servers if server.fileno() >= 0)
    ports = {name[1] for name in names if isinstance(name, tuple)}
    return address[0] in ("localhost", "127.0.0.1", "::1") and address[1] in ports
