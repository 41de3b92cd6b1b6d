"""The messages of plugin/runner.proto.

`make proto` compiles that file to runner.binpb. Classes made from it at run time, in a pool of
their own, work with any release of protobuf, which generated code does not.
"""

import re
from importlib import resources
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from xgbrun._errors import Error, InputError, LostError
from xgbrun._options import KEYWORDS

VERSION = "1"
SERVICE = "/xgbrun.plugin.v1.Runner/"
CHUNK_SIZE = 1 << 20

_descriptors = resources.files("xgbrun").joinpath("runner.binpb").read_bytes()
_pool: Any = descriptor_pool.DescriptorPool()
_pool.Add(descriptor_pb2.FileDescriptorSet.FromString(_descriptors).file[0])


def _message(name: str) -> Any:
    return message_factory.GetMessageClass(_pool.FindMessageTypeByName(f"xgbrun.plugin.v1.{name}"))


TrackerOptions = _message("TrackerOptions")
Env = _message("Env")
Request = _message("Request")
Update = _message("Update")

_kinds = _pool.FindEnumTypeByName("xgbrun.plugin.v1.Kind").values_by_name
MODEL = _kinds["KIND_MODEL"].number
CHECKPOINT = _kinds["KIND_CHECKPOINT"].number
PARTITION = _kinds["KIND_PARTITION"].number
AGAINST = _kinds["KIND_AGAINST"].number
RESULT = _kinds["KIND_RESULT"].number


def decode_error(error: Any) -> Error:
    text = with_keywords(error.message)
    if error.file:
        text = f"{error.file}, row {error.row}: {text}" if error.row else f"{error.file}: {text}"
    if error.kind == error.KIND_INPUT:
        return InputError(text, error.file or None, error.column or None, error.row or None)
    if error.host:
        text = f"rank {error.rank} on {error.host}: {text}"
    return LostError(text) if error.kind == error.KIND_LOST else Error(text)


def with_keywords(text: str) -> str:
    """Turn the flags that a message names into their Python spelling."""

    def respell(flag: re.Match[str]) -> str:
        keyword = flag[1].replace("-", "_")
        return f"`{keyword}`" if keyword in KEYWORDS or keyword == "valid" else flag[0]

    return re.sub(r"(?<![\w\"-])--([a-z][a-z-]*)", respell, text)
