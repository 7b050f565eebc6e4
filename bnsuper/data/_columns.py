"""Reading any kind of table, a column at a time, as codes into a list of labels."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from .._utils._typing import Array, Label
from .._utils._warnings import listing
from ._arrow import as_arrow, is_dictionary, split_dictionary, to_objects
from ._dates import name_of_zone


class Column(NamedTuple):
    codes: Array  # -1 is unknown
    levels: list[Any]  # None marks a level that means unknown
    is_categorical: bool  # its levels come in the user's order, and some may be unused


def is_frame(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) or nw.dependencies.is_into_dataframe(X)


def as_table(X: Any) -> Any:
    """Return a frame as it is and anything else as a 2-D array, or say why that is impossible."""
    if sparse.issparse(X):
        raise TypeError(
            "Sparse data is not supported, since a zero is a state like any other. If it comes from an encoder, ask "
            "that for codes, as in KBinsDiscretizer(encode='ordinal'). Otherwise use X.toarray()."
        )
    if is_frame(X):
        return X
    if hasattr(X, "collect"):
        raise TypeError("A lazy frame is not supported. Use X.collect().")
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), np.array(None), X.data.astype(object))
    # Left to guess, numpy would turn the numbers and NaNs among strings into text.
    is_nested = isinstance(X, list | tuple)
    array = np.array(X, dtype=object) if is_nested else np.asarray(X)
    if array.ndim != 2:
        raise ValueError(
            f"Expected a 2D table with rows of equal length, got a {array.ndim}D {type(X).__name__}. Reshape your "
            "data, with array.reshape(-1, 1) for one column or array.reshape(1, -1) for one row."
        )
    return array.astype(float) if is_nested and set(map(type, array.flat)) == {float} else array


def plain(value: Any) -> Any:
    """Turn a numpy scalar into its Python equal, so that labels print and store alike from any source."""
    if isinstance(value, np.datetime64):
        return pd.Timestamp(value)
    if isinstance(value, np.timedelta64):
        return pd.Timedelta(value)
    return value.item() if isinstance(value, np.generic) else value


def column_labels(table: Any) -> tuple[Label, ...]:
    if isinstance(table, np.ndarray):
        return tuple(range(table.shape[1]))
    columns = table.columns.tolist() if isinstance(table, pd.DataFrame) else nw.from_native(table).columns
    labels = tuple(label if type(label) is str else plain(label) for label in columns)
    if len(set(labels)) < len(labels):
        repeated = [label for label, count in Counter(labels).items() if count > 1]
        raise ValueError(f"Duplicate column labels: {listing(repeated)}. Each variable needs a label of its own.")
    return labels


def select_columns(table: Any, positions: list[int]) -> Any:
    if isinstance(table, np.ndarray):
        return table[:, positions]
    return (
        table.iloc[:, positions] if isinstance(table, pd.DataFrame) else nw.from_native(table)[:, positions].to_native()
    )


def select_rows(table: Any, positions: Array) -> Any:
    if isinstance(table, np.ndarray):
        return table[positions]
    return table.iloc[positions] if isinstance(table, pd.DataFrame) else nw.from_native(table)[positions].to_native()


def clean_level(level: Any, label: Label) -> Any:
    """Return the state that a value stands for, or None if it means unknown."""
    level = plain(level)
    if isinstance(level, float):
        if math.isinf(level):
            raise ValueError(f"Column {label!r} contains infinity. Replace it with NaN if it means unknown.")
        # One NaN turns a column of integers into floats, and must not rename its states.
        return None if math.isnan(level) else int(level) if level.is_integer() else level
    if isinstance(level, complex):
        raise ValueError(f"Complex data not supported, as in column {label!r}.")
    return None if level is pd.NA or level is pd.NaT else level


def _clean_levels(levels: list[Any], label: Label) -> list[Any]:
    if set(map(type, levels)) <= {str, int, bool}:
        return levels
    return [clean_level(level, label) for level in levels]


def _as_list(levels: Any) -> list[Any]:
    if levels.dtype.kind in "mM":  # numpy's tolist would give nanoseconds as integers
        return list(levels)
    if isinstance(levels.dtype, pd.StringDtype):  # twice as fast as its own tolist
        levels = np.asarray(getattr(levels, "array", levels), object)
    return levels.tolist()


def _read_values(values: Any, label: Label) -> Column:
    """Read a numpy or pandas array."""
    if isinstance(values, pd.Categorical):
        return Column(values.codes, _clean_levels(_as_list(values.categories), label), True)
    if type(values) is pd.arrays.NumpyExtensionArray:  # pandas 2 warns when it factorizes one
        values = np.asarray(values)
    if isinstance(values, np.ndarray) and values.dtype == np.float16:
        values = values.astype(np.float32)
    try:
        codes, uniques = pd.factorize(values)
    except (TypeError, NotImplementedError) as error:
        raise TypeError(
            f"Column {label!r} holds values that cannot be states ({error}). Each value of the argument must be "
            "a string, a number or another hashable label."
        ) from error
    return Column(codes, _clean_levels(_as_list(uniques), label), False)


def is_wide_integer(dtype: Any) -> bool:
    """Recognise polars' integers of 128 bits, which neither numpy nor Arrow has."""
    return dtype in (nw.Int128, nw.UInt128)


