"""TensorFlow's C library alone, with no log: compiles a function of one `f32[1,1024]`, and ends.

python benches/library.py LIBRARY FUNCTION.pb
"""

import ctypes
import os
import sys
from ctypes import byref, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

FLOAT, WIDTH, NAME = 1, 1024, b"main"
library = ctypes.CDLL(sys.argv[1], os.RTLD_LAZY | os.RTLD_GLOBAL)


def call(name: str, *arguments: object) -> c_void_p:
    function = getattr(library, name)
    function.restype = c_void_p
    return c_void_p(function(*arguments))


def checked(name: str, *arguments: object) -> c_void_p:
    result = call(name, *arguments, status)
    if library.TF_GetCode(status):
        sys.exit(ctypes.string_at(call("TF_Message", status)).decode())
    return result


status = call("TF_NewStatus")
context = checked("TFE_NewContext", call("TFE_NewContextOptions"))
definition = Path(sys.argv[2]).read_bytes()
checked("TFE_ContextAddFunctionDef", context, definition, c_size_t(len(definition)))
del definition

op = checked("TFE_NewOp", context, b"_XlaCompile")
checked("TFE_OpSetDevice", op, b"/device:CPU:0")
call("TFE_OpSetAttrTypeList", op, b"Tconstants", None, 0)
call("TFE_OpSetAttrTypeList", op, b"Targs", byref(c_int(FLOAT)), 1)
call("TFE_OpSetAttrInt", op, b"Nresources", c_int64(0))
call("TFE_OpSetAttrBool", op, b"must_compile", True)
call("TFE_OpSetAttrBool", op, b"_XlaHasReferenceVars", False)
call("TFE_OpSetAttrFunctionName", op, b"function", NAME, c_size_t(len(NAME)))
tensor = call("TF_AllocateTensor", FLOAT, (c_int64 * 2)(1, WIDTH), 2, c_size_t(4 * WIDTH))
checked("TFE_OpAddInput", op, checked("TFE_NewTensorHandle", tensor))
checked("TFE_Execute", op, (c_void_p * 2)(), byref(c_int(2)))
# Freeing the executable is no part of what a compile needs.
os._exit(0)
