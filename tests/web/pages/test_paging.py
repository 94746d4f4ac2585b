from hypothesis import given, settings
from hypothesis import strategies as st

from paraph.web.pages.paging import page

LINES = st.lists(st.tuples(st.text("aé漢😀<", max_size=4), st.sampled_from([1, 1, 700, 9000])), max_size=12)


def _pages(data, backwards):
    offset = len(data) if backwards else 0
    while offset is not None:
        found = page(data, offset, backwards=backwards)
        yield found
        offset = found.earlier if backwards else found.later


@settings(max_examples=40)
@given(LINES, st.booleans())
def test_paging_either_way_shows_every_line_once_under_its_own_number(parts, backwards):
    lines = [text * times for text, times in parts]
    pages = list(_pages("".join(line + "\n" for line in lines).encode(), backwards))
    shown = []
    for piece in (piece for each in (pages[::-1] if backwards else pages) for piece in each.pieces):
        if piece.number:
            shown.append("")
        assert piece.number in (None, len(shown))
        shown[-1] += piece.text
    assert shown == lines
    assert {each.lines for each in pages} == {len(lines)}


def test_a_diff_is_coloured_by_line_and_stray_bytes_show():
    pieces = page(b"diff a b\r\n@@ 1\r\n--- gone\r\n+\tnew\xff\rhidden", 0, diff=True).pieces
    assert [(each.kind, each.text) for each in pieces] == [
        ("file", "diff a b"),
        ("hunk", "@@ 1"),
        ("removed", "--- gone"),
        ("added", "+\tnew\\xff‹U+000D›hidden"),
    ]
