"""Short vectors for kernels: `Lanes` behaves like a number but holds several, in registers.

The compiler's own vectoriser keeps running maxima in memory and gives up on short loops, which is
most of what a search does. LLVM maps these operations onto whatever vector unit the processor has.
Arrays are C-contiguous, indexed by a tuple, and checked against their bounds only under NUMBA_BOUNDSCHECK.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic
from numba.extending import lower_builtin, models, register_model, type_callable

INDEX = ir.IntType(32)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype = types.unliteral(dtype)
        self.width = width
        super().__init__(f"Lanes({self.dtype}, {width})")


class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


register_model(Lanes)(_Model)


def intrinsic(define: Callable[..., Any]) -> Callable[..., Any]:
    compiled: Callable[..., Any] = _intrinsic(prefer_literal=True)(define)
    return compiled


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    """Repeat a number in every lane, at the lanes' precision. Lanes pass through."""
    if isinstance(given, Lanes):
        return value
    blank = context.get_value_type(wanted)(ir.Undefined)
    first = builder.insert_element(blank, context.cast(builder, value, given, wanted.dtype), INDEX(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(INDEX, wanted.width)(None))


def _common(*operands: Any) -> Lanes | None:
    kinds = {operand for operand in operands if isinstance(operand, Lanes)}
    return kinds.pop() if len(kinds) == 1 else None


def _address(context: Any, builder: Any, signature: Any, arguments: Any, width: int = 1) -> Any:
    """Point at `width` elements, named by the first two arguments: an array and an index tuple."""
    array_type, index_type = signature.args[:2]
    index = [
        context.cast(builder, value, given, types.intp)
        for value, given in zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    ]
    array = context.make_array(array_type)(context, builder, arguments[0])
    if checked := context.enable_boundscheck:
        last = [*index[:-1], builder.add(index[-1], index[-1].type(width - 1))]
        cgutils.get_item_pointer(context, builder, array_type, array, last, boundscheck=True)
    return cgutils.get_item_pointer(context, builder, array_type, array, index, boundscheck=checked)


def _call(builder: Any, name: str, vector: Any, returns: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    full_name = name.format(f"v{vector.count}{vector.element.intrinsic_name}")
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), arguments)


def _define_operator(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    def typer(left: Any, right: Any) -> Lanes | None:
        lanes = _common(left, right)
        return Lanes(types.boolean, lanes.width) if lanes and compares else lanes

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = _common(*signature.args)
        assert lanes is not None
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_as_lanes(context, builder, *pair, lanes) for pair in pairs))

    type_callable(function)(lambda context: typer)
    for operands in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(function, *operands)(lower)


def _arithmetic(name: str) -> Callable[..., Any]:
    # "contract" allows fused multiply-adds, and nothing else.
    return lambda builder, left, right: getattr(builder, name)(left, right, flags=["contract"])


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        whole = isinstance(left.type.element, ir.IntType)
        return (builder.icmp_signed if whole else builder.fcmp_ordered)(symbol, left, right)

    return emit


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _arithmetic(_instruction))
    _define_operator(getattr(operator, f"i{_name}"), _arithmetic(_instruction))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define_operator(getattr(operator, _name), _comparison(_symbol), compares=True)


@intrinsic
def repeat(typing: Any, value: Any, width: Any) -> Any:
    """Put one number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_lanes(context, builder, arguments[0], value, signature.return_type)

    return Lanes(value, width.literal_value)(value, width), emit


@intrinsic
def load(typing: Any, array: Any, index: Any, width: Any) -> Any:
    """Read consecutive elements."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        address = _address(context, builder, signature, arguments, vector.count)
        return builder.load(builder.bitcast(address, vector.as_pointer()), align=1, typ=vector)

    return Lanes(array.dtype, width.literal_value)(array, index, width), emit


