"""Before 1.27, ONNX Runtime keeps from a plug-in the inputs that only a branch or a loop reads."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import onnxruntime as ort

Source = str | os.PathLike[str] | bytes

# Fields of onnx.proto.
MODEL_GRAPH, GRAPH_NODE, NODE_INPUT, NODE_OUTPUT, NODE_OPERATOR = 7, 1, 1, 2, 4


def field(number: int, content: bytes) -> bytes:
    head, length = bytearray([number << 3 | 2]), len(content)
    while length >= 0x80:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*head, length]) + content


def unread_identity(name: str) -> bytes:
    reads, writes = name.encode(), f"isolane.unread.{name}".encode()
    node = field(NODE_INPUT, reads) + field(NODE_OUTPUT, writes) + field(NODE_OPERATOR, b"Identity")
    return field(GRAPH_NODE, node)


def with_inputs_named(model: Source, options: ort.SessionOptions) -> Source:
    """If the model may have an If or a Loop, adds an Identity of each input. Nothing reads it."""
    import onnxruntime as ort

    content = model if isinstance(model, bytes) else Path(model).read_bytes()
    if not any(field(NODE_OPERATOR, name) in content for name in (b"If", b"Loop")):
        return model
    plain = ort.SessionOptions()
    plain.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    inputs = ort.InferenceSession(model, plain, providers=["CPUExecutionProvider"]).get_inputs()
    if not isinstance(model, bytes):
        folder = str(Path(model).absolute().parent)
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", folder
        )
    # A message that is given twice is merged, so this adds nodes to the graph.
    return content + field(MODEL_GRAPH, b"".join(unread_identity(it.name) for it in inputs))
