"""When two texts are the same level, or the same column's name."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable


def folded(text: str) -> str:
    """Without letter case, width, or the difference between composed and decomposed accents.

    NFKC would do all that, but it also drops marks that carry meaning: m² is not m2, nor 10² 102.
    """
    usual_width = "".join(
        unicodedata.normalize("NFKC", letter)
        if unicodedata.decomposition(letter).startswith(("<wide>", "<narrow>"))
        else letter
        for letter in text
    )
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", usual_width).casefold())


class Spellings:
    """Finds a text among known ones. The closest spelling wins, since two may fold alike."""

    def __init__(self, known: Iterable[str]) -> None:
        self._positions: dict[tuple[int, str], list[int]] = defaultdict(list)
        for position, text in enumerate(known):
            for key in _keys(text):
                self._positions[key].append(position)

    def position(self, text: str) -> int | None:
        """None if it is none of them, or could as well be two."""
        found = next(filter(None, map(self._positions.get, _keys(text))), [])
        return found[0] if len(found) == 1 else None


def _keys(text: str) -> Iterable[tuple[int, str]]:
    return enumerate((text, text.casefold(), folded(text)))
