"""How far two networks' logits for one tile lie apart, and how far rounding alone may take them."""

import torch
from torch import Tensor

# Several times what trained networks show, and a small part of what a wrong tap or statistic gives.
TOLERANCES = {"fp32": 0.005, "fp16": 0.02, "bf16": 0.05, "int8": 0.08}


def difference(found: Tensor, expected: Tensor) -> float:
    """The RMS error over the expected logits' standard deviation within a class, or over 1 if that is less."""
    errors, variances = [], []
    for ours, theirs in zip(found.unbind(1), expected.unbind(1), strict=True):  # A class at a time takes little memory.
        values = theirs.cpu().float()
        errors.append((ours.cpu().float() - values).square_().mean())
        variances.append((values - values.mean()).square_().mean())
    return float((torch.stack(errors).mean() / torch.stack(variances).mean().clamp(min=1)).sqrt())
