"""PyTorch modules, as functions from rows to logits."""

import sys
from typing import Any

import numpy as np

from feint.models.function import Function


class Module(Function):
    def __init__(self, model: Any) -> None:
        super().__init__(model, self._forward, logit=True)

    def _forward(self, rows: Any) -> np.ndarray:
        torch = sys.modules["torch"]
        like = next(self.model.parameters(), torch.empty(0))
        modes = {module: module.training for module in self.model.modules()}
        try:
            with torch.no_grad():
                inputs = torch.tensor(np.asarray(rows, dtype=np.float64), dtype=like.dtype, device=like.device)
                return self.model.eval()(inputs).double().cpu().numpy()
        finally:
            for module, training in modes.items():
                module.training = training
