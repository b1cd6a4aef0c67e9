"""Images as vectors that saving, resizing or brightening them hardly moves."""

import functools
import io
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...core.tables import Array, as_array

_SIDE = 16  # coarse enough to average compression noise away, fine enough to tell scenes apart
_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)  # the channel that JPEG keeps best
_MOST_CHANNELS = 4
_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff")


def is_image(cell: Any) -> bool:
    """Whether a cell is an array of pixels, an image's path, or the bytes of a PNG or JPEG."""
    if isinstance(cell, str | os.PathLike):
        return os.fsdecode(cell).lower().endswith(_SUFFIXES)
    if isinstance(cell, bytes):
        return cell.startswith(_SIGNATURES)
    pixels = _pixels(cell)
    return pixels.dtype.kind in "biuf" and pixels.ndim > 1 and min(pixels.shape[:2]) > 0


def thumbnail_vectors(images: Iterable[Any]) -> Array:
    """Grey thumbnails with mean 0 and length 1, whatever their brightness and contrast."""
    blank = np.zeros(_SIDE**2, dtype=np.float32)
    grey = np.array([blank if cell is None else _thumbnail(cell).ravel() for cell in images])
    pattern = grey - grey.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(pattern, axis=1, keepdims=True)
    is_flat = lengths <= 1e-4 * np.abs(grey).max(axis=1, keepdims=True)  # but for round-off
    return np.asarray(pattern / np.where(is_flat, np.inf, lengths))


def _thumbnail(cell: Any) -> Array:
    pixels = _opened(cell) if isinstance(cell, str | bytes | os.PathLike) else _pixels(cell)
    if pixels.ndim > 2 and pixels.shape[-1] > _MOST_CHANNELS:
        pixels = np.moveaxis(pixels, 0, -1)  # channels came first
    pixels = np.nan_to_num(pixels.reshape(*pixels.shape[:2], -1).astype(np.float32))
    grey = pixels[..., :3] @ _LUMA if pixels.shape[-1] in (3, 4) else pixels.mean(axis=-1)
    return np.asarray(_averaging(grey.shape[0]) @ grey @ _averaging(grey.shape[1]).T)


@functools.lru_cache(maxsize=256)
def _averaging(length: int) -> Array:
    """The matrix that averages `length` pixels into `_SIDE` strips of equal width."""
    borders = np.linspace(0, length, _SIDE + 1)[:, None]
    covered = np.diff(np.clip(borders - np.arange(length), 0, 1), axis=0)
    return np.asarray(covered * _SIDE / length, dtype=np.float32)


def _pixels(cell: Any) -> Array:
    has_palette = getattr(cell, "mode", None) in ("P", "PA", "LA", "CMYK", "YCbCr")
    return as_array(cell.convert("RGB") if has_palette else cell)


def _opened(file: Any) -> Array:
    try:
        from PIL import Image, ImageOps
    except ImportError:
        raise ImportError(
            "similar= needs Pillow to read image files: pip install 'pytest-leakaudit[images]'"
        ) from None
    try:
        with Image.open(io.BytesIO(file) if isinstance(file, bytes) else file) as image:
            image.draft("RGB", (8 * _SIDE, 8 * _SIDE))  # a large JPEG decodes many times faster
            return _pixels(ImageOps.exif_transpose(image))
    except OSError as error:
        raise ValueError(
            f"similar= could not read an image: {error}. Pass paths that open from {os.getcwd()}, "
            "or name their column in `ignore`"
        ) from None