@intrinsic
def load_first(typing: Any, array: Any, index: Any, width: Any, count: Any) -> Any:
    """Read at most `count` consecutive elements.

    The other lanes are zero, and their memory is not touched.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        address = builder.bitcast(_address(context, builder, signature, arguments), vector.as_pointer())
        limit = _as_lanes(context, builder, arguments[3], count, Lanes(types.int32, vector.count))
        wanted = builder.icmp_signed("<", limit.type([INDEX(i) for i in range(vector.count)]), limit)
        return _call(
            builder, "llvm.masked.load.{}.p0", vector, vector, address, INDEX(1), wanted, vector(None)
        )

    return Lanes(array.dtype, width.literal_value)(array, index, width, count), emit


@intrinsic
def load_every(typing: Any, array: Any, index: Any, width: Any, stride: Any) -> Any:
    """Read elements that lie `stride` apart."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = context.get_value_type(signature.return_type)(ir.Undefined)
        address = _address(context, builder, signature, arguments)
        for lane in range(width.literal_value):
            lanes = builder.insert_element(lanes, builder.load(address), INDEX(lane))
            address = builder.gep(address, [arguments[3]])
        return lanes

    return Lanes(array.dtype, width.literal_value)(array, index, width, types.intp), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Ask for an element that will be read soon. Scattered reads otherwise wait for memory one by one."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        builder.call(
            cgutils.get_or_insert_function(
                builder.module,
                ir.FunctionType(ir.VoidType(), [address.type, *[INDEX] * 3]),
                "llvm.prefetch.p0",
            ),
            [address, INDEX(0), INDEX(3), INDEX(1)],
        )

    return types.none(array, index), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write consecutive elements."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, lanes.width)
        builder.store(arguments[2], builder.bitcast(address, arguments[2].type.as_pointer()), align=1)

    return (types.none(array, index, lanes), emit) if array.dtype == lanes.dtype else None


@intrinsic
def where(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    """Choose lane by lane. One of the two choices may be a plain number."""
    lanes = _common(yes, no)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments[1:], (yes, no), strict=True)
        choices = (_as_lanes(context, builder, *pair, signature.return_type) for pair in pairs)
        return builder.select(arguments[0], *choices)

    return lanes and (lanes(condition, yes, no), emit)


@intrinsic
def single(typing: Any, lanes: Any) -> Any:
    """Round float64 lanes to float32."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fptrunc(arguments[0], context.get_value_type(signature.return_type))

    return Lanes(types.float32, lanes.width)(lanes), emit


@intrinsic
def whole(typing: Any, lanes: Any) -> Any:
    """Turn lanes that hold whole numbers into int32."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fptosi(arguments[0], context.get_value_type(signature.return_type))

    return Lanes(types.int32, lanes.width)(lanes), emit


@intrinsic
def sqrt(typing: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "llvm.sqrt.{}", arguments[0].type, arguments[0].type, arguments[0])

    return lanes(lanes), emit


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """Add up the lanes, in halves: the order is the same on every processor."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = arguments[0]
        while half := value.type.count // 2:
            picks = (ir.VectorType(INDEX, half)([INDEX(at + i) for i in range(half)]) for at in (0, half))
            value = builder.fadd(*(builder.shuffle_vector(value, value, pick) for pick in picks))
        return builder.extract_element(value, INDEX(0))

    return lanes.dtype(lanes), emit


@intrinsic
def bits(typing: Any, condition: Any) -> Any:
    """Pack up to 64 truths into an integer, the first lane lowest. `x &= x - 1` drops the lowest."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        packed = builder.bitcast(arguments[0], ir.IntType(condition.width))
        return packed if condition.width == 64 else builder.zext(packed, ir.IntType(64))

    return types.int64(condition), emit


@intrinsic
def frozen(typing: Any, array: Any) -> Any:
    """Call an array read-only, which is the one signature that kernels are compiled for."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        context.nrt.incref(builder, array, arguments[0])
        return arguments[0]

    return array.copy(readonly=True)(array), emit


@intrinsic
def lowest(typing: Any, packed: Any) -> Any:
    """Return the lane of the lowest set bit."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.int64), emit
