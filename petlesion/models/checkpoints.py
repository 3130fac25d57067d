"""Reading nnU-Net's checkpoints without running any code from them."""

import json
import pickle
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from petlesion.core.errors import ModelError
from petlesion.models.weights import check_fit

# nnU-Net logs NumPy scalars into its checkpoints. NumPy 1 and 2 pickle them under different names.
_SCALAR = np.float64(0).__reduce__()[0]
_HARMLESS: list[Any] = [
    (_SCALAR, "numpy.core.multiarray.scalar"),
    (_SCALAR, "numpy._core.multiarray.scalar"),
    np.dtype,
    *(type(np.dtype(code)) for code in ("f2", "f4", "f8", "i4", "i8", "?")),
]
_WRAPPERS = re.compile(r"^(module\.|_orig_mod\.)+")  # Left by data parallelism and torch.compile.
_TRAINING_ONLY = "decoder.organ_seg_layers."  # LesionTracer's auxiliary heads.
SUFFIXES = (".safetensors", ".pth")  # nnU-Net writes the first since 2.9, and prefers it where there are both.
_STATE = "__nnunet_checkpoint_state__"  # The bytes of a JSON text, which refers to the other tensors by name.


def find_checkpoint(fold: Path, name: str) -> Path | None:
    """The file of that name, which needs no suffix."""
    return next((path for suffix in ("", *SUFFIXES) if (path := fold / f"{name}{suffix}").is_file()), None)


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        checkpoint = _from_safetensors(path) if path.suffix == ".safetensors" else _from_pickle(path)
    except pickle.UnpicklingError as error:
        named = re.search(r"GLOBAL (\S+)", str(error))
        cause = f"would run code ({named[1]})" if named else "is not a plain checkpoint"
        raise ModelError(f"{path} {cause}, so it was not loaded; use one that holds only weights.") from error
    except (OSError, EOFError, RuntimeError, KeyError, IndexError, ValueError, safetensors.SafetensorError) as error:
        raise ModelError(f"{path} is truncated or is no checkpoint; copy or download it again.") from error
    if not isinstance(checkpoint, dict):
        raise ModelError(f"{path} holds a {type(checkpoint).__name__}, not named weights.")
    return checkpoint


def _from_pickle(path: Path) -> object:
    with torch.serialization.safe_globals(_HARMLESS):
        return torch.load(path, map_location="cpu", weights_only=True)


def _from_safetensors(path: Path) -> object:
    tensors = safetensors.torch.load_file(path)

    def untagged(entry: dict[str, Any]) -> object:
        match entry.get("$type"):
            case "tensor":
                return tensors[entry["name"]]
            case "tuple":
                return tuple(entry["items"])
            case "dict" | "OrderedDict":
                return dict(entry["items"])
            case "numpy":
                return entry["value"]
            case "numpy_list":
                return entry["values"]
        return entry

    return json.loads(tensors[_STATE].numpy().tobytes(), object_hook=untagged)


def weights_for(network: nn.Module, state: Mapping[str, Tensor], source: Path) -> dict[str, Tensor]:
    """The network's parameters from a state dict, each once: nnU-Net stores most under several names."""
    weights = {_WRAPPERS.sub("", name): values for name, values in state.items()}
    weights = {name: values for name, values in weights.items() if not name.startswith(_TRAINING_ONLY)}
    check_fit(source, weights, network.state_dict())
    unique = {name: weights[name] for name, _ in network.named_parameters()}
    for name, values in unique.items():
        if not values.isfinite().all():
            raise ModelError(f"{source} has NaN or infinite values in {name}; its training diverged.")
    return unique
