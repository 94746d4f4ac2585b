"""The messages in the pages' source. Run as a module, it lists those that some language lacks."""

from pathlib import Path

from babel.messages.extract import DEFAULT_KEYWORDS, extract_from_file

import paraph
from paraph.web.pages.language import NAMES, language
from paraph.web.pages.site import OWN

SOURCE = Path(paraph.__file__).parent
FOLDERS = (OWN, *sorted(path.parent for path in SOURCE.glob("packs/**/locale")))
OTHER_LANGUAGES = [tag for tag in NAMES if tag != "en"]


def used():
    """Each message as (context, text), with the file that has it. A plural is given by its singular."""
    found = {}
    for path in sorted([*OWN.rglob("*"), *SOURCE.glob("packs/**/*")]):
        if method := {".py": "python", ".html": "jinja2.ext:babel_extract"}.get(path.suffix):
            for _, text, _, context in extract_from_file(
                method, path, DEFAULT_KEYWORDS, (), {"silent": "false"}
            ):
                found[context, text if isinstance(text, str) else text[0]] = path.relative_to(SOURCE)
    return found


def translations(tag):
    """Every translated form of each (context, text)."""
    found = {}
    for key, text in language(FOLDERS, tag).catalogue._catalog.items():
        context, _, source = (key if isinstance(key, str) else key[0]).rpartition("\x04")
        found.setdefault((context or None, source), []).append(text)
    return found


def missing():
    known = {tag: translations(tag) for tag in OTHER_LANGUAGES}
    return [
        f"{path} lacks {','.join(tags)}: {f'[{context}] ' if context else ''}{text}"
        for (context, text), path in used().items()
        if (tags := [tag for tag in known if (context, text) not in known[tag]])
    ]


if __name__ == "__main__":
    print(*missing(), sep="\n")
