import re
from itertools import chain

import pytest

from paraph.domain.statement import MEANINGS
from paraph.web.pages.language import NAMES, negotiate
from tests.web.pages import messages


def test_every_message_is_in_every_language():
    assert NAMES.keys() == MEANINGS.keys()
    assert len(messages.used()) > 200
    assert messages.missing() == []


@pytest.mark.parametrize("tag", messages.OTHER_LANGUAGES)
def test_a_translation_keeps_its_placeholders_and_holds_no_markup(tag):
    catalogues = (messages.translations((folder,), tag).items() for folder in messages.FOLDERS)
    for (_, source), forms in chain.from_iterable(catalogues):
        for form in forms if source else ():
            found, wanted = (
                set(re.findall(r"%(?:\(\w+\))?.?|{\w*}|[<>\"]", text)) for text in (form, source)
            )
            assert found == wanted or len(forms) > 1, form


@pytest.mark.parametrize(
    ("header", "tag"),
    [("de-DE,fr;q=0.8,en;q=0.5", "fr"), ("zh-TW", "zh-Hant"), ("FA-ir", "fa"), ("", "en"), ("*", "en")],
)
def test_a_guest_is_spoken_to_in_their_browsers_language(header, tag):
    assert negotiate(header) == tag