def to_pandas(table: Any) -> pd.DataFrame:
    """Convert a polars or Arrow frame. polars' own conversion needs pyarrow, which polars does not install."""
    frame = nw.from_native(table)
    if not frame.implementation.is_polars():
        return frame.to_pandas()
    return pd.DataFrame({series.name: _to_pandas_column(series) for series in frame.iter_columns()}, range(len(frame)))


def _to_pandas_column(series: Any) -> Any:
    dtype = series.dtype
    if dtype in (nw.Categorical, nw.Enum):
        column = _read_series(series, series.name)
        levels = column.levels if dtype == nw.Enum else series.drop_nulls().unique(maintain_order=True).to_list()
        return pd.Categorical.from_codes(recode(column, levels), levels, ordered=dtype == nw.Enum)
    if dtype == nw.Date:
        return series.to_numpy().astype("M8[ms]")
    if dtype == nw.Datetime and dtype.time_zone:
        return pd.DatetimeIndex(series.to_numpy(), tz="UTC").tz_convert(dtype.time_zone).array
    if dtype.is_integer() and not is_wide_integer(dtype):
        return (series.cast(nw.Float64) if series.null_count() else series).to_numpy()
    if dtype == nw.String:  # in pandas' own type for text, even if all are missing
        return pd.Series(series.to_numpy(), dtype=pd.Series([""]).dtype)
    if dtype.is_float() or dtype in (nw.Datetime, nw.Duration, nw.Boolean):
        return series.to_numpy()
    cells = pd.Series(series.to_list(), dtype=object)
    return cells.infer_objects() if is_wide_integer(dtype) else cells


def to_polars(table: Any) -> Any:
    """Convert a frame. One from pandas must have labels that are text, and needs no pyarrow."""
    if not isinstance(table, pd.DataFrame):
        return nw.from_native(table).to_polars()
    import polars as pl  # only a user who has asked for it needs it

    return pl.DataFrame([_to_polars_column(column, pl).alias(label) for label, column in table.items()])


def _to_polars_column(column: pd.Series, pl: Any) -> Any:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        # polars has no intervals, and no categories but of text.
        levels = dtype.categories.map(str) if isinstance(dtype.categories, pd.IntervalIndex) else dtype.categories
        codes = pl.Series(column.cat.codes.to_numpy()).replace(-1, None)
        values = _to_polars_column(pd.Series(levels), pl).gather(codes)
        return values.cast(pl.Categorical) if values.dtype == pl.String else values
    if isinstance(dtype, pd.DatetimeTZDtype):
        instants = _to_polars_column(column.dt.tz_convert(None), pl).dt.replace_time_zone("UTC")
        return instants.dt.convert_time_zone(_zone_name(dtype.tz))
    if isinstance(dtype, np.dtype) and dtype.kind in "mM":
        return pl.Series((column.dt.as_unit("ms") if column.dt.unit == "s" else column).to_numpy())
    if _is_numpy_number(dtype):
        return pl.Series(column.to_numpy(), nan_to_null=True)
    if isinstance(column.array, pd.arrays.IntegerArray | pd.arrays.FloatingArray | pd.arrays.BooleanArray):
        values = pl.Series(column.to_numpy(dtype.numpy_dtype, na_value=0))
        return values.scatter(np.flatnonzero(column.isna()), None)
    if isinstance(dtype, pd.ArrowDtype):
        return pl.from_pandas(column)
    cells = column.to_numpy(object, na_value=None)
    if isinstance(dtype, pd.StringDtype):
        return pl.Series(cells.tolist(), dtype=pl.String)
    is_fractional = pd.api.types.infer_dtype(cells) == "mixed-integer-float"  # polars goes by the first cell
    return pl.Series(cells.tolist(), dtype=pl.Float64 if is_fractional else None)


def _zone_name(zone: Any) -> str:
    """polars takes only named zones. An offset of whole hours has a name, with its sign turned round."""
    if name := name_of_zone(zone):
        return name
    hours = (zone.utcoffset(None) or timedelta()) / timedelta(hours=1)
    return f"Etc/GMT{-int(hours):+d}" if hours and hours.is_integer() else "UTC"


