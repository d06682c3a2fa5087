"""Shares memory between dlpack.cpp and NumPy, and PyTorch and ONNX Runtime if they are installed."""

import ctypes
import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np

VALUES = [[1, 2], [3, 4], [5, 6]]
PLAIN, VERSIONED = "dltensor", "dltensor_versioned"
# A capsule keeps a pointer to its name, so these must stay alive.
NAMES = {PLAIN: b"dltensor", VERSIONED: b"dltensor_versioned"}
USED_NAMES = {PLAIN: b"used_dltensor", VERSIONED: b"used_dltensor_versioned"}

LIBRARY = ctypes.PyDLL(sys.argv[1])


def call(library: ctypes.CDLL, name: str, result: type | None, *arguments: object) -> Any:  # noqa: ANN401
    function = library[name]
    function.restype = result
    return function(*arguments)


def hold(array: Any, kind: str) -> str:  # noqa: ANN401
    """Passes an array to `rt::from_dlpack`. The new name tells the capsule that it no longer owns the pointer."""
    capsule = ctypes.py_object(array.__dlpack__(max_version=(1, 0)) if kind == VERSIONED else array.__dlpack__())
    pointer = call(ctypes.pythonapi, "PyCapsule_GetPointer", ctypes.c_void_p, capsule, NAMES[kind])
    call(ctypes.pythonapi, "PyCapsule_SetName", ctypes.c_int, capsule, USED_NAMES[kind])
    return str(call(LIBRARY, f"hold_{kind}", ctypes.c_char_p, ctypes.c_void_p(pointer)).decode())


@dataclass
class Export:
    """What a library's `from_dlpack` takes. Its capsule has no destructor, so it must be consumed."""

    how: str
    kind: str

    def __dlpack__(self, **_: object) -> object:
        pointer = ctypes.c_void_p(call(LIBRARY, f"{self.how}_{self.kind}", ctypes.c_void_p))
        return call(ctypes.pythonapi, "PyCapsule_New", ctypes.py_object, pointer, NAMES[self.kind], None)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0  # the CPU


@dataclass
class Peer:
    name: str
    kinds: list[str]
    from_numpy: Callable[[Any], Any]
    from_dlpack: Callable[[Any], Any]
    address: Callable[[Any], int]
    to_numpy: Callable[[Any], Any]


def peers() -> list[Peer]:
    both = [PLAIN, VERSIONED]
    found = [Peer("NumPy", both, np.asarray, np.from_dlpack, lambda x: x.ctypes.data, np.asarray)]
    if find_spec("torch"):
        import torch

        tensor = torch.Tensor
        found.append(Peer("PyTorch", both, torch.from_numpy, torch.from_dlpack, tensor.data_ptr, tensor.numpy))
    if find_spec("onnxruntime"):
        from onnxruntime import OrtValue

        from_numpy = OrtValue.ortvalue_from_numpy
        found.append(Peer("ONNX Runtime", [PLAIN], from_numpy, OrtValue.from_dlpack, OrtValue.data_ptr, OrtValue.numpy))
    return found


def held_address() -> int:
    return int(call(LIBRARY, "held_address", ctypes.c_void_p))


def check_import(peer: Peer, kind: str) -> None:
    values = np.array([[0, 0], *VALUES], dtype=np.float32)[1:]
    array = peer.from_numpy(values)
    assert hold(array, kind) == "[Batch 2, Time {2, 1}, Feature 2] {1, 2, 3, 4, 5, 6}"
    assert held_address() == peer.address(array)
    call(LIBRARY, "hold_nothing", None)
    assert "expected float32, but got float64" in hold(peer.from_numpy(np.zeros((3, 2))), kind)
    assert "rt::from_padded" in hold(peer.from_numpy(np.zeros((2, 2, 2), dtype=np.float32)), kind)


def check_export(peer: Peer, kind: str) -> None:
    call(LIBRARY, "hold_own_values", None)
    address = held_address()
    copy = peer.from_dlpack(Export("copy", kind))
    assert peer.address(copy) != address
    ctypes.c_float.from_address(peer.address(copy)).value = 9
    assert peer.to_numpy(copy)[0, 0] == 9
    assert call(LIBRARY, "held_first_value", ctypes.c_float) == 1

    moved = peer.from_dlpack(Export("move", kind))
    assert peer.address(moved) == address
    call(LIBRARY, "hold_own_values", None)
    assert held_address() != address, "the consumer's memory was lent again"
    assert peer.to_numpy(moved).tolist() == VALUES


def check_lifetime(kind: str) -> None:
    array = np.array(VALUES, dtype=np.float32)
    assert "make the array contiguous" in hold(np.asfortranarray(array), kind)
    alive = weakref.ref(array)
    hold(array, kind)
    del array
    assert alive() is not None
    call(LIBRARY, "hold_nothing", None)
    assert alive() is None


def check_read_only() -> None:
    call(LIBRARY, "hold_own_values", None)
    view = np.from_dlpack(Export("view", VERSIONED))
    assert view.ctypes.data == held_address()
    assert not view.flags.writeable


def main() -> None:
    kinds = [kind for kind in NAMES if hasattr(LIBRARY, f"hold_{kind}")]  # the second needs DLPack 1.0's header
    for kind in kinds:
        check_lifetime(kind)
    if VERSIONED in kinds:
        check_read_only()
    for peer in peers():
        shared = [kind for kind in peer.kinds if kind in kinds]
        for kind in shared:
            check_import(peer, kind)
            check_export(peer, kind)
        print(f"dlpack: ok with {peer.name} ({', '.join(shared)})")


if __name__ == "__main__":
    main()
