"""Arrow columns, whose dictionaries and extension types narwhals does not describe."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from .._utils._typing import Array


def as_arrow(native: Any) -> Any:
    """Return the chunked array behind a narwhals series or a pandas array, if there is one."""
    if isinstance(native, nw.Series):
        return native.to_native() if native.implementation.is_pyarrow() else None
    return native.__arrow_array__() if isinstance(getattr(native, "dtype", None), pd.ArrowDtype) else None


def is_dictionary(chunks: Any) -> bool:
    return chunks is not None and hasattr(chunks.type, "index_type")


def to_objects(array: Any) -> Array:
    is_extension = hasattr(array.type, "storage_type")  # as pandas' intervals and periods are
    return np.fromiter(array.to_pandas() if is_extension else array.to_pylist(), object, len(array))


def split_dictionary(chunks: Any) -> tuple[Array, Any]:
    """Return the indices, -1 for null, and the one dictionary that they point into."""
    pa = nw.dependencies.get_pyarrow()
    dictionaries, indices = [pa.nulls(0, chunks.type.value_type)], [np.empty(0, np.int64)]
    start = 0
    for chunk in chunks.chunks:
        if not chunk.dictionary.equals(dictionaries[-1]):
            start += len(dictionaries[-1])
            dictionaries.append(chunk.dictionary)
        own = chunk.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        indices.append(np.where(own < 0, -1, own + start))
    indices_in_all, dictionary = np.concatenate(indices), pa.concat_arrays(dictionaries)
    # A dictionary may hold nulls, and those of two chunks may overlap.
    codes, _ = pd.factorize(to_objects(dictionary))
    distinct, first = np.unique(codes, return_index=True)
    return np.append(codes, -1)[indices_in_all], dictionary.take(first[distinct >= 0])


def _from_objects(values: Array, like: Any) -> Any:
    """Keep the type ``like`` if it can hold the values."""
    pa = nw.dependencies.get_pyarrow()
    if hasattr(like, "storage_type"):
        return pa.array(pd.Series(values.tolist()).array).cast(like)
    try:
        array = pa.array(values.tolist(), like)
    except (TypeError, ValueError, OverflowError):
        return pa.array(values.tolist())
    is_truncated = pa.types.is_integer(like) and any(type(value) is float for value in values)
    return pa.array(values.tolist()) if is_truncated else array


def fill_arrow(chunks: Any, rows: Array, values: Array) -> Any:
    """Copy a chunked array, with new states at some positions."""
    pa = nw.dependencies.get_pyarrow()
    if not is_dictionary(chunks):
        cells = to_objects(chunks)
        cells[rows] = values
        return pa.chunked_array([_from_objects(cells, chunks.type)])
    codes, dictionary = split_dictionary(chunks)
    position = {level: i for i, level in enumerate(to_objects(dictionary))}
    codes[rows] = [position.setdefault(value, len(position)) for value in values]
    if len(position) > len(dictionary):
        dictionary = _from_objects(np.fromiter(position, object), dictionary.type)
    index_type = chunks.type.index_type
    is_wide_enough = len(position) <= 2 ** (index_type.bit_width - 1)
    indices = pa.array(codes, mask=codes < 0).cast(index_type if is_wide_enough else pa.int32())
    return pa.chunked_array([pa.DictionaryArray.from_arrays(indices, dictionary, ordered=chunks.type.ordered)])
