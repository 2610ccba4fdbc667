"""The product of a row of inputs and a layer's weights, which is most of a network's work.

It is written in LLVM's vector instructions, which suit any processor. From plain loops, Numba
makes code that stores every partial sum, and that tests the inputs one at a time.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

#: So many sums fit in a processor's registers, and so many inputs are tested at once.
_SUMS, _INPUTS = 96, 64
#: The length of a vector. LLVM splits one whose length is not a power of 2 into single numbers.
_LANES = 16
_FLOAT, _INDEX, _LANE = ir.FloatType(), ir.IntType(64), ir.IntType(32)


@intrinsic  # type: ignore[untyped-decorator]
def add_product(_: Any, sums: Any, inputs: Any, row: Any, weights: Any) -> Any:
    """Add relu(inputs[row]) @ weights to sums[row]. `weights` is a field of a record."""
    if not all(each.layout == "C" and each.dtype == types.float32 for each in (sums, inputs)):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def start_of(argument: int, index: Any) -> Any:
            kind = signature.args[argument]
            array = context.make_array(kind)(context, builder, values[argument])
            return cgutils.get_item_pointer(context, builder, kind, array, [index, _INDEX(0)])

        to, given, matrix = start_of(0, values[2]), start_of(1, values[2]), start_of(3, _INDEX(0))
        for first in range(0, weights.shape[1], _SUMS):
            _add_columns(builder, to, given, matrix, weights.shape, first)

    return types.void(sums, inputs, types.int64, weights), generate


def _add_columns(
    builder: Any, sums: Any, inputs: Any, weights: Any, shape: tuple[int, int], first: int
) -> None:
    """Build the code for up to _SUMS columns, from `first` on."""
    height, width = shape
    places, totals = {}, {}
    for column in range(first, min(first + _SUMS, width), _LANES):
        places[column] = _vector_at(builder, sums, _INDEX(column), min(_LANES, width - column))
        totals[column] = cgutils.alloca_once_value(builder, builder.load(places[column], align=4))
    for start in range(0, height, _INPUTS):
        for index in _each_positive(builder, inputs, start, min(_INPUTS, height - start)):
            value = builder.load(builder.gep(inputs, [index]))
            line = builder.gep(weights, [builder.mul(index, _INDEX(width))])
            for column, total in totals.items():
                count = min(_LANES, width - column)
                factors = builder.load(_vector_at(builder, line, _INDEX(column), count), align=4)
                term = builder.fmul(_repeated(builder, value, count), factors, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
    for column, total in totals.items():
        builder.store(builder.load(total), places[column], align=4)


def _each_positive(builder: Any, given: Any, start: int, count: int) -> Any:
    """Build a loop over the indices of positive inputs. It yields once, for the loop's body."""
    block = builder.load(_vector_at(builder, given, _INDEX(start), count), align=4)
    bits = builder.bitcast(builder.fcmp_ordered(">", block, block.type(None)), ir.IntType(count))
    left = cgutils.alloca_once_value(builder, builder.zext(bits, _INDEX))
    test, body, done = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    builder.cbranch(builder.icmp_unsigned("!=", mask := builder.load(left), _INDEX(0)), body, done)
    builder.position_at_end(body)
    yield builder.add(builder.cttz(mask, cgutils.true_bit), _INDEX(start))
    builder.store(builder.and_(mask, builder.sub(mask, _INDEX(1))), left)  # Clear the lowest bit.
    builder.branch(test)
    builder.position_at_end(done)


def _vector_at(builder: Any, floats: Any, offset: Any, count: int) -> Any:
    return builder.bitcast(builder.gep(floats, [offset]), ir.VectorType(_FLOAT, count).as_pointer())


def _repeated(builder: Any, value: Any, count: int) -> Any:
    vector = builder.insert_element(ir.VectorType(_FLOAT, count)(None), value, _LANE(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_LANE, count)([0] * count))
