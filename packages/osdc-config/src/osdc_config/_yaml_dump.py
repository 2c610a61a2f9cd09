"""Plain data to YAML, through the C emitter.

Helm reads YAML 1.1 and the container hooks read 1.2, so text is quoted unless both read it as text.
"""

import io
import json
import re
from collections.abc import Mapping
from typing import Any

from _ruamel_yaml import CEmitter
from ruamel.yaml import events

from ._yaml_load import WORDS

_SAFE_UNQUOTED = re.compile(r"[A-Za-z/][A-Za-z0-9_./-]+")
_NUMBER = re.compile(r"[-+]?(0[xob][0-9a-f]+|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)", re.IGNORECASE)


def reads_as_text(text: str) -> bool:
    """Whether Helm still takes a name for text where a chart writes it without quotes."""
    return text not in WORDS and text not in ("y", "Y", "n", "N") and not _NUMBER.fullmatch(text.replace("_", ""))


def _emit(emitter: Any, value: Any) -> None:
    if isinstance(value, Mapping):
        emitter.emit(events.MappingStartEvent(None, None, True))
        for key, item in value.items():
            _emit(emitter, key)
            _emit(emitter, item)
        emitter.emit(events.MappingEndEvent())
    elif isinstance(value, list | tuple):
        emitter.emit(events.SequenceStartEvent(None, None, True))
        for item in value:
            _emit(emitter, item)
        emitter.emit(events.SequenceEndEvent())
    elif isinstance(value, str):
        unquoted = _SAFE_UNQUOTED.fullmatch(value) and value not in WORDS
        style = None if unquoted else "|" if "\n" in value else '"'
        emitter.emit(events.ScalarEvent(None, None, (True, True), str(value), style=style))
    else:
        emitter.emit(events.ScalarEvent(None, None, (True, True), json.dumps(value)))


def dump_yaml(*documents: Any) -> str:
    """Block-style YAML in the data's own key order; equal input gives equal bytes."""
    stream = io.StringIO()
    emitter = CEmitter(stream, width=-1, allow_unicode=True)
    emitter.emit(events.StreamStartEvent())
    for document in documents:
        emitter.emit(events.DocumentStartEvent())
        _emit(emitter, document)
        emitter.emit(events.DocumentEndEvent())
    emitter.emit(events.StreamEndEvent())
    return stream.getvalue()
