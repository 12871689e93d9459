"""Networks as ONNX files, which also serve as their checkpoints."""

import copy
import io
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from refsep.utils.errors import InputError
from refsep.utils.files import atomic_path

STORED_SUFFIX = ".float16"

type Inputs = Mapping[str, tuple[Tensor, Mapping[int, str]]]  # An example, and its free axes.


def export_network(
    network: nn.Module, inputs: Inputs, output_names: Sequence[str], path: Path
) -> None:
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter is many times faster. These options keep every parameter's name.
        torch.onnx.export(
            copy.deepcopy(network).cpu(),
            tuple(example for example, _ in inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(output_names),
            dynamic_axes={name: axes for name, (_, axes) in inputs.items()},
            dynamo=False,
            do_constant_folding=False,
            training=torch.onnx.TrainingMode.TRAINING,
        )
    model = onnx.load_from_string(buffer.getvalue())
    _store_in_half_precision(model.graph)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as temporary_path:
        onnx.save(model, temporary_path)


def load_weights[T: nn.Module](network: T, path: Path) -> T:
    """Return `network` with the weights that `export_network` wrote to `path`."""
    if not path.is_file():
        raise InputError(f"the weights file {path} does not exist")
    weights = {
        tensor.name.removesuffix(STORED_SUFFIX): torch.tensor(numpy_helper.to_array(tensor))
        for tensor in onnx.load(path).graph.initializer
    }
    try:
        network.load_state_dict(weights)
    except RuntimeError:
        raise InputError(
            f"{path} holds another architecture: set initial_weights to null"
        ) from None
    return network


def _store_in_half_precision(graph: onnx.GraphProto) -> None:
    """Halve the file. ONNX Runtime casts the weights back to float32 once, at loading."""
    for tensor in graph.initializer:
        name, stored_name = tensor.name, tensor.name + STORED_SUFFIX
        values = numpy_helper.to_array(tensor).astype(np.float16)
        tensor.CopyFrom(numpy_helper.from_array(values, stored_name))
        cast = helper.make_node("Cast", [stored_name], [name], to=onnx.TensorProto.FLOAT)
        graph.node.insert(0, cast)
