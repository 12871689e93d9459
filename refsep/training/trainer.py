"""Optimisation for a fixed wall-clock time, with an exponential moving average of the weights."""

import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from refsep.training.muon import Muon

WARMUP_STEP_COUNT = 100
DECAY_FRACTION = 0.7  # The learning rate falls linearly during this last fraction of the time.
MIN_MATRIX_SIZE = 16


def select_device() -> torch.device:
    """Return the GPU if there is one, and enable the fast arithmetic of either device."""
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high")
    torch.set_flush_denormal(True)
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def use_mixed_precision(device: torch.device) -> torch.autocast:
    """Return a bfloat16 context. It is off on a CPU, where bfloat16 is often only emulated."""
    return torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda")


class Trainer:
    """Trains `model` with Muon for hidden matrices and AdamW for the other parameters.

    `adam_learning_rates` maps a substring of parameter names to a learning rate. Parameters that
    match use AdamW at that rate, as pretrained layers and output heads should. A step averages the
    gradients of `thread_count` concurrent batches, so that synthesis also uses several cores.
    """

    def __init__(
        self,
        model: nn.Module,
        *,
        learning_rate: float,
        max_grad_norm: float,
        ema_decay: float = 0.995,
        adam_learning_rates: Mapping[str, float] | None = None,
        thread_count: int = 1,
    ) -> None:
        self.model, self.max_grad_norm, self.thread_count = model, max_grad_norm, thread_count
        self._average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(ema_decay))
        self.ema_model = self._average.module.eval().requires_grad_(False)
        self.step_count, self.progress = 0, 0.0
        rates = dict(adam_learning_rates or {})
        matrices: list[Tensor] = []
        adam_groups: dict[float, list[Tensor]] = {}
        for name, parameter in model.named_parameters():
            rate = next((rate for key, rate in rates.items() if key in name), None)
            if rate is None and parameter.ndim > 1 and min(parameter.shape[:2]) >= MIN_MATRIX_SIZE:
                matrices.append(parameter)
            else:
                adam_groups.setdefault(rate or learning_rate / 2, []).append(parameter)
        groups = [{"params": group, "lr": rate} for rate, group in adam_groups.items()]
        self.optimizers = [
            Muon(matrices, learning_rate),
            torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01),
        ]
        self._groups = [(g, g["lr"]) for item in self.optimizers for g in item.param_groups]

    def apply_gradients(self) -> None:
        """Update the weights and their average. A non-finite gradient counts as zero."""
        scale = min((self.step_count + 1) / WARMUP_STEP_COUNT, 1)
        scale *= min(1, 0.02 + (1 - self.progress) / DECAY_FRACTION)
        for group, learning_rate in self._groups:
            group["lr"] = learning_rate * scale
        parameters = list(self.model.parameters())
        nn.utils.clip_grad_norm_(parameters, self.max_grad_norm)
        for gradient in (parameter.grad for parameter in parameters if parameter.grad is not None):
            gradient.nan_to_num_(0, 0, 0)  # Testing the norm instead would wait for the GPU.
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        self._average.update_parameters(self.model)
        self.step_count += 1

    def train(
        self, compute_loss: Callable[[], Tensor], deadline: float, checkpoint_count: int
    ) -> Iterator[float]:
        """Run steps until `time.monotonic()` reaches `deadline`.

        Pauses `checkpoint_count` times, the last at the end, and yields the mean loss since the
        previous pause so that the caller can validate and save `ema_model`.
        """

        def accumulate_gradients(_: int) -> Tensor:
            loss = compute_loss()
            (loss / self.thread_count).backward()
            return loss.detach()

        start = time.monotonic()
        # Flushing denormals is a setting of each thread.
        with ThreadPoolExecutor(self.thread_count, "", torch.set_flush_denormal, (True,)) as pool:
            for checkpoint_index in range(1, checkpoint_count + 1):
                losses: list[Tensor] = []
                while not losses or self.progress < checkpoint_index / checkpoint_count:
                    losses += pool.map(accumulate_gradients, range(self.thread_count))
                    self.apply_gradients()
                    self.progress = min((time.monotonic() - start) / max(deadline - start, 1e-3), 1)
                yield torch.stack(losses).nanmean().item()
