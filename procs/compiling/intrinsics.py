"""Single machine instructions that Numba has no name for.

Each keeps a loop free of branches and of doubts about aliasing.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_DOUBLE, _WORD = ir.DoubleType(), ir.IntType(64)


def _item(builder: Any, address: Any, position: Any) -> Any:
    return builder.gep(builder.inttoptr(address, _DOUBLE.as_pointer()), [position], inbounds=True)


def _tag(builder: Any, instruction: Any, region: str) -> None:
    """Tell LLVM that accesses with different tags never overlap. It cannot check that at run time for a gather."""
    module, zero = builder.module, _WORD(0)
    kind = module.add_metadata([region, module.add_metadata(["procs"]), zero])
    instruction.set_metadata("tbaa", module.add_metadata([kind, kind, zero]))


def _reader(region: str) -> Any:
    def read(typing: Any, address: Any, position: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            value = builder.load(_item(builder, *arguments))
            _tag(builder, value, region)
            return value

        return types.float64(types.int64, types.int64), code

    return intrinsic(read)


def _writer(region: str) -> Any:
    def write(typing: Any, address: Any, position: Any, value: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            _tag(builder, builder.store(arguments[2], _item(builder, *arguments[:2])), region)
            return context.get_dummy_value()

        return types.none(types.int64, types.int64, types.float64), code

    return intrinsic(write)


read = _reader("input")  # memory that the kernel never writes
write = _writer("output")  # memory that the kernel never reads
load, store = _reader("state"), _writer("state")
load_stream, store_stream = _reader("stream"), _writer("stream")


@intrinsic
def choose(typing: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(*arguments)

    return types.float64(types.boolean, types.float64, types.float64), code


@intrinsic
def bits_of(typing: Any, value: Any) -> Any:
    return types.uint64(types.float64), lambda context, builder, signature, arguments: builder.bitcast(
        *arguments, _WORD
    )


@intrinsic
def from_bits(typing: Any, bits: Any) -> Any:
    return types.float64(types.uint64), lambda context, builder, signature, arguments: builder.bitcast(
        *arguments, _DOUBLE
    )


@intrinsic
def position_in(typing: Any, value: Any, last: Any) -> Any:
    """A float as a position from 0 to `last`. Anything else, NaN too, gives 0, so a read there is always safe."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, last = arguments
        inside = builder.and_(builder.fcmp_ordered(">=", value, _DOUBLE(0)), builder.fcmp_ordered("<=", value, last))
        return builder.sext(builder.fptosi(builder.select(inside, value, _DOUBLE(0)), ir.IntType(32)), _WORD)

    return types.int64(types.float64, types.float64), code


def on_stack(count: int) -> Any:
    """A function that gives the address of room for this many values. LLVM keeps them in registers if it can."""

    def room(typing: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.ptrtoint(cgutils.alloca_once(builder, ir.ArrayType(_DOUBLE, count)), _WORD)

        return types.int64(), code

    return intrinsic(room)


@intrinsic
def past(typing: Any, address: Any, count: Any) -> Any:
    """The address this many values on. Plain addition would hide from LLVM which room on the stack it lies in."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(_item(builder, *arguments), _WORD)

    return types.int64(types.int64, types.int64), code


def instruction(name: str) -> Any:
    """One of LLVM's own functions of a float, such as `floor`."""

    def apply(typing: Any, value: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.call(builder.module.declare_intrinsic(f"llvm.{name}", [_DOUBLE]), arguments)

        return types.float64(types.float64), code

    return intrinsic(apply)


def _caller(numba_type: Any, llvm_type: Any) -> Any:
    def call(typing: Any, address: Any, arguments: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pointer = ir.FunctionType(llvm_type, [llvm_type] * len(arguments)).as_pointer()
            return builder.call(builder.inttoptr(values[0], pointer), cgutils.unpack_tuple(builder, values[1]))

        return numba_type(types.int64, types.UniTuple(numba_type, len(arguments))), code

    return intrinsic(call)


call_kernel = _caller(types.int64, _WORD)
call_back = _caller(types.float64, _DOUBLE)


@intrinsic
def add_in_any_order(typing: Any, total: Any, term: Any) -> Any:
    """A sum along a loop uses vector instructions only if its terms may be regrouped."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments, flags=["reassoc"])

    return types.float64(types.float64, types.float64), code


@intrinsic
def polynomial(typing: Any, coefficients: Any, x: Any) -> Any:
    """Horner's rule, written out. LLVM would leave a long one as a loop, and not vectorise the loop around it."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, *lower = cgutils.unpack_tuple(builder, arguments[0])
        for coefficient in lower:
            total = builder.fadd(builder.fmul(total, arguments[1], flags=["contract"]), coefficient, flags=["contract"])
        return total

    return types.float64(coefficients, types.float64), code


TILE = 8


@intrinsic
def transpose_tile(typing: Any, source: Any, source_stride: Any, target: Any, target_stride: Any) -> Any:
    """Copy a square of `TILE` rows with rows and columns exchanged, in registers. Strides count values."""
    row_type = ir.VectorType(_DOUBLE, TILE)

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def place(address: Any, stride: Any, row: int) -> Any:
            return builder.bitcast(_item(builder, address, builder.mul(stride, _WORD(row))), row_type.as_pointer())

        def woven(one: Any, other: Any, half: int) -> Any:
            order = [half * TILE // 2 + k // 2 + TILE * (k % 2) for k in range(TILE)]
            return builder.shuffle_vector(one, other, ir.Constant(ir.VectorType(ir.IntType(32), TILE), order))

        rows = [builder.load(place(arguments[0], arguments[1], row), align=8) for row in range(TILE)]
        # Each perfect shuffle moves one bit from the row's number to the column's.
        for _ in range(TILE.bit_length() - 1):
            rows = [woven(rows[k // 2], rows[(k + TILE) // 2], k % 2) for k in range(TILE)]
        for row, values in enumerate(rows):
            builder.store(values, place(arguments[2], arguments[3], row), align=8)
        return context.get_dummy_value()

    return types.none(*[types.int64] * 4), code
