"""The length-prefixed fields of SSH's wire format (RFC 4251)."""


def pack(*fields: bytes) -> bytes:
    return b"".join(len(field).to_bytes(4) + field for field in fields)


class Reader:
    """Raises ValueError where the data is too short or too long."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0

    def take(self, count: int) -> bytes:
        if self._at + count > len(self._data):
            raise ValueError("it is cut short")
        self._at += count
        return self._data[self._at - count : self._at]

    def field(self) -> bytes:
        return self.take(int.from_bytes(self.take(4)))

    def integer(self) -> int:
        return int.from_bytes(self.field(), signed=True)

    def end(self) -> None:
        if self._at != len(self._data):
            raise ValueError("it has trailing bytes")
