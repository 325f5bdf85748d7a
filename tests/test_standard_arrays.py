"""Creation, indexing, rearranging, reductions, sorting and products, against array-api-strict."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from standard import (
    ALL,
    FLOATING,
    INTEGERS,
    NUMERIC,
    ORDERED,
    REALS,
    arrays,
    assert_agrees,
    axes_of,
    axis_of,
    check,
    same,
    seeded,
    shapes,
)

import tercet as tc


def drawn(test):
    return seeded(given(data=st.data())(test))


@drawn
def test_creation(backend, data):
    shape, name = data.draw(shapes()), data.draw(st.sampled_from(ALL))
    start, stop, step = (data.draw(st.integers(-9, 9)) for _ in range(3))
    rows, columns = data.draw(shapes(2, 2))
    endpoint = data.draw(st.booleans())

    def call(xp, x):
        dtype = getattr(xp, name)
        return (
            *(xp.zeros(shape, dtype=dtype), xp.ones(shape, dtype=dtype), xp.zeros(shape)),
            *(xp.full(shape, value) for value in (True, start, 0.5, 1j)),
            *(xp.zeros_like(x), xp.ones_like(x, dtype=dtype), xp.full_like(x, 7)),
            *(xp.empty(0, dtype=dtype), xp.empty_like(x[:0, ...])),
            xp.arange(start, stop, step or 1),
            xp.arange(start / 2, stop, step / 4 or 1, dtype=xp.float32),
            xp.linspace(start, stop, rows + columns, endpoint=endpoint),
            xp.linspace(start * 1j, stop, rows),
            xp.eye(rows, columns, k=step, dtype=dtype),
            *(xp.tril(x, k=step), xp.triu(x, k=step), xp.asarray([[True], [False]])),
            *(xp.asarray([1, 2]), xp.asarray([1, 2], dtype=xp.uint8), xp.asarray(x, copy=True)),
        )

    check(backend, call, data.draw(arrays(NUMERIC, shapes(2, 3, 1))))
    vectors = [np.arange(length) for length in shape]
    same(backend, "meshgrid", *vectors, indexing=data.draw(st.sampled_from(["xy", "ij"])))


@drawn
def test_rearranging(backend, data):
    x = data.draw(arrays(ALL, shapes(1, 4)))
    axis, other, axes = data.draw(axis_of(x)), data.draw(axis_of(x)), data.draw(axes_of(x))
    order = tuple(data.draw(st.permutations(range(x.ndim))))
    shift, counts = data.draw(st.integers(-9, 9)), data.draw(shapes())

    def call(xp, x):
        turned = xp.permute_dims(x, order)
        wider = xp.expand_dims(x, axis=axis)
        return (
            *(turned, xp.reshape(turned, x.shape), xp.reshape(x, (x.size,), copy=True)),
            *(wider, xp.squeeze(wider, axis=axis), xp.matrix_transpose(wider), wider.mT),
            *(xp.flip(x, axis=axes), xp.moveaxis(x, axis, other), *xp.unstack(x, axis=axis)),
            *(xp.broadcast_to(x, (2, *x.shape)), *xp.broadcast_arrays(x[None, ...], x)),
            *(xp.roll(x, shift), xp.roll(x, (shift, 1), axis=(axis, other)), xp.tile(x, counts)),
            *(xp.repeat(x, 2), xp.repeat(x, xp.arange(x.shape[axis]) % 3, axis=axis)),
            *(xp.concat([x, x], axis=axis), xp.concat([x, turned], axis=None)),
            xp.stack([x, x], axis=other),
        )

    check(backend, call, x)


@pytest.mark.parametrize(
    ("name", "dtypes"),
    [
        *((name, NUMERIC) for name in ("sum", "prod")),
        *((name, ALL) for name in ("any", "all", "count_nonzero")),
        *((name, REALS) for name in ("std", "var")),
        *((name, ORDERED) for name in ("min", "max")),
        ("mean", FLOATING),
    ],
)
@drawn
def test_reductions(backend, name, dtypes, data):
    x = data.draw(arrays(dtypes, shapes(side=int(name in ("min", "max")))))
    options = {"axis": data.draw(axes_of(x)), "keepdims": data.draw(st.booleans())}
    if name in ("std", "var"):
        options["correction"] = data.draw(st.sampled_from([0, 0.5]))
    same(backend, name, x, **options)


@drawn
def test_running_sums_products_and_differences(backend, data):
    x = data.draw(arrays(NUMERIC, shapes(1) | st.tuples(st.integers(0, 40))))
    axis, initial = data.draw(axis_of(x)), data.draw(st.booleans())
    for name in ("cumulative_sum", "cumulative_prod"):
        same(backend, name, x, axis=axis, include_initial=initial)
    order = data.draw(st.integers(1, 3))
    check(backend, lambda xp, x: xp.diff(x, axis=axis, n=order, prepend=x if initial else None), x)
    whole = data.draw(arrays(INTEGERS))
    check(backend, lambda xp, x: (xp.sum(x, dtype=xp.int16), xp.prod(x, dtype=xp.uint8)), whole)


@drawn
def test_sorting_and_searching(backend, data):
    x = data.draw(arrays(ORDERED, shapes(1, side=1) | st.tuples(st.integers(1, 300))))
    axis, descending = data.draw(axis_of(x)), data.draw(st.booleans())
    for name in ("sort", "argsort"):
        same(backend, name, x, axis=axis, descending=descending)
    for name in ("argmin", "argmax"):
        same(backend, name, x, axis=data.draw(st.sampled_from([None, axis])), keepdims=descending)
    side, wanted = "right" if descending else "left", data.draw(arrays([x.dtype.name], shapes(1)))
    same(backend, "searchsorted", np.sort(x, None), wanted, side=side)
    check(backend, lambda xp, x, v: xp.searchsorted(x, v, sorter=xp.argsort(x)), x.ravel(), wanted)


@drawn
def test_sets_and_nonzero(backend, data):
    x = data.draw(arrays(ALL, shapes(1)))
    for name in ("unique_all", "unique_counts", "unique_inverse", "nonzero"):
        same(backend, name, x)
    check(
        backend, lambda xp, x: xp.unique_all(x).values if xp is not tc else xp.unique_values(x), x
    )


@drawn
def test_taking(backend, data):
    x = data.draw(arrays(ALL, shapes(1, side=1)))
    axis = data.draw(axis_of(x))
    places = st.integers(-x.shape[axis], x.shape[axis] - 1)
    same(
        backend,
        "take",
        x,
        data.draw(hnp.arrays("int32", st.integers(0, 6), elements=places)),
        axis=axis,
    )
    shape = [*x.shape]
    shape[axis] = 3
    same(
        backend,
        "take_along_axis",
        x,
        data.draw(hnp.arrays("int64", tuple(shape), elements=places)),
        axis=axis,
    )


@drawn
def test_products(backend, data):
    dtype = [data.draw(st.sampled_from(NUMERIC))]
    sizes = data.draw(
        hnp.mutually_broadcastable_shapes(signature=np.matmul.signature, min_side=0, max_side=4)
    )
    a, b = (data.draw(arrays(dtype, shape, tame=True)) for shape in sizes.input_shapes)
    same(backend, "matmul", a, b)
    check(backend, lambda xp, a, b: a @ b, a, b)
    same(backend, "vecdot", a, a[(slice(0, 1),) * (a.ndim - 1)] + 1)
    same(backend, "tensordot", a, b, axes=((-1,), (-2 if b.ndim > 1 else 0,)))
    same(backend, "tensordot", a, a, axes=data.draw(st.sampled_from([0, a.ndim])))


@st.composite
def keys(draw, shape):
    """Return an index of NumPy's, with slices, integers, arrays of them and masks in any order."""
    items, axis, length = [], 0, draw(st.integers(1, 3))
    while axis < len(shape) and draw(st.integers(0, 5)):
        extent, kind = shape[axis], draw(st.sampled_from("sssiaamn"))
        places = st.integers(-extent, extent - 1)
        if kind == "m":
            mask = np.zeros(shape[axis : axis + draw(st.integers(1, 2))], bool)
            mask.flat[
                draw(st.permutations(range(mask.size)))[: length if mask.size >= length else 1]
            ] = True
            items.append(mask)
        else:
            sizes = st.sampled_from([(length,), (2, 1), ()])
            choices = {"s": st.slices(extent), "i": places, "n": st.none()}
            items.append(draw(choices.get(kind, hnp.arrays("int64", sizes, elements=places))))
        axis += items[-1].ndim if kind == "m" else kind != "n"
    return (*items, ...) if draw(st.booleans()) else tuple(items)


