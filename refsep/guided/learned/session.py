"""ONNX Runtime sessions for the pretrained networks."""

import functools
from collections.abc import Callable
from pathlib import Path

import onnxruntime

from refsep.utils.parallel import get_thread_count


@functools.cache
def load_session(
    path: Path, get_weights_directory: Callable[[], Path] | None = None
) -> onnxruntime.InferenceSession:
    """`get_weights_directory` locates the files of weights that the graph stores externally."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = get_thread_count()
    # Spinning idle threads would compete with the solver for the cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if get_weights_directory:
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, str(get_weights_directory()))
    return onnxruntime.InferenceSession(
        path.read_bytes(), options, providers=["CPUExecutionProvider"]
    )