def _read_series(series: Any, label: Label) -> Column:
    """Read a polars or Arrow column without making a Python object of every cell."""
    is_numpy_integer = series.dtype.is_integer() and not is_wide_integer(series.dtype) and not series.null_count()
    if series.dtype.is_float() or is_numpy_integer:
        return _read_values(series.to_numpy(), label)
    if series.dtype in (nw.Datetime, nw.Duration):
        times, zone = series.to_numpy(), getattr(series.dtype, "time_zone", None)
        return _read_values(pd.DatetimeIndex(times, tz="UTC").tz_convert(zone).array if zone else times, label)
    is_enum = isinstance(series.dtype, nw.Enum)
    if not is_enum and series.dtype not in (nw.String, nw.Categorical):
        chunks = as_arrow(series)
        cells = np.fromiter(series.to_list(), object, len(series)) if chunks is None else to_objects(chunks)
        return _read_values(cells, label)
    text = series.cast(nw.String)
    levels = list(series.dtype.categories) if is_enum else text.drop_nulls().unique().to_list()
    codes = np.full(len(series), -1, np.int32)
    if levels:
        known = text.drop_nulls().replace_strict(levels, list(range(len(levels))), return_dtype=nw.Int32)
        codes[~text.is_null().to_numpy()] = known.to_numpy()
    return Column(codes, levels, is_enum)


def native_columns(table: Any) -> Iterator[Any]:
    """Yield the columns of ``as_table(X)`` as numpy arrays, pandas arrays or narwhals series."""
    if isinstance(table, np.ndarray):
        return iter(table.T)
    if isinstance(table, pd.DataFrame):
        return (series.to_numpy() if _is_numpy_number(series.dtype) else series.array for _, series in table.items())
    return nw.from_native(table).iter_columns()


def _is_numpy_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def read_column(native: Any, label: Label) -> Column:
    if is_dictionary(chunks := as_arrow(native)):
        codes, dictionary = split_dictionary(chunks)
        return Column(codes, _clean_levels(to_objects(dictionary).tolist(), label), True)
    return _read_series(native, label) if isinstance(native, nw.Series) else _read_values(native, label)


def as_target(y: Any) -> Any:
    """Turn a dictionary or enum column into a pandas categorical, and wide integers into an array. Leave the rest."""
    pa = nw.dependencies.get_pyarrow()
    chunked = pa.chunked_array([y]) if pa is not None and isinstance(y, pa.Array) else y
    if isinstance(y, pd.Series) or not nw.dependencies.is_into_series(chunked):
        return y
    series = nw.from_native(chunked, series_only=True)
    if is_wide_integer(series.dtype):
        return np.array(series.to_list())
    if series.dtype not in (nw.Categorical, nw.Enum, nw.Unknown):
        return y
    column = read_column(series, "y")
    levels = used_levels(column)
    return pd.Categorical.from_codes(recode(column, levels), as_index(levels))


def as_float_block(table: Any) -> Array | None:
    """Return a table that is all float64 as (column, row), without a copy if it can be."""
    dtypes = table.dtypes.tolist() if isinstance(table, pd.DataFrame) else [getattr(table, "dtype", None)]
    return np.asarray(table).T if all(isinstance(dtype, np.dtype) and dtype == np.float64 for dtype in dtypes) else None


def used_levels(column: Column) -> list[Any]:
    counts = np.bincount(column.codes[column.codes >= 0], minlength=len(column.levels))
    return [level for level, count in zip(column.levels, counts.tolist()) if count and level is not None]


def recode(column: Column, states: Sequence[Any]) -> Array:
    """Return the column's codes as positions in ``states``, and -1 for any other value."""
    position = {state: i for i, state in enumerate(states)}
    return np.array([*(position.get(level, -1) for level in column.levels), -1], np.int32)[column.codes]


def frame_of(columns: Iterable[Any], labels: Iterable[Label]) -> pd.DataFrame:
    """The labels are set afterwards, so that they stay as `as_index` has them."""
    return pd.DataFrame(dict(enumerate(columns))).set_axis(as_index(labels), axis=1)


def as_index(labels: Iterable[Any], name: Label = None) -> pd.Index:
    """Make an index in which tuples stay tuples, and integers stay so beside fractions."""
    labels = list(labels)
    return pd.Index(labels, object if len(set(map(type, labels))) > 1 else None, name=name, tupleize_cols=False)


def sort_states(states: list[Any]) -> list[Any]:
    """Sort labels in a way that depends on neither the order of the rows nor the hash seed."""
    try:
        return sorted(states)
    except TypeError:
        numbers = sorted(state for state in states if isinstance(state, Real))
        others = (state for state in states if not isinstance(state, Real))
        return numbers + sorted(others, key=lambda state: (type(state).__name__, repr(state)))
