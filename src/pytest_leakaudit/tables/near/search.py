"""Choose a measure for each kind of column, and gather the closest pairs."""

import re
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...core.hashing import hash_cells, shared_codes
from ...core.tables import Array, Rows, as_array, is_missing, is_table
from ..overlap.matching import ALPHA_PARTIAL, RowMatch
from ..overlap.stacking import StackedTable
from ..overlap.texts import ignores_case, normalised
from ..sampling import most, spaced
from .images import is_image, thumbnail_vectors
from .sequences import similar_texts
from .vectors import similar_vectors, standardised

Pairs = Iterator[tuple[int, int, float]]

_SAMPLE_ROWS, _EXAMPLES = 1000, 20  # enough to say what a column holds
_ROWS_PER_CATEGORY = 10  # texts that recur so often are categories
_PATH = re.compile(r"(\S*|\S*[/\\].*)\.[a-z]\w{1,4}|\w+://\S*")


class NearCopies:
    """Each row's most similar partner in an earlier split, or -1, with their `similarity`.

    Each column of texts, images or vectors is compared on its own, and all numbers together.
    """

    def __init__(self, table: StackedTable, columns: Rows, threshold: float) -> None:
        self.partners, self.similarity = np.full(table.n_rows, -1), np.zeros(table.n_rows)
        self.by_chance: set[int] = set()  # similar enough, but no more so than honest rows can be
        self.compared = False
        for pairs in _searches(table, columns, threshold):
            self.compared = True
            for row, other, similarity in pairs:
                if other < 0:
                    self.by_chance.add(row)
                elif similarity > self.similarity[row]:
                    self.partners[row], self.similarity[row] = other, similarity


def _searches(table: StackedTable, columns: Rows, threshold: float) -> Iterator[Pairs]:
    if table.holds_images:
        images = (image for part in table.tables.values() for image in as_array(part))
        yield similar_vectors(thumbnail_vectors(images), table.bounds, threshold)
        return
    has_content = False
    for position in (j for j in table.texts if j in columns):
        if (content := _content(table, position, alone=len(columns) <= 2)) is not None:
            has_content = True
            search = similar_texts if isinstance(content, list) else similar_vectors
            yield search(content, table.bounds, threshold)
    numeric = np.setdiff1d(columns, [*table.texts, *table.dates])
    # One number beside a text or an image is its label.
    if len(numeric) > has_content:
        yield similar_vectors(standardised(table.matrix(numeric)), table.bounds, threshold)
        # Distances say little where they are 0, so rows with equal numbers are judged as copies.
        match = RowMatch(table, numeric)
        yield ((row, match.first[row], 1.0) for row in table.rows[match.too_rare(ALPHA_PARTIAL)])


def _content(table: StackedTable, position: int, *, alone: bool) -> Any:
    """A column as a list of texts or a matrix of vectors; None if it holds names or categories."""
    kind, texts = table.text_kinds[position], table.texts[position].cells
    cells = np.concatenate([_cells(part) for part in table.originals[position]])
    sample = spaced(np.flatnonzero(~is_missing(cells)), _SAMPLE_ROWS)
    if _ROWS_PER_CATEGORY * len(set(texts[sample])) <= len(sample):
        return None
    examples = spaced(cells[sample], _EXAMPLES)
    if all(map(is_image, examples)):
        return thumbnail_vectors(cells)
    if all(map(is_table, examples)):
        lengths = {len(cell) for cell in cells if cell is not None}
        if len(lengths) > 1 or not any(as_array(cell).dtype.kind == "f" for cell in examples):
            return _spelt_tokens(cells)
        gap = np.full(lengths.pop(), np.nan)
        return standardised(np.array([gap if c is None else as_array(c) for c in cells], "f4"))
    # Paths and codes are alike by design, and single words are names unless they stand alone.
    is_worded = kind in ("prose", "sequence") or (kind == "word" and alone)
    are_paths = most(_PATH.fullmatch(str(cell)[-200:]) for cell in examples)
    if not is_worded or are_paths or not all(isinstance(cell, str | bytes) for cell in examples):
        return None
    joined = "\0".join((text or "").replace("\0", "") for text in texts)
    encoded = normalised(joined, fold_case=ignores_case(texts))
    return encoded.decode(errors="surrogatepass").split("\0")


def _cells(part: Any) -> Array:
    cells = as_array(part)
    cells = np.fromiter(cells, dtype=object, count=len(cells))
    cells[is_missing(cells)] = None
    return cells


def _spelt_tokens(cells: Array) -> list[str]:
    """Lists of tokens as texts, with one character for each token."""
    lists: list[list[Any]] = [[] if cell is None else as_array(cell).tolist() for cell in cells]
    hashes = hash_cells([token for tokens in lists for token in tokens])
    codes = shared_codes(hashes, hashes[:0])[0] % sys.maxunicode + 1
    ends = np.cumsum([len(tokens) for tokens in lists])[:-1]
    return ["".join(map(chr, own.tolist())) for own in np.split(codes, ends)]
