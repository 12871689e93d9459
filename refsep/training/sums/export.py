"""The network for sums as an ONNX file."""

from pathlib import Path

import torch

from refsep.training import onnx_files
from refsep.training.sums.model import Prediction, SumsNetwork


def export_network(network: torch.nn.Module, path: Path) -> None:
    """Write `network` for any batch size, image size and number of picks."""
    maps = {0: "batch", 2: "rows", 3: "cols"}
    picks = {0: "batch", 1: "picks"}
    inputs = {
        "image": (torch.rand(2, 1, 37, 51), maps),
        "guidance": (torch.rand(2, 12, 37, 51), maps),
        "picks": (torch.rand(2, 3, 7, 8, 8), picks),
        "pick_indices": (torch.randint(37 * 51, (2, 3, 8, 8)), picks),
        "previous": (torch.rand(2, 1, 37, 51), maps),
        "is_warm": (torch.ones(1), {}),
    }
    onnx_files.export_network(network, inputs, Prediction._fields, path)


def load_network(path: Path) -> SumsNetwork:
    return onnx_files.load_weights(SumsNetwork(), path)
