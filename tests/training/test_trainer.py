"""The optimisation loop that all networks share."""

import copy
import queue

import pytest

torch = pytest.importorskip("torch", reason="training needs the train extra")

from refsep.training.trainer import Trainer  # noqa: E402


def test_concurrent_batches_have_the_gradient_of_their_concatenation(monkeypatch):
    torch.manual_seed(0)
    network, inputs, batches = torch.nn.Linear(16, 16), torch.randn(12, 16), queue.SimpleQueue()
    reference = copy.deepcopy(network)
    reference(inputs).square().mean().backward()
    for batch in inputs.chunk(3):
        batches.put(batch)
    trainer = Trainer(network, learning_rate=0.1, max_grad_norm=1, thread_count=3)

    def end_training():
        raise InterruptedError

    monkeypatch.setattr(trainer, "apply_gradients", end_training)
    with pytest.raises(InterruptedError):
        next(trainer.train(lambda: network(batches.get_nowait()).square().mean(), 0, 1))
    torch.testing.assert_close(network.weight.grad, reference.weight.grad)
