"""Loads a SavedModel with TF Serving's C++ loader, through the C API that wraps it and with none of the Python package.

Arguments: TensorFlow's folder, the export, an image, and the tensors of the input, the classes and the scores.
"""

import ctypes as c
import json
import sys
from pathlib import Path

home, export, image, *tensors = sys.argv[1:]
library, STRING_TYPE, STRING_SIZE = c.CDLL(f"{home}/libtensorflow_cc.so.2"), 7, 24


class End(c.Structure):
    _fields_ = (("operation", c.c_void_p), ("index", c.c_int))


class Pointer(c.c_void_p):
    """ctypes turns a plain c_void_p result into an int, which it would pass on in 32 bits."""


def call(name, *arguments, returns=Pointer):
    function = getattr(library, f"TF_{name}")
    function.restype = returns
    return function(*arguments)


def checked(name, *arguments):
    result = call(name, *arguments, status := call("NewStatus"))
    if call("GetCode", status, returns=c.c_int):
        sys.exit(call("Message", status, returns=c.c_char_p).decode())
    return result


def text(string):
    return c.string_at(call("StringGetDataPointer", string), call("StringGetSize", string, returns=c.c_size_t)).decode()


graph, tags = call("NewGraph"), (c.c_char_p * 1)(b"serve")
session = checked("LoadSessionFromSavedModel", call("NewSessionOptions"), None, export.encode(), tags, 1, graph, None)
names = [tensor.split(":") for tensor in tensors]
feed, *fetches = (End(call("GraphOperationByName", graph, name.encode()), int(index)) for name, index in names)

content = Path(image).read_bytes()
given = call("AllocateTensor", STRING_TYPE, (c.c_int64 * 1)(1), 1, c.c_size_t(STRING_SIZE))
call("StringInit", call("TensorData", given))
call("StringCopy", call("TensorData", given), content, c.c_size_t(len(content)))
outputs = (Pointer * 2)()
checked("SessionRun", session, None, c.byref(feed), c.byref(given), 1, (End * 2)(*fetches), outputs, 2, None, 0, None)

count = call("TensorElementCount", outputs[0], returns=c.c_int64)
classes = [text(Pointer(call("TensorData", outputs[0]).value + STRING_SIZE * at)) for at in range(count)]
print(json.dumps([classes, call("TensorData", outputs[1], returns=c.POINTER(c.c_float))[:count]]))
