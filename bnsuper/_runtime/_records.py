"""Passing a NamedTuple between kernels by reference.

numba passes one by value, at seven words or more for each array. With dozens of arrays, writing and optimising the code
for that is much of what a first fit waits for. A *record* is one pointer to fields that never change. Kernels can read
its fields by name, and pass it on, but can neither make one nor return one.
"""

from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, models, register_model, typeof_impl, unbox

_Class = TypeVar("_Class", bound=type)
_WORD = ir.IntType(64)


class RecordType(types.Type):
    def __init__(self, instance_class: Any, members: tuple[Any, ...]) -> None:
        self.instance_class, self.members = instance_class, members
        super().__init__(f"{instance_class.__module__}.{instance_class.__name__}({', '.join(map(str, members))})")

    @property
    def key(self) -> Any:
        return self.instance_class, self.members

    @property
    def mangling_args(self) -> Any:
        return self.instance_class.__name__, self.members


def by_reference(cls: _Class) -> _Class:
    """Mark a NamedTuple that kernels take as a record."""
    typeof_impl.register(cls)(lambda value, _: RecordType(cls, tuple(map(numba.typeof, value))))
    return cls


_kinds: dict[Any, Any] = {}


def _outline(value: Any) -> Any:
    """Return all that numba's type of a state depends on."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    return (type(value), *map(_outline, value)) if isinstance(value, tuple) else type(value)


def kind_of(record: Any) -> Any:
    """numba takes longer to find the type than a small search takes to score."""
    if (outline := _outline(record)) not in _kinds:
        _kinds[outline] = numba.typeof(record)
    return _kinds[outline]


@register_model(RecordType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: RecordType) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


def count_words(kind: Any) -> int:
    """A record inside another lies within it. An array is numba's five words, its shape and its strides."""
    if isinstance(kind, RecordType):
        return sum(map(count_words, kind.members))
    if isinstance(kind, types.Array):
        return 5 + 2 * kind.ndim
    if not isinstance(kind, types.Integer | types.Float | types.Boolean):
        raise TypeError(f"A record holds arrays, numbers and records, not {kind}.")
    return 1


def _field(builder: Any, kind: RecordType, words: Any, index: int) -> Any:
    return builder.gep(words, [_WORD(sum(map(count_words, kind.members[:index])))], inbounds=True)


@infer_getattr
class _Fields(AttributeTemplate):
    key = RecordType

    def generic_resolve(self, kind: RecordType, name: str) -> Any:
        return dict(zip(kind.instance_class._fields, kind.members)).get(name)


@lower_getattr_generic(RecordType)
def _read(context: Any, builder: Any, kind: RecordType, words: Any, name: str) -> Any:
    index = kind.instance_class._fields.index(name)
    member, place = kind.members[index], _field(builder, kind, words, index)
    if isinstance(member, RecordType):
        return place
    value = builder.load(builder.bitcast(place, context.get_value_type(member).as_pointer()), align=8)
    value.set_metadata("invariant.load", builder.module.add_metadata([]))  # so that loops need not read it again
    return value


def _write(kind: Any, python_object: Any, words: Any, c: Any) -> None:
    """The dispatcher has checked every type, so nothing here can fail."""
    if isinstance(kind, RecordType):
        for index, member in enumerate(kind.members):
            _write(member, c.pyapi.tuple_getitem(python_object, index), _field(c.builder, kind, words, index), c)
    elif isinstance(kind, types.Array):
        c.pyapi.numba_array_adaptor(python_object, c.builder.bitcast(words, c.pyapi.voidptr))
    else:
        value = c.unbox(kind, python_object).value
        c.builder.store(value, c.builder.bitcast(words, value.type.as_pointer()))


@unbox(RecordType)
def _unbox(kind: RecordType, python_object: Any, c: Any) -> NativeValue:
    words = cgutils.alloca_once(c.builder, _WORD, size=count_words(kind))
    _write(kind, python_object, words, c)
    # The fields are invariant only from here on. An empty instruction hides from LLVM that it is the same memory.
    hide = ir.FunctionType(words.type, [words.type])
    return NativeValue(c.builder.asm(hide, "", "=r,0,~{memory}", [words], side_effect=True))
