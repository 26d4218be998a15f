"""A vector type for numba kernels, as wide as the processor's.

numba's own vectoriser keeps accumulators in memory. With an explicit vector they stay in
registers, and LLVM lowers it to whatever the processor has: AVX-512, AVX2 or NEON.
Indices are flat, and nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import models, overload, register_model

# Typed loosely: numba supplies the first argument, which a type checker would ask for.
intrinsic: Any = extending.intrinsic

# Those that numba compiles for, which its settings may narrow.
_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
LANES = 16 if "+avx512bw" in _FEATURES else 8  # Any wider, and sums would not fit in the registers.
RUN = 32  # Neighbouring numbers that the bits of one word stand for.
_CACHE_LINE = 64


class Vector(types.Type):
    """The numba type of ``LANES`` numbers."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"mlsp.Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


def aligned_zeros(shape: tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def _address(
    context: Any, builder: Any, array_type: Any, array: Any, index: Any, lanes: int = LANES
) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = ir.VectorType(context.get_value_type(array_type.dtype), lanes)
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def _repeated(builder: Any, scalar: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), lanes)(None))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """``array.flat[index : index + LANES]``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, *args)
        return builder.load(address, align=array.dtype.bitwidth // 8)

    return Vector(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """``array.flat[index : index + LANES] = value``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, array, *args[:2])
        builder.store(args[2], address, align=array.dtype.bitwidth // 8)

    return types.none(array, types.intp, Vector(array.dtype)), generate


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    """The scalar in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeated(builder, args[0], LANES)

    return Vector(scalar)(scalar), generate


@intrinsic
def convert(_: Any, value: Any, dtype: Any) -> Any:
    """Integers or float64 as float32, or floats as integers, without their fractions."""
    wanted = dtype.instance_type

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        to_float = builder.sitofp if value.dtype in types.integer_domain else builder.fptrunc
        change = builder.fptosi if wanted in types.integer_domain else to_float
        return change(args[0], context.get_value_type(signature.return_type))

    return Vector(wanted)(value, dtype), generate


@intrinsic
def plus_pair_products(_: Any, sums: Any, left: Any, right: Any) -> Any:
    """Each int32 lane of ``left`` and ``right`` holds two int16. Adds both products to ``sums``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide, pairs = args[0].type, ir.VectorType(ir.IntType(16), 2 * LANES)
        factors = [builder.bitcast(factor, pairs) for factor in args[1:]]
        if "+avx2" in _FEATURES:  # One instruction, which LLVM does not find by itself.
            name = "llvm.x86.avx512.pmaddw.d.512" if LANES == 16 else "llvm.x86.avx2.pmadd.wd"
            kind = ir.FunctionType(wide, [pairs, pairs])
            multiply = cgutils.get_or_insert_function(builder.module, kind, name)
            return builder.add(args[0], builder.call(multiply, factors))
        result = args[0]
        for half in range(2):
            order = wide(list(range(half, 2 * LANES, 2)))
            halves = (builder.shuffle_vector(factor, factor, order) for factor in factors)
            result = builder.add(result, builder.mul(*(builder.sext(h, wide) for h in halves)))
        return result

    return sums(sums, left, right), generate


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums, width = args[0], LANES
        while width := width // 2:
            order = ir.VectorType(ir.IntType(32), LANES)([lane ^ width for lane in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, order))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return value.dtype(value), generate


@intrinsic
def if_greater(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """``np.where(left > right, then, otherwise)``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", args[0], args[1]), args[2], args[3])

    return then(left, right, then, otherwise), generate


@intrinsic
def bits_above(_: Any, array: Any, index: Any, limit: Any) -> Any:
    """``array.flat[index : index + RUN] > limit``, with the first as the lowest bit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1], RUN)
        values = builder.load(address, align=array.dtype.bitwidth // 8)
        is_above = builder.fcmp_ordered(">", values, _repeated(builder, args[2], RUN))
        return builder.bitcast(is_above, ir.IntType(RUN))

    return types.uint32(array, types.intp, array.dtype), generate


@intrinsic
def add_at_bits(_: Any, array: Any, index: Any, bits: Any, value: Any) -> Any:
    """``array.flat[index : index + RUN][bits] += value``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], RUN)
        size = array.dtype.bitwidth // 8
        is_chosen = builder.bitcast(args[2], ir.VectorType(ir.IntType(1), RUN))
        added = _repeated(builder, args[3], RUN)
        added = builder.select(is_chosen, added, added.type(None))
        builder.store(builder.fadd(builder.load(address, align=size), added), address, align=size)

    return types.none(array, types.intp, types.uint32, array.dtype), generate


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest bit that is set in a uint64."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.uint64), generate


def _define(python_operator: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args, flags=("contract",))

        return left(left, right), generate

    @overload(python_operator)
    def on_vectors(left: Any, right: Any) -> Any:
        if isinstance(left, Vector) and left == right:

            def implementation(left: Any, right: Any) -> Any:
                return apply(left, right)

            return implementation
        return None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
