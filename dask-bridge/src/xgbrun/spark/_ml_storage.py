"""Saves estimators and models in Spark ML's layout, on any file system that Spark can write to.

A folder has Spark's `metadata`, with the Params that JSON can hold. A model's also has `model.ubj`, a stock XGBoost
model. An estimator's may have `params.pickle`, with the other Params, such as callbacks.
"""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

from pyspark import cloudpickle
from pyspark.ml import Model
from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter, MLReadable, MLReader, MLWritable, MLWriter

from xgbrun._errors import InputError

_MODEL = "model.ubj"
_PICKLE = "params.pickle"


class Storable(MLReadable[Any], MLWritable):
    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader[Any]:
        return _Reader(cls)


class _Writer(MLWriter):
    def __init__(self, instance: Any) -> None:
        super().__init__()
        self._instance = instance

    def saveImpl(self, path: str) -> None:
        instance, session = self._instance, self.sparkSession
        values = {param.name: value for param, value in instance._paramMap.items()}
        plain = {name: value for name, value in values.items() if _fits_json(value)}
        others = {name: value for name, value in values.items() if name not in plain}
        files, own = {}, {}
        if isinstance(instance, Model):  # Only fitting needs the other Params, so loading a model runs no code.
            files[_MODEL], own["fitted"] = instance._state()  # type: ignore[attr-defined]
        elif others:
            files[_PICKLE] = cloudpickle.dumps(others)  # type: ignore[no-untyped-call]
        # Spark refuses to write the metadata over that of another, so that comes first.
        DefaultParamsWriter.saveMetadata(instance, path, session, {"xgbrun": {"files": list(files), **own}}, plain)
        for name, data in files.items():
            _put(session, os.path.join(path, name), data)


class _Reader(MLReader[Any]):
    def __init__(self, kind: type) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str) -> Any:
        metadata = DefaultParamsReader.loadMetadata(path, self.sparkSession)
        expected = f"{self._kind.__module__}.{self._kind.__name__}"
        if metadata["class"] != expected:
            raise InputError(f"{path} holds a saved {metadata['class']}, not {expected}")
        own = metadata["xgbrun"]
        files = {name: _get(self.sparkSession, os.path.join(path, name)) for name in own["files"]}
        instance = self._kind()
        instance._resetUid(metadata["uid"])
        instance._setDefault(**metadata["defaultParamMap"])._set(**metadata["paramMap"])
        if isinstance(instance, Model):
            instance._restore(files[_MODEL], own["fitted"])  # type: ignore[attr-defined]
        elif _PICKLE in files:
            instance._set(**cloudpickle.loads(files[_PICKLE]))
        return instance


def _fits_json(value: Any) -> bool:
    try:
        json.dumps(value)
    except TypeError:
        return False
    return True


# A file goes by way of the driver's disk. In a frame or a call to the JVM, it would meet their limits on size.
def _put(session: Any, path: str, data: bytes) -> None:
    with tempfile.TemporaryDirectory(prefix="xgbrun-") as folder:
        local = Path(folder, "file")
        local.write_bytes(data)
        _file_system(session, path).copyFromLocalFile(_path(session, f"file:{local}"), _path(session, path))


def _get(session: Any, path: str) -> bytes:
    with tempfile.TemporaryDirectory(prefix="xgbrun-") as folder:
        local = Path(folder, "file")
        _file_system(session, path).copyToLocalFile(_path(session, path), _path(session, f"file:{local}"))
        return local.read_bytes()


def _path(session: Any, text: str) -> Any:
    return session._jvm.org.apache.hadoop.fs.Path(text)


def _file_system(session: Any, path: str) -> Any:
    return _path(session, path).getFileSystem(session._jsparkSession.sessionState().newHadoopConf())
