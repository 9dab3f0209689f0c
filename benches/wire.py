"""Protobuf's wire format, for inputs that no library would write."""


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def head(number: int, length: int) -> bytes:
    """What stands before the contents of a string or a message."""
    return varint(number << 3 | 2) + varint(length)


def field(number: int, *parts: bytes | str | int) -> bytes:
    """One integer, or else the string or the message that its parts make up."""
    if parts and isinstance(parts[0], int):
        return varint(number << 3) + varint(parts[0])
    contents = b"".join(part.encode() if isinstance(part, str) else bytes(part) for part in parts)
    return head(number, len(contents)) + contents
