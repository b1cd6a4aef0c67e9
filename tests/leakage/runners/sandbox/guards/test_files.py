"""Each script works as it would alone, twice over, and changes no file."""

import os
import sqlite3
import subprocess
import sys
import textwrap

import pytest

from pytest_leakaudit.leakage.runners.sandbox import Sandbox, Target, written_by_run

PRELUDE = """
import glob, io, os, shutil, subprocess, sys
from pathlib import Path
out = Path(sys.argv[1])
"""

# These hold when run plainly too, which a test checks.
PYTHON = {
    "overwrite and append": """
        for path in (Path("data.csv"), out / "kept.txt", Path("../outside/deep/er/file.txt")):
            old = path.read_text()
            assert "new" not in old
            with open(path, "a") as file:
                file.write("new")
                assert file.name == str(path)
            assert path.resolve().read_text() == old + "new"
            path.write_text("newer")
            assert open(os.fsencode(path)).read() == "newer"
    """,
    "low level": """
        os.write(os.open(out / "kept.txt", os.O_WRONLY), b"K")
        with io.FileIO(out / "raw", "x") as file:
            file.write(b"raw")
        io.FileIO(out / "raw", "a", True, None).close()
        assert isinstance(open(out / "raw", "rb").raw, io.FileIO)
        os.truncate(out / "kept.txt", 2)
        os.chmod(out / "deep/er/file.txt", 0o600)
        os.utime(out / "deep", (1, 1))
        assert (out / "kept.txt").read_text() == "Ke"
        folder = os.open(out / "deep", os.O_RDONLY)
        os.unlink("er/file.txt", dir_fd=folder)
        assert not os.listdir(out / "deep/er")
    """,
    "list, move and delete": """
        (out / "a/b").mkdir(parents=True)
        os.rename(out / "deep", out / "a/b/moved")
        os.replace("data.csv", out / "kept.txt")
        assert sorted(os.listdir(out)) == ["a", "kept.txt"]
        assert not os.path.exists("data.csv") and not (out / "kept.txt").is_symlink()
        found = [str(out / "a/b/moved/er/file.txt"), str(out / "kept.txt")]
        assert sorted(map(str, out.rglob("*.txt"))) == found
        assert sorted(glob.glob(f"{out}/**/*.txt", recursive=True)) == found
        assert sorted(f"{top}/{n}" for top, _, names in os.walk(out) for n in names) == found
        shutil.copytree(out, "copy")
        shutil.rmtree(out)
        assert not out.exists() and Path("copy/a/b/moved/er/file.txt").read_text() == "deep"
    """,
    "remove a tree": """
        assert [names for _, _, names, _ in os.fwalk(out / "deep")] == [[], ["file.txt"]]
        shutil.rmtree(out / "deep")
        shutil.rmtree("models")
        assert os.listdir(out) == ["kept.txt"]
    """,
    "errors": """
        for error, action, path in [
            (FileExistsError, lambda p: open(p, "x"), out / "kept.txt"),
            (FileExistsError, os.mkdir, out / "deep"),
            (OSError, os.rmdir, out / "deep"),
            (OSError, os.remove, out / "deep"),
            (FileNotFoundError, lambda p: open(p, "w"), "absent/file"),
            (FileNotFoundError, open, "absent"),
            (FileNotFoundError, os.scandir, "absent"),
            (NotADirectoryError, lambda p: open(p, "w"), out / "kept.txt/file"),
        ]:
            try:
                action(path)
            except error as raised:
                assert raised.filename == str(path), raised
            else:
                raise AssertionError(path)
    """,
    "links": """
        assert os.readlink("linked") == str(out / "deep")
        Path("linked/er/file.txt").write_text("through")
        assert (out / "deep/er/file.txt").read_text() == "through"
        assert Path("linked/../kept.txt").read_text() == "kept"
        os.symlink(out / "kept.txt", "soft")
        os.link(out / "kept.txt", "hard")
        Path("soft").write_text("soft")
        assert Path("hard").read_text() == "soft" and Path("soft").resolve() == out / "kept.txt"
    """,
    "chdir": """
        assert Path(__file__).parent == Path.cwd() == out.parent / "project"
        os.chdir(out / "deep")
        assert os.getcwd() == str(out / "deep")
        Path("er/new").touch(exist_ok=False)
        os.chdir("..")
        assert sorted(os.listdir("deep/er")) == ["file.txt", "new"]
    """,
    "archives, logs and temporary files": """
        import bz2, dbm.dumb, logging, tarfile, tempfile
        with tarfile.open(out / "all.tar.gz", "x:gz") as tar:
            tar.add(out / "deep", "deep")
        shutil.unpack_archive(out / "all.tar.gz", out / "unpacked")
        assert (out / "unpacked/deep/er/file.txt").read_text() == "deep"
        bz2.open(out / "a.bz2", "x").close()
        dbm.dumb.open(str(out / "shelf")).close()
        logging.basicConfig(filename=out / "log")
        logging.error("once")
        assert (out / "log").read_text().count("once") == 1
        with tempfile.TemporaryDirectory() as one, tempfile.NamedTemporaryFile(dir=out) as other:
            shutil.move(shutil.copy2(other.name, one), out / "moved")
        print(file=open(os.devnull, "w"))
    """,
    "sqlite": """
        import sqlite3
        with sqlite3.connect(out / "runs.db") as db:
            db.execute("insert into runs values (2)")
        again = sqlite3.connect(f"file:{out}/runs.db?mode=ro", uri=True)
        assert again.execute("select * from runs").fetchall() == [(1,), (2,)]
        sqlite3.connect(":memory:").execute("create table t (a)")
    """,
    "a module that it writes": """
        (out / "made.py").write_text("value = 3")
        sys.path.append("../outside")
        import made
        assert made.value == 3 and Path(made.__file__).resolve() == out / "made.py"
    """,
    "python processes": """
        import multiprocessing
        def write(name):
            (out / "deep" / name).touch(exist_ok=False)
        if __name__ == "__main__":
            for method in ("fork", "spawn", "forkserver"):
                with multiprocessing.get_context(method).Pool(2) as pool:
                    pool.map(write, [method + "1", method + "2"])
            code = f"open({str(out / 'deep/child')!r}, 'x')"
            subprocess.run([sys.executable, "-c", code], check=True)
            assert len(os.listdir(out / "deep")) == 8
    """,
    "relative paths in other programs": """
        assert os.system("echo 3,4 >> data.csv; echo new > models/old.txt; mkdir made") == 0
        assert Path("data.csv").read_text() == "a,b\\n1,2\\n3,4\\n" and os.path.isdir("made")
        subprocess.run(["cp", "kept.txt", "deep/er/file.txt"], cwd=out, check=True)
        assert (out / "deep/er/file.txt").read_text() == "kept"
    """,
}

