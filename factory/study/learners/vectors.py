"""Vectors of 16 float32 values for numba kernels. LLVM maps one to as many registers as the CPU needs.

numba vectorises long loops by itself, but cannot keep a tile of sums in registers, which a matrix product needs.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, float32, types
from numba.core import cgutils
from numba.extending import models, register_model
from numpy.typing import NDArray

from factory.prior.kernels import F, kernel

intrinsic: Any = extending.intrinsic  # its own annotations count the typing context as an argument of a call

LANES = 16
BFLOAT16 = types.int16  # NumPy has no such type, so arrays hold its bits
Cells = NDArray[np.float32 | np.int16]
# 2**f on [-0.5, 0.5], from the highest power down, to within float32's rounding.
_EXP2_TERMS = (1.5353362e-4, 1.3398874e-3, 9.6184374e-3, 5.5503325e-2, 2.4022648e-1, 6.9314720e-1, 1.0)


class _Vector(types.Type):
    pass


VECTOR = _Vector(f"float32x{LANES}")


def _lanes_of(kind: Any) -> Any:
    return ir.VectorType(kind, LANES)


_FLOATS, _INTEGERS = _lanes_of(ir.FloatType()), _lanes_of(ir.IntType(32))
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = ir.FunctionType(vectors[0].type, [vector.type for vector in vectors])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32"), vectors)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    """`b` unless `a` is larger, so that a NaN in `b` is passed on."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def whole_kernel(function: F) -> F:
    """A kernel that allocates nothing, so that its many slices need no reference counts."""
    return kernel(function, _nrt=False)


def inlined_kernel(function: F) -> F:
    return kernel(function, _nrt=False, forceinline=True, no_cpython_wrapper=True)


def _spread(builder: Any, value: Any) -> Any:
    empty = _FLOATS(None)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, _INTEGERS(None))


def _cell(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of matrix[row, column]. Nothing checks the bounds."""
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    return cgutils.get_item_pointer(context, builder, signature.args[0], matrix, arguments[1:3])


def _address(builder: Any, cell: Any) -> Any:
    return builder.bitcast(cell, _lanes_of(cell.type.pointee).as_pointer())


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + LANES], of a matrix whose rows are contiguous."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cells = builder.load(_address(builder, _cell(context, builder, signature, arguments)), align=2)
        if matrix.dtype == BFLOAT16:
            cells = builder.shl(builder.zext(cells, _INTEGERS), _INTEGERS([16] * LANES))
        return builder.bitcast(cells, _FLOATS)

    return VECTOR(matrix, types.intp, types.intp), emit


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """The reverse of `load`. It rounds to the nearest bfloat16 where the matrix holds those."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cells, address = arguments[3], _address(builder, _cell(context, builder, signature, arguments))
        if matrix.dtype == BFLOAT16:
            rounded = builder.add(builder.bitcast(cells, _INTEGERS), _INTEGERS([1 << 15] * LANES))
            cells = builder.trunc(builder.lshr(rounded, _INTEGERS([16] * LANES)), address.type.pointee)
        builder.store(cells, address, align=2)

    return types.void(matrix, types.intp, types.intp, VECTOR), emit


@intrinsic
def transpose(typing: Any, source: Any, row: Any, column: Any, target: Any) -> Any:
    """Copy the square of LANES² float32 cells at source[row, column], transposed, to target[column, row]."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source_value, top, left, target_value = arguments

        def line(kind: Any, matrix: Any, row: Any, offset: int, column: Any) -> Any:
            place = [builder.add(row, row.type(offset)), column]
            array = context.make_array(kind)(context, builder, matrix)
            return _address(builder, cgutils.get_item_pointer(context, builder, kind, array, place))

        lines = [builder.load(line(source, source_value, top, offset, left), align=4) for offset in range(LANES)]
        half = LANES // 2
        zips = [_INTEGERS([start + lane // 2 + lane % 2 * LANES for lane in range(LANES)]) for start in (0, half)]
        for _ in range(LANES.bit_length() - 1):  # that many perfect shuffles make a transpose
            lines = [builder.shuffle_vector(lines[i], lines[i + half], order) for i in range(half) for order in zips]
        for offset, cells in enumerate(lines):
            builder.store(cells, line(target, target_value, left, offset, top), align=4)

    return types.void(source, types.intp, types.intp, target), emit


@intrinsic
def sum_lanes(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for bit in range(LANES.bit_length() - 1):
            partners = _INTEGERS([lane ^ 1 << bit for lane in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return sums

    return VECTOR(vector), emit


@intrinsic
def square_root(typing: Any, vector: Any) -> Any:
    return VECTOR(vector), lambda context, builder, signature, arguments: _call(builder, "sqrt", *arguments)


@intrinsic
def spread(typing: Any, value: Any) -> Any:
    """One number in every lane."""
    return VECTOR(float32), lambda context, builder, signature, arguments: _spread(builder, arguments[0])


@intrinsic
def load_spread(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column] in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(builder, builder.load(_cell(context, builder, signature, arguments)))

    return VECTOR(matrix, types.intp, types.intp), emit


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""
    return VECTOR(a, b, c), lambda context, builder, signature, arguments: _call(builder, "fmuladd", *arguments)


@intrinsic
def exp2(typing: Any, exponents: Any) -> Any:
    """2 to the power of exponents that are at most about 0. The least result is 2**-100."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        exponent = _larger(builder, _FLOATS([-100.0] * LANES), arguments[0])
        rounder = _FLOATS([1.5 * 2**23] * LANES)  # adding it leaves the nearest whole number in the lowest bits
        whole = builder.fadd(exponent, rounder)
        fraction, power = builder.fsub(exponent, builder.fsub(whole, rounder)), _FLOATS([_EXP2_TERMS[0]] * LANES)
        for term in _EXP2_TERMS[1:]:
            power = _call(builder, "fmuladd", power, fraction, _FLOATS([term] * LANES))
        shifted = builder.shl(builder.bitcast(whole, _INTEGERS), _INTEGERS([23] * LANES))
        return builder.fmul(power, builder.bitcast(builder.add(shifted, _INTEGERS([127 << 23] * LANES)), _FLOATS))

    return VECTOR(exponents), emit


def _of_two(operation: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def lane_by_lane(typing: Any, a: Any, b: Any) -> Any:
        return VECTOR(a, b), lambda context, builder, signature, arguments: operation(builder, *arguments)

    return lane_by_lane


add, subtract = _of_two(ir.IRBuilder.fadd), _of_two(ir.IRBuilder.fsub)
multiply, divide, maximum = _of_two(ir.IRBuilder.fmul), _of_two(ir.IRBuilder.fdiv), _of_two(_larger)
