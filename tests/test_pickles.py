import array
import copy
import pickle
from operator import attrgetter

import numpy as np
import pickled
import pytest
import scipy.sparse.linalg
from helpers import ROOT

import tercet as tc
from tercet import ops

X = np.cos(np.arange(8.0))


def cloned(value):
    return pickle.loads(pickle.dumps(value))


@pytest.fixture(params=["now", "format 1"], scope="module")
def restored(request):
    if request.param == "now":
        return cloned(pickled.everything())
    return pickle.loads((ROOT / "tests" / "stored" / "objects-1.pickle").read_bytes())


def test_operators_come_back(restored):
    for name, operator in pickled.operators().items():
        back = restored[0][name]
        assert (type(back), back.domain, back.codomain) == (
            type(operator),
            operator.domain,
            operator.codomain,
        )
        np.testing.assert_allclose(back @ X, operator @ X, rtol=1e-13, atol=1e-13)


def test_media_and_tables_come_back(restored):
    for medium, back in zip(pickled.media(), restored[1], strict=True):
        np.testing.assert_array_equal(*(pickled.propagated(own).field for own in (medium, back)))
    assert restored[3](0.25) == 0.5


def test_results_come_back(restored):
    for (result, name, exact), back in zip(pickled.results(), restored[2], strict=True):
        assert type(back) is type(result)
        assert np.all(getattr(back, "success", True))
        if name != "args":
            np.testing.assert_allclose(getattr(back, name), exact, atol=1e-6)
    assert restored[2][-1].results == [1, None]


def test_functions_and_classes_are_found_under_the_modules_that_they_were_stored_with():
    stored = pickle.loads((ROOT / "tests" / "stored" / "names-1.pickle").read_bytes())
    assert len(stored) > 100
    assert [name for name, found in stored.items() if found is not attrgetter(name)(tc)] == []


def test_a_later_format_is_named():
    with pytest.raises(ValueError, match="format 2, by a later Tercet"):
        tc._pickles.restore(2, "tb.Model")


def test_an_operator_keeps_the_arrays_that_it_was_made_from():
    d, indices = np.ones(8), [0, 1]
    a = ops.Restriction(8, indices) @ ops.Diagonal(d)
    d[:], indices[0] = 7, 5
    np.testing.assert_array_equal(cloned(a) @ X, X[:2])


def test_types_functions_and_buffers_are_arguments_too():
    d = array.array("f", [1, 2])
    a = ops.Elementwise(2, np.poly1d([1, 0, 1]), dtype=np.float32) @ ops.Diagonal(d)
    d[0] = 100
    assert a.dtype == np.float32
    np.testing.assert_array_equal(cloned(a) @ [1, 1], [2, 5])


def test_an_adjoint_stays_a_view():
    matrix = tc.sparse.Matrix([[0, 1j]])
    adjoint, own = cloned((matrix.H, matrix))
    own.set_values([2j])
    np.testing.assert_array_equal(adjoint.toarray(), [[0], [-2j]])


@pytest.mark.parametrize("clone", [cloned, copy.deepcopy])
def test_what_is_pickled_together_still_follows(clone):
    matrix, lbfgs = tc.sparse.Matrix(2 * np.eye(8)), ops.LBFGS(8)
    jacobi = tc.solvers.Preconditioner(matrix)
    matrix.set_values(np.full(8, 4.0))
    own, inverse, memory, product = clone((matrix, jacobi, lbfgs, lbfgs @ jacobi @ matrix))
    np.testing.assert_allclose(product @ X, 2 * X)
    own.set_values(np.full(8, 6.0))
    np.testing.assert_allclose(product @ X, 3 * X)
    inverse.refactor()
    memory.update(X, 4 * X)
    np.testing.assert_allclose(product @ X, X / 4)
    np.testing.assert_allclose(jacobi @ matrix @ X, 2 * X)


def test_a_long_sum_pickles():
    total = sum(ops.Roll(8, shift) for shift in range(2000))
    np.testing.assert_allclose(cloned(total) @ X, np.full(8, 250 * X.sum()))


