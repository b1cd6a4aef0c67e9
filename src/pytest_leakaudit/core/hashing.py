"""The one hash of cells and rows.

Equal values hash alike whatever their container or dtype. Zero hashes to 0, and a row's hash is a
weighted sum of its cells', so a sparse row hashes like its dense twin. Hashes are the same in
every process.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .columns import EXACT_IN_FLOAT, Column, column_blocks, is_matrix, read_column
from .tables import Array, Rows, Table, as_array, n_rows

Hashes = NDArray[np.uint64]

_CACHED_CELLS = 2**15  # so that every pass over a tile finds it in the processor's cache
_TEXT_BATCH = 4096  # likewise
_GOLDEN_RATIO = np.uint64(0x9E37_79B9_7F4A_7C15)
_LOW_BYTES = np.array([256**count - 1 for count in range(8)], dtype=np.uint64)
_FLOAT_BITS, _FLOAT32_BITS = 52, 23
_GAP = np.uint64(0x7FF8_0000_0000_0001)  # the bits of a NaN, so no number has them


def _mixed(bits: Hashes) -> Hashes:
    """A one-to-one scramble, in place, that keeps 0 at 0."""
    bits ^= bits >> np.uint64(32)
    bits *= _GOLDEN_RATIO
    bits ^= bits >> np.uint64(29)
    return bits


MISSING = _mixed(np.array([_GAP]))[0]


def hash_cells(values: Table | Column, *, bits: int | None = None) -> Hashes:
    """A hash for each cell of a column or dense array. Every kind of gap hashes to `MISSING`.

    `bits` rounds fractions to so many binary digits first, for sums taken in another order.
    Fewer digits than float32 has are cut from that, so a number hashes like its float32 twin.

    >>> bool((hash_cells([1, None]) == hash_cells(np.array([1.0, np.nan]))).all())
    True
    """
    if isinstance(values, Column):
        return values.by_row(_hash_plain(values.values, bits))
    if len(getattr(values, "shape", ())) > 1:
        values = values if type(values) is np.ndarray else as_array(values)
        if values.dtype.kind in "biuf":
            return _hash_plain(values, bits)
        return hash_cells(values.ravel(), bits=bits).reshape(values.shape)
    if isinstance(values, list | tuple):
        values = np.fromiter(values, dtype=object, count=len(values))
    if str(getattr(values, "dtype", "")).lower() == "object":
        # Each type on its own, so that a cell's hash does not depend on its neighbours.
        cells = as_array(values)
        if len(set(map(type, cells))) > 1:
            types = np.fromiter(map(id, map(type, cells)), dtype=np.uint64, count=len(cells))
            hashes = np.empty(len(cells), dtype=np.uint64)
            for rows in (types == one for one in np.unique(types)):
                hashes[rows] = hash_cells(read_column(cells[rows]), bits=bits)
            return hashes
    return hash_cells(read_column(values), bits=bits)


def hash_rows(table: Table) -> Hashes:
    """A hash for each row.

    >>> dense = np.eye(3)
    >>> bool((hash_rows(dense) == hash_rows(sparse.csr_array(dense.astype(int)))).all())
    True
    """
    blocks = column_blocks(table)
    weights = column_weights(sum(len(positions) for positions, _ in blocks))
    hashes = np.zeros(n_rows(table), dtype=np.uint64)
    for positions, block in blocks:
        hash_block(block, weights[positions], out=hashes)
    return hashes


def hash_block(
    block: Table, weights: Hashes, *, bits: int | None = None, out: Hashes | None = None
) -> Hashes:
    """For each row of a block of columns, the weighted sum of its cells' hashes, added to `out`."""
    hashes = np.zeros(n_rows(block), dtype=np.uint64) if out is None else out
    if not is_matrix(block):
        hashes += hash_cells(block, bits=bits) * weights[0]
    elif sparse.issparse(block):
        cells = _hash_plain(block.data, bits), block.indices, block.indptr
        hashes += sparse.csr_array(cells, block.shape) @ weights
    else:
        _add_tiles(hashes, block, weights, bits)
    return hashes


