"""Every connection here goes to a loopback server that the test starts."""

import http.server
import socket
import threading

import pytest

from pytest_leakaudit.leakage.runners.sandbox import RunFailed, network_allowed

FETCH = """
import sys, urllib.request
def fetch():
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sys.argv[1]).read()
"""


@pytest.fixture
def server():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            self.server.requests += 1

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = 0, f"http://127.0.0.1:{server.server_port}/data.csv"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def run(run_target):
    return run_target()


@pytest.mark.parametrize(
    "ending",
    [
        "fetch()",
        "try: fetch()\nexcept OSError: pass\nsys.exit('no data')",
        "import subprocess\nif sys.argv[2:]: fetch()\n"
        "else: subprocess.run([sys.executable, *sys.argv, 'child'], check=True)",
        "import polars\npolars.DataFrame({'a': [1]}).write_parquet(sys.argv[1])",
    ],
    ids=["raised", "swallowed", "python child", "native writer"],
)
def test_a_connection_is_refused_and_named(project, server, ending):
    with project.sandbox(FETCH + ending, [server.url]) as box:
        with pytest.raises(RunFailed, match=r"127\.0\.0\.1.*network=True"):
            box.run(run)
        assert len(box.refusals) == 1
    assert server.requests == 0


def test_a_loader_may_connect_and_nothing_after_it(project, server):
    def job(run_target):
        with network_allowed():
            run_target()
        with pytest.raises(RunFailed):
            run_target()

    with project.sandbox(FETCH + "fetch()", [server.url]) as box:
        box.run(job)
    assert server.requests == 1


def test_network_true_allows_it(project, server):
    with project.sandbox(FETCH + "fetch()", [server.url], network=True) as box:
        box.run(run)
    assert server.requests == 1


def test_a_run_may_talk_to_itself(project):
    project.run_twice("""
        import multiprocessing, socket
        with socket.create_server(("127.0.0.1", 0)) as own:
            socket.create_connection(own.getsockname()).sendall(b"a")
            own.accept()[0].send(b"b")
        if __name__ == "__main__":
            with multiprocessing.Manager() as manager:
                assert manager.list([1])[0] == 1
    """)


def test_a_connection_that_a_loader_left_open_carries_nothing(project, server):
    def job(_):
        with network_allowed():
            connection = socket.create_connection(("127.0.0.1", port))
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")

    port = server.server_port
    with project.sandbox("") as box, pytest.raises(PermissionError, match="network=True"):
        box.run(job)
    assert server.requests == 0


def test_a_table_is_written_to_no_database_but_sqlite(project):
    pytest.importorskip("pandas")
    source = """
        import sqlite3, unittest.mock, pandas
        table = pandas.read_csv("data.csv")
        table.to_sql("scores", con=sqlite3.connect("runs.db"))
        print("stored")
        table.to_sql("scores", unittest.mock.Mock(**{"dialect.name": "postgresql"}))
    """
    message = "(?s)postgresql database was refused.*stored"
    with project.sandbox(source) as box, pytest.raises(RunFailed, match=message):
        box.run(run)
