"""Send the paths that libraries hand to native code through the mirror."""

import inspect
import os
import re
from functools import partial
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from . import python_files
from .mirror import Access, Mirror, in_runs
from .network import check_connection
from .patching import intercept

# Each function with the position of its path, counting `self`.
_READERS = {
    "lightgbm.basic:Booster.__init__": 3,
    "lightgbm.basic:Booster.predict": 1,
    "lightgbm.basic:Dataset.__init__": 1,
    **{
        f"polars:{verb}_{kind}*": 0
        for verb in ("read", "scan")
        for kind in ("avro", "csv", "delta", "excel", "ipc", "json", "lines", "ndjson", "parquet")
    },
    "pyarrow:input_stream": 0,
    "pyarrow.csv:open_csv": 0,
    "pyarrow.csv:read_csv": 0,
    "pyarrow.dataset:dataset": 0,
    "pyarrow.feather:read_*": 0,
    "pyarrow.ipc:RecordBatchFileReader.__init__": 1,
    "pyarrow.ipc:RecordBatchStreamReader.__init__": 1,
    "pyarrow.json:*_json": 0,
    "pyarrow.orc:ORCFile.__init__": 1,
    "pyarrow.parquet.core:ParquetDataset.__init__": 1,
    "pyarrow.parquet.core:ParquetFile.__init__": 1,
    "pyarrow.parquet.core:read_*": 0,
    "torch.jit:load": 0,
    "torch.serialization:load": 0,
    "xgboost.core:Booster.load_model": 1,
    "xgboost.core:DMatrix.__init__": 1,
}
_WRITERS = {
    "lightgbm.basic:Booster.save_model": 1,
    "lightgbm.basic:Dataset.save_binary": 1,
    **{
        f"polars:{method}_{kind}*": 1
        for method in ("DataFrame.write", "LazyFrame.sink")
        for kind in ("avro", "csv", "delta", "ipc", "json", "ndjson", "parquet")
    },
    "polars:DataFrame.serialize": 1,
    "polars:LazyFrame.serialize": 1,
    "polars:PartitionBy.__init__": 1,
    "pyarrow:create_memory_map": 0,
    "pyarrow:output_stream": 0,
    "pyarrow.csv:CSVWriter": 0,
    "pyarrow.csv:write_csv": 1,
    "pyarrow.dataset:write_dataset": 1,
    "pyarrow.feather:write_feather": 1,
    "pyarrow.ipc:RecordBatchFileWriter.__init__": 1,
    "pyarrow.ipc:RecordBatchStreamWriter.__init__": 1,
    "pyarrow.orc:ORCWriter.__init__": 1,
    "pyarrow.parquet.core:ParquetWriter.__init__": 1,
    "pyarrow.parquet.core:write_to_dataset": 1,
    "torch.jit:ScriptModule.save": 1,
    "torch.jit:save": 1,
    "torch.serialization:save": 1,
    "xgboost.core:Booster.save_model": 1,
    "xgboost.core:DMatrix.save_binary": 1,
}
_URL = re.compile(r"[a-zA-Z][\w+]+://")


def install() -> None:
    for table, access in ((_READERS, Access.READ), (_WRITERS, Access.OVERWRITE)):
        for place, position in table.items():
            intercept(in_runs(partial(_with_path, position, access)), place)
    # These take a path and then a mode, as `open` does.
    intercept(in_runs(_with_path_and_mode), "pyarrow:OSFile", "pyarrow:memory_map", "h5py:File")
    intercept(in_runs(partial(python_files.with_opener, 3)), "io:FileIO")
    intercept(in_runs(_with_database), "sqlite3:connect", "sqlite3.dbapi2:connect")
    intercept(in_runs(_with_cwd), "subprocess:Popen.__init__")


def _locate(files: Mirror, path: Any, access: Access) -> Any:
    if isinstance(path, list) and all(isinstance(item, str | os.PathLike) for item in path):
        return [_locate(files, item, access) for item in path]
    if not isinstance(path, str | os.PathLike):
        return path
    name = os.path.expanduser(os.fsdecode(path))
    if name.startswith("file://"):
        name = unquote(urlsplit(name).path)
    elif _URL.match(name):
        check_connection(urlsplit(name).hostname)
        return path
    located = files.locate(name, access)
    if access is not Access.READ and os.path.isdir(located):
        # A partitioned data set: any of its files may be replaced or kept.
        for entry in os.listdir(located):
            _locate(files, os.path.join(located, entry), Access.EDIT)
    return located


def _with_path(
    position: int, access: Access, files: Mirror, function: Any, /, *args: Any, **kwargs: Any
) -> Any:
    if kwargs.get("filesystem") is not None and "Local" not in type(kwargs["filesystem"]).__name__:
        check_connection(type(kwargs["filesystem"]).__name__)
    elif position < len(args):
        args = (*args[:position], _locate(files, args[position], access), *args[position + 1 :])
    else:
        for name in list(inspect.signature(function).parameters)[position : position + 1]:
            if name in kwargs:
                kwargs[name] = _locate(files, kwargs[name], access)
    return function(*args, **kwargs)


def _with_path_and_mode(files: Mirror, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    mode = args[1] if len(args) > 1 else kwargs.get("mode", "r")
    access = Access.READ if mode in ("r", "rb") else Access.EDIT
    return _with_path(0, access, files, function, *args, **kwargs)


def _with_database(files: Mirror, connect: Any, /, database: Any, *args: Any, **kwargs: Any) -> Any:
    name = os.fsdecode(database)
    uri = urlsplit(name) if name.startswith("file:") else None
    path = unquote(uri.path) if uri else name
    if path not in ("", ":memory:") and not (uri and "mode=memory" in uri.query):
        for companion in ("-wal", "-shm", "-journal"):
            _locate(files, path + companion, Access.EDIT)
        path = _locate(files, path, Access.EDIT)
        name = f"file:{quote(path)}?{uri.query}" if uri else path
    return connect(name, *args, **kwargs)


def _with_cwd(files: Mirror, popen: Any, /, *args: Any, cwd: Any = None, **kwargs: Any) -> Any:
    if cwd:
        kwargs["cwd"] = files.locate(os.fsdecode(cwd), Access.ENTER)
        files.copy_small_files(kwargs["cwd"])
    return popen(*args, **kwargs)
