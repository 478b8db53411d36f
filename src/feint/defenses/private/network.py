"""DP-SGD."""

import math
from typing import TYPE_CHECKING, Any, Self

from feint.core.cards import private_card
from feint.core.errors import ModelError
from feint.core.extras import require
from feint.core.validation import whole_number
from feint.defenses.private.accounting import sampled_noise
from feint.defenses.private.budget import PrivacyBudget, check_affordable
from feint.defenses.private.randomness import uniform
from feint.defenses.private.settings import (
    check_finite,
    class_positions,
    positive,
    read_classes,
    read_delta,
    read_epsilon,
)
from feint.models.torch_recipe import TorchRecipe, class_logits, dense_rows, learning_parameters

if TYPE_CHECKING:
    from torch import Tensor


class PrivateNetwork(TorchRecipe):
    """A network trained by Adam on clipped, noisy gradients. It is (epsilon, delta)-private when one row is
    replaced. The number of rows is public: the sampling rate, the steps and the noise all follow from it.

    Args:
        network: As for `TorchRecipe`. Weights that it starts from are not protected.
        epsilon: For the whole of training.
        delta: Keep it well under 1 / rows.
        classes: Every label that could occur.
        epochs: How often a row is used, on average.
        batch: The rows in one update, on average.
        rate: Adam's learning rate.
        clip: The longest that one row's gradient may be.
        budget: Pays for each `fit`.

    Attributes:
        module_: The trained network, in evaluation mode.
        noise_multiplier_: The noise's standard deviation, in units of `clip`.
        sample_rate_: Each row's chance of being in an update.
        steps_: The number of updates.
    """

    card = private_card(
        "dp-sgd", "Trains a network on clipped gradients with Gaussian noise.", "Abadi et al. 2016", "gradients"
    )
    neighbours = "replace"

    def __init__(
        self,
        network: Any,
        epsilon: float = 1.0,
        delta: float = 1e-6,
        classes: Any = None,
        epochs: int = 10,
        batch: int = 512,
        rate: float = 1e-2,
        clip: float = 1.0,
        *,
        budget: PrivacyBudget | None = None,
    ) -> None:
        self.network, self.epsilon, self.delta, self.classes = network, epsilon, delta, classes
        self.epochs, self.batch, self.rate, self.clip, self.budget = epochs, batch, rate, clip, budget

    def fit(self, X: Any, y: Any) -> Self:
        epsilon, delta, classes = read_epsilon(self.epsilon), read_delta(self.delta), read_classes(self.classes)
        epochs, batch = (whole_number(name, getattr(self, name), least=1) for name in ("epochs", "batch"))
        rate, clip = positive("rate", self.rate), positive("clip", self.clip)
        check_affordable(self.budget, epsilon, delta)
        require("opacus", "opacus", "PrivateNetwork")
        import torch

        from feint.defenses.private.clipping import Clipper
        from feint.defenses.private.network_checks import check_layers, rehearse

        check_finite("X", rows := dense_rows(X))
        labels = class_positions(y, len(rows), classes)
        share = min(1.0, batch / len(rows))
        steps = round(epochs / share)
        noise = sampled_noise(epsilon, delta, share, steps)

        def logits(module: Any, inputs: "Tensor") -> "Tensor":
            return class_logits(module, inputs, len(classes))

        with torch.random.fork_rng([]), torch.inference_mode(False), torch.enable_grad():
            _reseed_torch()
            check_layers(module := self._new_module())
            released = learning_parameters(module)
            rehearse(module, logits, rows.shape[1:])
            if self.budget is not None:
                self.budget.spend(epsilon, delta)
            clipper = Clipper(module, logits, clip)
            optimizer = torch.optim.Adam(clipper.learning, rate)
            inputs = released[0].new_tensor(rows.copy() if min(rows.strides) < 0 else rows)
            targets = torch.from_numpy(labels).to(inputs.device)
            for _ in range(steps):
                # The first weights can give their seed away, and known dropout masks would show who was in a batch.
                _reseed_torch()
                chosen = torch.from_numpy((uniform(len(rows)) < share).nonzero()[0])
                sums = clipper.summed(inputs[chosen], targets[chosen])
                for parameter, total in zip(clipper.learning, sums, strict=True):
                    # The divisor is the expected size of a batch, since the true one is a secret.
                    parameter.grad = _noisy(total, noise * clip).div_(share * len(rows)).to(parameter)
                optimizer.step()
            for kept, trained in zip(released, clipper.learning, strict=True):
                kept.detach().copy_(trained.detach())
        if not all(each.isfinite().all() for each in released):
            raise ModelError("Training left NaN in the network's weights. Lower rate.")
        self.module_, self.classes_, self.row_shape_ = module.eval(), classes, rows.shape[1:]
        self.noise_multiplier_, self.sample_rate_, self.steps_ = noise, share, steps
        return self


def _reseed_torch() -> None:
    import torch

    torch.default_generator.manual_seed(int(uniform(1)[0] * 2**32))


def _noisy(total: "Tensor", deviation: float) -> "Tensor":
    """The noise is drawn and added in double precision, so that it has no gaps at the network's precision."""
    import torch

    noise = torch.from_numpy(uniform(total.numel())).mul_(2).sub_(1).erfinv_().mul_(math.sqrt(2) * deviation)
    return noise.view(total.shape).add_(total.cpu())
