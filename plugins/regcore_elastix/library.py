"""All that touches itk-elastix (Klein et al. 2010)."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from regcore import InputError, RegcoreError
from regcore_elastix.images import LocalImage

Parameters = Mapping[str, Sequence[str]]


def load() -> Any:
    """The `itk` module with elastix loaded, which takes some ten seconds the first time."""
    try:
        import itk

        itk.ElastixRegistrationMethod, itk.PyBuffer  # noqa: B018  (itk loads a module when it is first named)
    except (ImportError, AttributeError) as error:
        raise InputError(
            'the elastix solver needs itk-elastix; in the regcore source folder, run: pip install ".[elastix]"'
        ) from error
    return itk


def default_map(name: str, levels: int, spacing_mm: float) -> dict[str, Sequence[str]]:
    return dict(load().ParameterObject.GetDefaultParameterMap(name, levels, spacing_mm))


def register(fixed: LocalImage, moving: LocalImage, maps: Sequence[Parameters], what: str) -> Any:
    """The finished `itk.ElastixRegistrationMethod`."""
    itk = load()
    # The method's own SetNumberOfThreads crashes the process with more than one.
    itk.MultiThreaderBase.SetGlobalDefaultNumberOfThreads(torch.get_num_threads())
    parameters = itk.ParameterObject.New()
    for one in maps:
        parameters.AddParameterMap(dict(one))
    method = itk.ElastixRegistrationMethod.New(_image(fixed), _image(moving))
    method.SetParameterObject(parameters)
    try:
        method.Update()
    except RuntimeError as error:
        raise RegcoreError(f"elastix failed on {what}: {_explain(method) or error}") from error
    return method


def _explain(method: Any) -> str:
    """elastix gives its reason only in a log, which slows it, so a failure is repeated with one."""
    with TemporaryDirectory(prefix="regcore-elastix-") as folder:
        method.SetOutputDirectory(folder)
        method.SetLogToFile(True)
        with suppress(RuntimeError):
            method.Update()
        log = Path(folder, "elastix.log").read_text(encoding="utf-8", errors="replace")
    return " ".join(re.findall(r"^(?:Description:|ERROR:|Error:|.*not installed).*", log, re.MULTILINE)[:3])


def _image(image: LocalImage) -> Any:
    itk = load()
    made = itk.image_from_array(np.ascontiguousarray(image.voxels.T))
    made.SetOrigin(image.origin.tolist())
    made.SetSpacing(image.spacing.tolist())
    made.SetDirection(itk.matrix_from_array(np.ascontiguousarray(image.direction)))
    return made
