"""Stand-ins for `np.empty`, `np.zeros`, `min` and `max` in kernels.

Numba compiles its own versions afresh for each combination of types, which took a seventh of the first run.
"""

from functools import partial
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable
from numba.np.arrayobj import populate_array

from suffice.compiled import sizes

CACHE_LINE = 64


def _array_type(shape: Any, dtype: Any) -> Any:
    return types.Array(dtype, len(shape) if isinstance(shape, types.BaseTuple) else 1, "C")


def _allocate(context: Any, builder: Any, signature: Any, arguments: Any, zeroed: bool = False) -> Any:
    array_type = signature.return_type
    shape_type = signature.args[0]
    if isinstance(shape_type, types.BaseTuple):
        given = list(zip(cgutils.unpack_tuple(builder, arguments[0]), shape_type, strict=True))
    else:
        given = [(arguments[0], shape_type)]
    shape = [context.cast(builder, length, kind, types.intp) for length, kind in given]
    element = context.get_data_type(array_type.dtype)
    steps = [context.get_constant(types.intp, context.get_abi_sizeof(element))]
    for length in reversed(shape):
        steps.insert(0, builder.mul(steps[0], length))
    n_bytes, *strides = steps
    memory = context.nrt.meminfo_alloc_aligned(builder, n_bytes, CACHE_LINE)
    data = context.nrt.meminfo_data(builder, memory)
    if zeroed:
        cgutils.memset(builder, data, n_bytes, 0)
    array = context.make_array(array_type)(context, builder)
    populate_array(array, builder.bitcast(data, element.as_pointer()), shape, strides, steps[-1], memory)
    return array._getvalue()


@intrinsic  # type: ignore[untyped-decorator]
def empty(typing: Any, shape: Any, dtype: Any) -> Any:
    """Allocate an array, of a shape whose lengths are known not to be negative."""
    return _array_type(shape, dtype.dtype)(shape, dtype), _allocate


def _choice(symbol: str) -> Any:
    def define(typing: Any, first: Any, second: Any) -> Any:
        kind = typing.unify_types(first, second)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            compare = builder.fcmp_ordered if isinstance(kind, types.Float) else builder.icmp_signed
            return builder.select(compare(symbol, arguments[1], arguments[0]), arguments[1], arguments[0])

        return kind(kind, kind), emit

    return intrinsic(define)


# For floats and signed integers. As in Python, the first wins unless the second is strictly beyond it.
lesser = _choice("<")
greater = _choice(">")

type_callable(sizes.zeros)(lambda context: lambda shape: _array_type(shape, types.float64))
lower_builtin(sizes.zeros, types.Any)(partial(_allocate, zeroed=True))
