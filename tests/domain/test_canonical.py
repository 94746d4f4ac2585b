import rfc8785
from hypothesis import example, given
from hypothesis import strategies as st

from paraph.domain.canonical import MAX_INTEGER, canonical

SCALARS = (
    st.none() | st.booleans() | st.integers(-MAX_INTEGER, MAX_INTEGER) | st.floats(-1e30, 1e30) | st.text()
)
KEYS = st.text(max_size=3) | st.text("abAB_", max_size=3)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=4)
)


@given(VALUES)
@example("".join(map(chr, range(0x3000))))
@example({"\U0001f600": 1, "\ufb33": 1.0})
def test_bytes_are_those_of_rfc_8785(value):
    assert canonical(value) == rfc8785.dumps(value)
