"""Working inside someone's training run without disturbing it."""

import inspect
import logging
import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from genx_metric.errors import GenxWarning, warn

_CPU = torch.device("cpu")


@contextmanager
def own_randomness(device: torch.device = _CPU, seed: int | None = None) -> Iterator[None]:
    """Put back Python's, NumPy's and torch's random states after the block. `seed` seeds torch."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    on_cpu = device.type == "cpu"
    # `torch.manual_seed` reaches every accelerator, not only the model's.
    devices = [] if on_cpu else range(torch.get_device_module(device).device_count())
    try:
        with torch.random.fork_rng(devices, device_type=device.type):
            if seed is not None:
                (torch.default_generator if on_cpu else torch).manual_seed(seed)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """Evaluation mode for the block. Each module gets its own mode back, frozen ones too."""
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        yield
    finally:
        for module, training in modes:  # parents come first, so their children have the last word
            if module.training != training:
                module.train(training)


@contextmanager
def harmless_warnings() -> Iterator[None]:
    """Keep GenX's warnings from ending the run where warnings are errors: they are logged."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", GenxWarning)
        yield
    for found in caught:
        if not issubclass(found.category, GenxWarning):
            warnings.showwarning(found.message, found.category, found.filename, found.lineno)
            continue
        try:
            warn(str(found.message))
        except GenxWarning:
            logging.getLogger("genx_metric").warning("%s", found.message)


def calling(kind: type) -> Any:
    """The nearest caller of this class, or None: the Trainer does not pass all its parts on."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if isinstance(owner := frame.f_locals.get("self"), kind):
            return owner
    return None
