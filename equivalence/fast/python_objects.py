"""Lets a kernel take bytes objects and return a numpy array, through the C interfaces of Python and numpy.

For a short text, making the array in Python would take longer than finding its ids.
"""

import ctypes
from typing import NamedTuple

import numpy as np

from equivalence.fast.jit import BYTES_HEADER, Array, helper
from equivalence.fast.memory import call, word_at_address

# The header of every object ends with the address of its type. In an array, the address of its elements comes next.
_OBJECT_HEADER = object.__basicsize__
# The place of `PyArray_NewFromDescr` in numpy's table of C functions, which is the same in every release.
_NEW_FROM_DESCR = 94
_UINT32 = np.dtype(np.uint32)
_capsule_content = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Interpreter(NamedTuple):
    """The addresses of the C functions and the objects that the helpers here use."""

    bytes_size: int
    list_size: int
    list_item: int
    new_int: int
    add_reference: int
    release_gil: int
    take_gil: int
    move_bytes: int
    new_array: int
    array_type: int
    list_type: int
    uint32: int
    # Room for the length of a new array, and its address.
    shape: Array
    shape_address: int


def interpreter() -> Interpreter:
    """The addresses in this process. One thread at a time may use the result."""
    names = ["PyBytes_Size", "PyList_Size", "PyList_GetItem", "PyLong_FromLongLong", "Py_IncRef"]
    names += ["PyEval_SaveThread", "PyEval_RestoreThread"]
    functions = [*(getattr(ctypes.pythonapi, name) for name in names), ctypes.memmove]
    addresses = [ctypes.cast(function, ctypes.c_void_p).value for function in functions]
    numpy_table = _capsule_content(np._core._multiarray_umath._ARRAY_API, None)  # type: ignore[attr-defined]
    new_array = ctypes.cast(numpy_table, ctypes.POINTER(ctypes.c_void_p))[_NEW_FROM_DESCR]
    shape = np.zeros(1, np.intp)
    objects = map(id, (np.ndarray, list, _UINT32))
    return Interpreter._make([*addresses, new_array, *objects, shape, shape.ctypes.data])


@helper
def _is_list(python: Interpreter, texts: int) -> bool:
    return word_at_address(texts + _OBJECT_HEADER - 8) == python.list_type


@helper
def number_of(python: Interpreter, texts: int) -> int:
    """The number of bytes objects in `texts`, which is one of them or a list."""
    return call(python.list_size, texts) if _is_list(python, texts) else 1


@helper
def copy_bytes(python: Interpreter, texts: int, index: int, address: int, room: int) -> int:
    """Copies one of the bytes objects to an address, unless it is longer than `room`. Returns its length."""
    text = call(python.list_item, texts, index) if _is_list(python, texts) else texts
    size = call(python.bytes_size, text)
    if size <= room:
        call(python.move_bytes, address, text + BYTES_HEADER, size)
    return size


@helper
def new_ids(python: Interpreter, address: int, count: int) -> int:
    """A new array with the `count` uint32s at an address. If memory runs out, 0, which makes Python raise the error."""
    python.shape[0] = count
    # The array takes over one reference to its type of element.
    call(python.add_reference, python.uint32)
    array = call(python.new_array, python.array_type, python.uint32, 1, python.shape_address, 0, 0, 0, 0)
    if array:
        call(python.move_bytes, word_at_address(array + _OBJECT_HEADER), address, 4 * count)
    return array