@pytest.mark.parametrize("are_resident", [False, True])
@given(data=st.data())
@settings(seeded, max_examples=4 * seeded.max_examples)
def test_any_index_reads_and_writes_as_in_numpy(backend, are_resident, data):
    x = data.draw(arrays(ALL, shapes(1, 4, side=1)))
    key = data.draw(keys(x.shape))
    own = tuple(
        tc.asarray(item, backend=backend) if are_resident and isinstance(item, np.ndarray) else item
        for item in key
    )
    a = tc.asarray(x.T.copy(), backend=backend).T
    assert_agrees(a[own], x[key], backend)
    value = data.draw(arrays([x.dtype.name], x[key].shape[data.draw(st.integers(0, 2)) :]))
    a[own] = x[key] = value
    assert_agrees(a, x, backend)


@pytest.mark.parametrize(
    ("subscripts", "sizes"),
    [
        ("ij,jk", [(2, 3), (3, 4)]),
        ("ba", [(2, 3)]),
        ("ii", [(3, 3)]),
        ("iij->ji", [(3, 3, 2)]),
        ("i,j", [(2,), (3,)]),
        ("ij,ij->", [(2, 3), (2, 3)]),
        ("...ij, ...j -> ...i", [(5, 1, 2, 3), (4, 3)]),
        ("kia,kij,kjb->kab", [(4, 3, 2), (4, 3, 3), (4, 3, 2)]),
        ("ij,jk,kl,li", [(2, 3), (3, 4), (4, 5), (5, 2)]),
        ("ij,j->ij", [(2, 1), (3,)]),
        ("ij,jk->ik", [(2, 0), (0, 3)]),
        (",i...->...", [(), (2, 3)]),
        ("aB,Bc,x->ca", [(2, 3), (3, 4), (5,)]),
    ],
)
@pytest.mark.parametrize("dtype", ["complex128", "float32", "int8", "bool"])
@settings(seeded, max_examples=2)
@given(data=st.data())
def test_einsum_is_numpys(backend, subscripts, sizes, dtype, data):
    operands = [data.draw(arrays([dtype], shape, tame=True)) for shape in sizes]
    found = np.einsum(subscripts, *(tc.asarray(operand, backend=backend) for operand in operands))
    assert_agrees(found, np.einsum(subscripts, *operands), backend)
