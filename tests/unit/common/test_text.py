from hypothesis import given
from hypothesis import strategies as st

from tagwire_common.text import printable

any_text = st.text(st.characters(exclude_categories=()) | st.sampled_from("\udcff\n\x1b"))


def test_what_cannot_be_shown_becomes_an_escape():
    assert printable("caf\udce9 é\n") == "caf\\udce9 é\n"
    assert printable("é\x1b[2J\n", encoding="ascii", one_line=True) == "\\xe9\\x1b[2J\\n"
    assert printable("ééé", most_bytes=5) == "éé"


@given(any_text, st.sampled_from(["utf-8", "ascii", "latin-1"]), st.integers(0, 20))
def test_any_text_becomes_one_short_line_in_any_encoding(text, encoding, most):
    shown = printable(text, encoding=encoding, one_line=True, most_bytes=most)
    assert shown.isprintable()
    assert len(shown.encode(encoding)) <= most
