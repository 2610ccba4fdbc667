"""The two innermost loops: a layer's product, and the search for the words that two rows share.

They are written in LLVM's vector instructions, which suit any processor. From plain loops, Numba
makes code that stores every partial result, and that tests the inputs one at a time.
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
_INDEX, _LANE = ir.IntType(64), ir.IntType(32)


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


@intrinsic  # type: ignore[untyped-decorator]
def find_among(_: Any, ours: Any, theirs: Any) -> Any:
    """Return a bit for each of `ours` that is among `theirs`. Both are uint32 fields of records."""
    [count] = ours.shape

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        one, other = (context.make_array(ours)(context, builder, each).data for each in values)
        vector = builder.load(_vector_at(builder, one, _INDEX(0), count), align=4)
        found = ir.VectorType(ir.IntType(1), count)(None)
        for slot in range(count):
            value = _repeated(builder, builder.load(builder.gep(other, [_INDEX(slot)])), count)
            found = builder.or_(found, builder.icmp_unsigned("==", vector, value))
        return builder.zext(builder.bitcast(found, ir.IntType(count)), _INDEX)

    return types.int64(ours, ours), generate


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


def _vector_at(builder: Any, numbers: Any, offset: Any, count: int) -> Any:
    vector = ir.VectorType(numbers.type.pointee, count)
    return builder.bitcast(builder.gep(numbers, [offset]), vector.as_pointer())


def _repeated(builder: Any, value: Any, count: int) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, count)(None), value, _LANE(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_LANE, count)([0] * count))
