"""A second device, simulated on the CPU. As CUDA does, it refuses to mix with CPU tensors or to become numpy."""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")  # the one other device that every build of torch knows
aten = torch.ops.aten
COPIES = (aten.copy_.default, aten._to_copy.default)
TAKES_CPU_INDICES = (aten.index.Tensor, aten.index_put_.default, aten.index_put.default, aten._index_put_impl_.default)


class Remote(torch.Tensor):
    @staticmethod
    def __new__(cls, real):
        layout = {"strides": real.stride(), "storage_offset": real.storage_offset(), "dtype": real.dtype}
        remote = torch.Tensor._make_wrapper_subclass(cls, real.shape, device=DEVICE, **layout)
        remote.held = real
        return remote

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _run(operation, args, kwargs or {})

    def tolist(self):
        return self.cpu().tolist()

    def __repr__(self):
        return f"Remote({self.held!r})"


def _run(operation, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    remote = any(isinstance(tensor, Remote) for tensor in tensors)
    if remote and operation not in COPIES:
        operands = [args[0], *args[2:3]] if operation in TAKES_CPU_INDICES else tensors
        if any(tensor.ndim and not isinstance(tensor, Remote) for tensor in operands):
            raise RuntimeError(f"{operation} got tensors on two devices")
    if kwargs.get("device") is not None:
        remote = kwargs["device"] == DEVICE
    if remote and kwargs.get("generator") is not None:
        raise RuntimeError(f"{operation} got a CPU generator for another device")
    real_args, real_kwargs = tree_map_only(Remote, lambda tensor: tensor.held, (args, kwargs))
    if "device" in kwargs:
        real_kwargs["device"] = torch.device("cpu")
    if remote and operation is aten._conj.default:  # a wrapper cannot carry the lazy flag
        operation = aten._conj_physical.default
    result = operation(*real_args, **real_kwargs)
    if not remote:
        return result
    if operation._schema.is_mutable and torch.Tag.inplace_view not in operation.tags:
        return result if result is None else kwargs.get("out", args[0])
    result = tree_map_only(torch.Tensor, Remote, result)
    return return_and_correct_aliasing(operation, args, kwargs, result) if operation._schema.is_mutable else result


class _Operations(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return _run(operation, args, kwargs or {})


class _Constructors(TorchFunctionMode):
    """These skip the dispatcher for meta tensors."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function is torch.Tensor.new_tensor and isinstance(args[0], Remote):
            return torch.tensor(args[1], dtype=kwargs.get("dtype", args[0].dtype)).to(DEVICE)
        if function in (torch.tensor, torch.as_tensor) and str(kwargs.get("device")) == str(DEVICE):
            return function(*args, **kwargs | {"device": None}).to(DEVICE)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and isinstance(args[0], Remote):
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            index = tuple(torch.tensor(part) if isinstance(part, list) else part for part in index)
            values = [torch.tensor(value) if isinstance(value, int | float) else value for value in args[2:]]
            args = (args[0], index, *(value.to(args[0].dtype) for value in values))
        return function(*args, **kwargs)


@contextmanager
def simulated_accelerator():
    with _Constructors(), _Operations():
        yield DEVICE
