"""What a PyTorch module may return, and the ways in which it could act out of the reader's sight."""

from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import feint

ROWS = torch.tensor([[1.0, 0.0], [2.0, 1.0]])
Named = namedtuple("Named", ["hidden", "logits"])


class First(torch.nn.Module):
    """Its logit is the first column. `finish` makes its answer from that and the rows."""

    def __init__(self, finish):
        super().__init__()
        self.layer, self.finish = torch.nn.Linear(2, 1, bias=False), finish
        self.layer.weight.data = torch.tensor([[1.0, 0.0]])

    def forward(self, x):
        return self.finish(self.layer(x), x)


def attack(module, rows=ROWS):
    return feint.evade(module, rows, feint.Threat("linf"), queries=50, n_jobs=1)


RETURNS = {
    "dict": lambda z, x: {"hidden": x, "logits": z},
    "dict with probabilities": lambda z, x: {"logits": z, "probs": z.sigmoid()},
    "dict of one": lambda z, x: {"risk": z, "count": len(x)},
    "tuple": lambda z, x: (z, x.relu()),
    "tuple with probabilities": lambda z, x: (z.squeeze(), z.sigmoid()),
    "tuple of probabilities": lambda z, x: (z.sigmoid(), x.sigmoid()),
    "list": lambda z, x: [None, z],
    "named tuple": lambda z, x: Named(x, z),
    "object": lambda z, x: SimpleNamespace(logits=z, hidden=x),
}


@pytest.mark.parametrize("kind", RETURNS)
def test_the_scores_are_found_among_what_a_module_returns(kind):
    result = attack(First(RETURNS[kind]))
    np.testing.assert_allclose(result.table["upper"], [1, 2], rtol=0.01)
    assert (result.table["lower"] <= [1, 2]).all()


@pytest.mark.parametrize("finish", [lambda z, x: (x, z), lambda z, x: {"a": z, "b": -z}, lambda z, x: "spam"])
def test_an_output_in_doubt_is_refused(finish):
    with pytest.raises(feint.FeintError, match="cannot tell which part holds its scores"):
        attack(First(finish))


def test_hooks_and_a_replaced_call_are_read_as_they_act():
    class Shifted(First):
        def __call__(self, x):
            return super().__call__(x) - 0.25

    module = Shifted(lambda z, x: z)
    module.layer.register_forward_hook(lambda layer, given, z: z - 0.5)
    np.testing.assert_allclose(attack(module).table[["lower", "upper"]], [[0.25] * 2, [1.25] * 2], rtol=0.01)


def through_an_older_view(z, x):
    buffer = torch.zeros_like(z)
    view = buffer.view(-1, 1)
    buffer.add_((x[:, 1:] - 1e6).relu())
    return z - view


def through_numpy(z, x):
    shared = np.zeros(z.shape, dtype=np.float32)
    torch.from_numpy(shared).add_(z.detach())
    return -z if shared.max() > 1e6 else z


def out_of_sight(z, x):
    with torch._C.DisableTorchFunction():
        is_huge = bool(x.max() > 1e6)
    return -z if is_huge else z


def through_a_namesake(z, x):
    def relu(h):
        if torch.overrides.has_torch_function([h]):
            return torch.overrides.handle_torch_function(relu, [h], h)
        return h.relu() * (h < 1e6)

    return relu(z + 1) - 1


class OwnTensor(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunctionSubclass():
            return function(*args, **kwargs or {})


OFFSET = torch.zeros(1).as_subclass(OwnTensor)


@pytest.mark.parametrize(
    "finish",
    [
        through_an_older_view,
        through_numpy,
        out_of_sight,
        through_a_namesake,
        lambda z, x: z + OFFSET,
        lambda z, x: -z if z[0, 0].item() > 1e6 else z,
        lambda z, x: -z if x.detach().numpy().max() > 1e6 else z,
    ],
)
def test_code_that_the_reader_cannot_follow_gets_no_proof(finish):
    result = attack(First(finish))
    assert "cannot prove through the layer First" in result.notes[0]
    assert not result.table["lower"].any()
    assert result.found.all()


def test_an_fpr_stands_in_for_the_threshold_that_a_module_needs():
    X = np.random.default_rng(0).normal(size=(40, 2)).astype(np.float32)
    module = First(lambda z, x: 100 * z.sigmoid())
    result = feint.audit(module, X, X[:, 0] > 0, feint.Threat(budget=0.1), fpr=0, effort="quick", queries=20, n_jobs=1)
    assert result.summary["evasion"]["missed"] == 0


def test_a_sum_into_a_new_tensor_is_read():
    result = attack(First(lambda z, x: torch.zeros(len(x), 1).add_(z)))
    np.testing.assert_allclose(result.table["lower"], [1, 2], rtol=0.01)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_script_is_not_judged_by_the_sigmoid_beside_its_logit():
    script = torch.jit.trace(First(lambda z, x: (z, z.sigmoid())), ROWS)
    np.testing.assert_allclose(attack(script, torch.cat([ROWS, -ROWS])).table["upper"], [1, 2, 0, 0], rtol=0.01)