LIBRARIES = {
    "numpy": """
        import joblib, numpy as np
        np.arange(3.0).tofile(out / "kept.txt")
        np.memmap(out / "kept.txt", float)[0] = 7
        assert np.fromfile(out / "kept.txt").tolist() == [7, 1, 2]
        np.save(out / "a", [1]), np.savez(out / "b", [1]), np.savetxt(out / "c.gz", [1])
        assert np.load(out / "a.npy", mmap_mode="r+") == np.loadtxt(out / "c.gz") == 1
        assert joblib.load(joblib.dump([1], out / "model.joblib")[0]) == [1]
    """,
    "pandas": """
        import pandas as pd
        table = pd.read_csv("data.csv")
        for kind in ("parquet", "feather", "pickle", "orc"):
            getattr(table, f"to_{kind}")(out / "kept.txt")
            assert getattr(pd, f"read_{kind}")(out / "kept.txt").equals(table)
        table.to_parquet(out / "deep/parts", partition_cols=["a"])
        assert len(pd.read_parquet(out / "deep/parts")) == 1
    """,
    "pyarrow": """
        import pyarrow as pa, pyarrow.csv, pyarrow.dataset as ds, pyarrow.parquet as pq
        table, path = pa.csv.read_csv("data.csv"), str(out / "kept.txt")
        pq.write_table(table, where=path)
        assert pq.read_table(path) == pq.ParquetFile(path).read() == table
        pa.csv.write_csv(table, path)
        assert pa.csv.read_csv(path) == table
        with pa.csv.CSVWriter(path, table.schema) as writer:
            writer.write(table)
        with pa.OSFile(path, "wb") as sink, pa.ipc.new_file(sink, table.schema) as writer:
            writer.write(table)
        assert pa.ipc.open_file(pa.memory_map(path)).read_all() == table
        with pa.ipc.new_stream(path, table.schema) as writer:
            writer.write(table)
        assert pa.ipc.open_stream(path).read_all() == table
        replacing = {"existing_data_behavior": "delete_matching"}
        ds.write_dataset(table, out / "deep", format="ipc", **replacing)
        assert ds.dataset(out / "deep", format="ipc").to_table() == table
    """,
    "polars": """
        import polars as pl
        table, path = pl.read_csv("data.csv"), out / "kept.txt"
        for kind in ("csv", "parquet", "ipc", "ndjson", "json", "avro"):
            getattr(table, f"write_{kind}")(file=path)
            assert getattr(pl, f"read_{kind}")(path).equals(table)
        assert table.write_csv() == "a,b\\n1,2\\n"
        table.lazy().sink_parquet(out / "deep/1.parquet")
        assert pl.scan_parquet(f"{out}/deep/*.parquet").collect().equals(table)
        table.write_parquet(out / "parts", partition_by="a")
        assert len(pl.read_parquet(out / "parts")) == 1
    """,
    "xgboost": """
        import xgboost
        model = xgboost.XGBRegressor(n_estimators=2).fit([[0], [1]], [0, 1])
        model.save_model(out / "deep/model.json")
        assert xgboost.Booster(model_file=out / "deep/model.json").num_boosted_rounds() == 2
        xgboost.DMatrix([[1]]).save_binary(out / "kept.txt")
        assert xgboost.DMatrix(out / "kept.txt").num_row() == 1
    """,
    "lightgbm": """
        import lightgbm, numpy as np
        rows = lightgbm.Dataset(np.arange(80.0).reshape(-1, 1), np.arange(80.0))
        lightgbm.train({"verbose": -1}, rows, 2).save_model(out / "kept.txt")
        assert lightgbm.Booster(model_file=out / "kept.txt").num_trees() == 2
        rows.save_binary(out / "rows.bin")
        assert lightgbm.Dataset(out / "rows.bin").construct().num_data() == 80
    """,
    "torch": """
        import torch
        torch.save(torch.ones(2), out / "kept.txt")
        assert torch.load(out / "kept.txt").sum() == 2
        assert torch.load(str(out / "kept.txt"), mmap=True).sum() == 2
    """,
    "matplotlib": """
        import matplotlib
        matplotlib.use("TkAgg")
        import matplotlib.pyplot as plt
        plt.plot([1, 2], color="red")
        plt.tight_layout()
        plt.savefig(out / "plot.png", bbox_inches="tight")
        plt.pause(1000), plt.show()
        assert (plt.imread(out / "plot.png")[..., :3] == (1, 0, 0)).all(axis=2).any()
    """,
}