def _add_tiles(hashes: Hashes, block: Array, weights: Hashes, bits: int | None) -> None:
    """Tiles follow the order in memory, which for frames is by column."""
    used = np.flatnonzero(weights)
    shortest = 4096 if block.strides[0] < block.strides[1] else 1
    height = max(1, min(len(block), max(shortest, _CACHED_CELLS // max(1, len(used)))))
    width = max(1, _CACHED_CELLS // height)
    for left in range(0, len(used), width):
        chosen = slice(left, left + width) if len(used) == len(weights) else used[left:][:width]
        for top in range(0, len(block), height):
            tile = _hash_plain(block[top : top + height, chosen], bits)
            hashes[top : top + height] += np.einsum("ij,j->i", tile, weights[chosen])


def hash_texts(texts: Array, encode: Callable[[str], bytes] | None = None) -> Hashes:
    """Hash str objects and None, eight bytes at a time and many texts at once.

    `encode` turns a batch of texts, each ended by a NUL, into bytes, and may normalise them.
    """
    hashes = np.empty(len(texts), dtype=np.uint64)
    for at in range(0, len(texts), _TEXT_BATCH):
        batch, gaps = texts[at : at + _TEXT_BATCH].tolist(), []
        if None in batch:
            gaps = [row for row, text in enumerate(batch) if text is None]
            batch = [text or "" for text in batch]
        joined = "\0".join(batch) + "\0"
        if joined.count("\0") > len(batch):
            joined = "".join(text.replace("\0", "\uffff") + "\0" for text in batch)
        data = encode(joined) if encode else joined.encode(errors="surrogatepass")
        ends = np.flatnonzero(np.frombuffer(data, dtype=np.uint8) == 0)
        lengths = np.diff(ends, prepend=-1) - 1
        n_words = lengths // 8 + 1
        stops = np.cumsum(n_words)
        place = np.arange(stops[-1]) - np.repeat(stops - n_words, n_words)
        word_at = np.ndarray(len(data), "<u8", data + bytes(7), strides=1)
        words = word_at[np.repeat(ends - lengths, n_words) + 8 * place]
        words[stops - 1] &= _LOW_BYTES[lengths % 8]
        words = _mixed(_mixed(words) + (place + 1).view(np.uint64) * _GOLDEN_RATIO)
        hashes[at : at + len(batch)] = np.add.reduceat(words, stops - n_words)
        hashes[at:][gaps] = MISSING
    return hashes


def column_weights(width: int) -> Hashes:
    """An odd multiplier for each position, the same whatever the width."""
    return np.asarray(np.random.PCG64(0).random_raw(width) | np.uint64(1))


def combine(columns: Sequence[Hashes]) -> Hashes:
    """One hash for each row, from those of its cells, as `hash_rows` would give."""
    return np.asarray(column_weights(len(columns)) @ np.array(columns))


def first_equal(hashes: Hashes) -> Rows:
    """For each row, the first row that has its hash.

    >>> first_equal(hash_cells(["a", "b", "a"])).tolist()
    [0, 1, 0]
    """
    first, ordered = np.arange(len(hashes)), np.sort(hashes)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):
        return first
    # Sorting positions is several times slower than sorting values, so a bitmap of the repeated
    # hashes' top bits first rules out most rows that have no equal.
    suspect, shift = np.zeros(2**20, dtype=bool), np.uint64(44)
    suspect[repeated >> shift] = True
    rows = np.flatnonzero(suspect[(hashes >> shift).view(np.int64)])
    rows = rows[np.argsort(hashes[rows])]
    ordered = hashes[rows]
    starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
    first[rows] = np.repeat(np.minimum.reduceat(rows, starts), np.diff(starts, append=len(rows)))
    return first


def shared_codes(a: Hashes, b: Hashes) -> tuple[Rows, Rows]:
    """One numbering from 0 for the hashes of both sides, in order of first appearance."""
    first = first_equal(np.concatenate([a, b]))
    codes = (np.cumsum(first == np.arange(len(first))) - 1)[first]
    return codes[: len(a)], codes[len(a) :]


def _hash_plain(values: Array, bits: int | None) -> Hashes:
    """Hash numbers, datetime64, or str objects and None."""
    if values.dtype == object:
        return hash_texts(values)
    if values.ndim == 1 and len(values) > _CACHED_CELLS:
        hashes = np.empty(len(values), dtype=np.uint64)
        for at in range(0, len(values), _CACHED_CELLS):
            hashes[at : at + _CACHED_CELLS] = _hash_plain(values[at : at + _CACHED_CELLS], bits)
        return hashes
    kind = values.dtype.kind
    if kind == "M":  # as nanoseconds, which may wrap round
        coarse = np.datetime_data(values.dtype)[0] != "ns"
        keys = values.astype("M8[us]" if coarse else "M8[ns]").view(np.uint64)
        keys *= np.uint64(1000 if coarse else 1)
    else:
        numbers = np.add(values, 0.0, dtype=np.float64)  # -0.0 + 0.0 is 0.0
        keys = numbers.view(np.uint64)
        if kind == "f" and bits is not None:
            step = np.uint64(2 ** (_FLOAT_BITS - bits))
            half = np.uint64(2 ** (_FLOAT_BITS - max(bits, _FLOAT32_BITS) - 1))
            # Whole numbers are ids and counts, and keep every digit. Small ones do so anyway.
            are_small = bool(np.abs(numbers).max(initial=0) < 2**bits)
            has_fraction = are_small or np.floor(numbers) != numbers
            np.bitwise_and(keys + half, ~(step - np.uint64(1)), out=keys, where=has_fraction)
        elif kind != "f" and values.itemsize == 8 and np.any(np.abs(numbers) >= EXACT_IN_FLOAT):
            with np.errstate(invalid="ignore"):
                inexact = numbers.astype(values.dtype) != values
            keys[inexact] = values[inexact].view(np.uint64) * _GOLDEN_RATIO
    if kind in "fM" and (gaps := np.isnan(values)).any():
        keys[gaps] = _GAP
    return _mixed(keys)