def test_a_jacobian_of_what_has_changed_is_refused():
    matrix = tc.sparse.Matrix(np.eye(8))
    slope = (ops.Elementwise(8, np.sin) @ matrix).jacobian(X)
    matrix.set_values(np.full(8, 2.0))
    with pytest.raises(TypeError, match="changed since"):
        pickle.dumps(slope)


class Scaled(ops.LinearOperator):
    def __init__(self, factor):
        self.factor = factor
        super().__init__((8, 8), self.times, self.times)

    def times(self, x):
        return self.factor * x


def test_a_users_own_operators_pickle():
    foreign = ops.aslinearoperator(scipy.sparse.linalg.aslinearoperator(3 * np.eye(8)))
    np.testing.assert_allclose(cloned(Scaled(2) + foreign) @ X, 5 * X)
    back = cloned(Scaled(2))
    back.factor = 4
    np.testing.assert_allclose(back.H @ X, 4 * X)


def test_an_operator_leaves_its_device_behind(vulkan):
    a = ops.Diagonal(tc.asarray(X, backend="vulkan")) @ ops.Identity(8, backend="vulkan")
    assert (a.backend, cloned(a).backend) == ("vulkan", None)
    np.testing.assert_allclose(cloned(a) @ X, X * X)
    with pytest.raises(TypeError, match="numpy"):
        pickle.dumps(tc.asarray(X, backend="vulkan"))


class Sheet(tc.tb.Model):
    __slots__ = ("strain",)

    def __init__(self, strain):
        super().__init__([[0]], [[[strain]]])
        self.strain = strain


class Stiffness(tc.sparse.Matrix):
    pass


class Curve(tc.Table):
    pass


class Sphere(tc.planewave.Basis):
    pass


class Glass(tc.optics.Raman):
    pass


@pytest.mark.parametrize("clone", [cloned, copy.copy, copy.deepcopy])
@pytest.mark.parametrize(
    ("make", "probe"),
    [
        (lambda: Sheet(2.0), lambda own: own.bands([0.0])[0] * own.strain / 2),
        (lambda: tc.tb.Model([[0]], [[[2.0]]]), lambda own: own.hoppings[0, 0, 0]),
        (lambda: Stiffness([[2.0]]), lambda own: (own.H @ [1.0])[0]),
        (lambda: Curve([[0, 1]], [0, 4]), lambda own: own(0.5)),
        (lambda: Sphere([[0, 0, 0], [0, 0, 1]]), len),
        (lambda: Glass(0.2, 12e-15, 32e-15), lambda own: 10 * own._fraction),
    ],
)
def test_a_users_class_and_attributes_come_back(make, probe, clone):
    own = make()
    probe(own)
    own.name, own._itself_again = "mine", own
    back = clone(own)
    assert (type(back), back.name, probe(back)) == (type(own), "mine", 2)
    assert back._itself_again is (own if clone is copy.copy else back)


def test_new_hoppings_keep_a_users_class_and_attributes():
    changed = Sheet(2.0).with_hoppings([[[3.0]]])
    assert (type(changed), changed.strain, changed.hoppings[0, 0, 0]) == (Sheet, 2, 3)


def test_a_subclass_may_take_its_state_from_its_dict():
    model, matrix = Forgetful([[0]], [[[2.0]]]), ForgetfulMatrix([[2.0]])
    for own in (model, matrix):
        own.name, own.cache = "mine", "large"
        assert (cloned(own).name, hasattr(cloned(own), "cache")) == ("mine", False)
    assert cloned(model).bands([0.0]) == cloned(matrix) @ [1.0] == 2


class Forgetful(tc.tb.Model):
    def __getstate__(self):
        return {name: own for name, own in self.__dict__.items() if name != "cache"}

    def __setstate__(self, state):
        self.__dict__ = state


class ForgetfulMatrix(tc.sparse.Matrix):
    __getstate__ = Forgetful.__getstate__
