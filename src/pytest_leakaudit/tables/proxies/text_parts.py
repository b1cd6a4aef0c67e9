"""Texts that seldom recur can still spell the label out, in a word or in a number.

`texts` are the distinct values of a column, and `codes` give each row's, or -1 for a gap.
"""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from ...core.dates import parse_dates
from ...core.tables import Array, Rows
from ..sampling import most, spaced

_WORD = re.compile(r"[^\W\d_]+|[^\w\s]")  # a sign counts too, as in (12.00) or -$12
_NUMBER = re.compile(r"(?:(?<!\w)-)?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]\d+)?")
_MOST_WORDS = 24  # each is one more column to score
_SAMPLED_TEXTS = 1000


def numbers_in(texts: Array, codes: Rows) -> Iterator[Array]:
    """The date that each text spells, or else its first and its last number."""
    sample = spaced(texts, _SAMPLED_TEXTS // 10)
    if most(map(_is_date, sample)):
        dates = parse_dates(filter(_is_date, texts), guess=True) or {}
        days = [dates[text].toordinal() if text in dates else np.nan for text in texts]
        yield np.array([*days, np.nan])[codes]
    elif most(map(_NUMBER.search, sample)):
        numbers = [_NUMBER.findall(text) or ["nan"] for text in texts]
        for end in (0, -1) if max(map(len, numbers)) > 1 else (0,):
            values = [float(each[end].replace(",", "")) for each in numbers]
            yield np.array([*values, np.nan])[codes]


def _is_date(text: str) -> bool:
    return parse_dates([text], guess=True) is not None


def word_flags(texts: Array, codes: Rows) -> Iterator[Array]:
    """A flag for each of the most divisive words."""
    sample = [set(_WORD.findall(text.lower())) for text in spaced(texts, _SAMPLED_TEXTS)]
    counts = Counter(word for words in sample for word in words)
    fewest = max(2, len(sample) / 50)
    common = [word for word, count in counts.items() if fewest < count < len(sample)]
    common.sort(key=lambda word: (abs(2 * counts[word] - len(sample)), word))
    bit_of = {word: 1 << bit for bit, word in enumerate(common[:_MOST_WORDS])}
    if bit_of:
        found = (bit_of.keys() & _WORD.findall(text.lower()) for text in texts)
        bits = np.array([*(sum(bit_of[word] for word in words) for words in found), 0])[codes]
        yield from ((bits & bit > 0).astype(float) for bit in bit_of.values())
