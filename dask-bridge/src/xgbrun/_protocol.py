"""The messages of plugin/runner.proto.

`make proto` compiles that file to runner.binpb. Classes made from it at run time, in a pool of
their own, work with any release of protobuf, which generated code does not.
"""

import json
from importlib import resources
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from xgbrun._errors import Error, InputError, LostError
from xgbrun._keywords import with_keywords
from xgbrun._options import Event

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
Hooks = _message("Hooks")
Question = _message("Question")
Answer = _message("Answer")

_kinds = _pool.FindEnumTypeByName("xgbrun.plugin.v1.Kind").values_by_name
MODEL = _kinds["KIND_MODEL"].number
CHECKPOINT = _kinds["KIND_CHECKPOINT"].number
PARTITION = _kinds["KIND_PARTITION"].number
AGAINST = _kinds["KIND_AGAINST"].number
RESULT = _kinds["KIND_RESULT"].number
HOOKS = _kinds["KIND_HOOKS"].number
QUESTION = _kinds["KIND_QUESTION"].number


def decode_event(text: str) -> Event:
    event: Event = json.loads(text)
    if "message" in event:
        event["message"] = with_keywords(event["message"])
    return event


def decode_error(error: Any) -> Error:
    text = with_keywords(error.message)
    if error.file:
        text = f"{error.file}, row {error.row}: {text}" if error.row else f"{error.file}: {text}"
    if error.kind == error.KIND_INPUT:
        return InputError(text, error.file or None, error.column or None, error.row or None)
    if error.host:
        text = f"rank {error.rank} on {error.host}: {text}"
    return LostError(text) if error.kind == error.KIND_LOST else Error(text)
