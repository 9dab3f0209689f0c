"""The parts of a call that led to a compile, in the form that all frameworks share."""

from __future__ import annotations

import itertools
import re
from typing import Any

HLO_TYPES = {"bool": "pred", "bfloat": "bf", "float": "f", "uint": "u", "int": "s", "complex": "c"}
function_numbers = itertools.count()


def hlo_shape(dtype: str, sizes: Any) -> str:
    kind = next((kind for kind in HLO_TYPES if dtype.startswith(kind)), "")
    element = HLO_TYPES.get(kind, "") + "".join(filter(str.isalnum, dtype[len(kind) :]))
    return f"{element}[{','.join('?' if size is None else str(size) for size in sizes)}]"


def described(role: str, name: str, value: object, key: object = None) -> dict[str, object]:
    """Two objects can be equal at two addresses, and unequal though they print alike. Their hashes tell."""
    text = re.sub(r" at 0x[0-9a-f]+", "", repr(value))[:2000].encode(errors="replace").decode()
    return {"role": role, "name": name, "text": text, "hash": 0 if key is None else hash(key)}