@pytest.fixture
def project(project):
    (project.cwd / "linked").symlink_to(project.outside / "deep")
    return project


@pytest.mark.parametrize("name", PYTHON)
def test_python_writes(project, name):
    if name == "sqlite":
        database = sqlite3.connect(project.outside / "runs.db")
        database.executescript("create table runs (n); insert into runs values (1)")
        database.close()
    project.run_twice(PRELUDE + textwrap.dedent(PYTHON[name]))

    before = project.snapshot()
    command = [sys.executable, project.cwd / "train.py", project.outside]
    subprocess.run(command, cwd=project.cwd, check=True)
    assert project.snapshot() != before or name == "errors"


@pytest.mark.parametrize("library", LIBRARIES)
def test_native_writers(project, library):
    pytest.importorskip(library)
    project.run_twice(PRELUDE + textwrap.dedent(LIBRARIES[library]))


def test_the_kernel_stops_writers_that_cannot_be_redirected(project):
    from pytest_leakaudit.leakage.runners.sandbox.guards import linux

    with project.sandbox("") as box:
        if not box.run(lambda _: linux.writes_confined):
            pytest.skip("needs Landlock")
    project.run_twice(PRELUDE + "assert os.system(f'echo 1 > {out}/kept.txt || rm -r {out}')")


def test_large_files_are_not_copied_to_be_read_or_replaced(project):
    with (project.cwd / "large").open("wb") as file:
        file.truncate(2**36)
    inode = (project.cwd / "large").stat().st_ino
    source = f"import os; assert os.stat('large').st_ino == {inode}; open('large', 'w')"
    with project.sandbox(source) as box:
        box.run(lambda run_target: run_target())
    assert (project.cwd / "large").stat().st_size == 2**36
    (project.cwd / "large").unlink()


def test_a_run_knows_what_it_wrote(project):
    def main():
        os.mkdir("parts")
        for name in ("parts/1.csv", "models/old.txt"):
            with open(name, "w") as file:
                file.write("new")

    written = ["parts/1.csv", "parts", "parts/*.csv", project.cwd / "models/old.txt"]
    others = ["data.csv", "*.csv", project.outside, "linked/er/file.txt", "absent", "s3://a/b"]

    def job(run_target):
        run_target()
        return [path for path in written + others if written_by_run(path)]

    with Sandbox(Target.checked(main, cwd=project.cwd)) as box:
        assert box.run(job) == written


def test_folders_with_few_permissions(project):
    project.outside.chmod(0o311)
    source = """
        (out / "deep/new").write_text((out / "kept.txt").read_text())
        assert (out / "deep/new").read_text() == "kept"
        os.chmod(out / "deep", 0o500)
    """
    try:
        project.run_twice(PRELUDE + textwrap.dedent(source))
    finally:
        project.outside.chmod(0o755)
