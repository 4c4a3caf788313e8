"""The runtime in parts, imported as it stands, with kernels that are typed in here."""

import ast
import collections
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse, special
from sklearn import linear_model as lm

import symreg
from symreg import catalog, runtime
from symreg.codegen.inline import standalone
from symreg.runtime import linear_algebra, refinement
from symreg.runtime.columns import read_dense
from symreg.runtime.curvature import Curvature, levels_for
from symreg.runtime.data import Rows
from symreg.runtime.loss import Loss
from symreg.runtime.newton import line_search
from symreg.runtime.objective import Objective
from symreg.runtime.penalty import KinkedPenalty, Penalty, PenaltyKernels
from symreg.runtime.quadratic import QuadraticObjective
from symreg.runtime.quasi_newton import QuasiNewton
from symreg.runtime.sparse import read_sparse
from symreg.runtime.subproblem import Subproblem
from symreg.runtime.working_set import WorkingSet

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # only `Model` silences NumPy


def loss_of(terms, **facts):
    return Loss(lambda z, y: terms(z, y)[0], terms, lambda z: z, lambda y: y, **facts)


SQUARES = loss_of(lambda z, y: ((z - y) ** 2 / 2, z - y, np.ones(z.shape)), is_quadratic=True)
LOGISTIC = loss_of(
    lambda z, y: (np.logaddexp(0, z) - y * z, (h := special.expit(z)) - y, h * (1 - h))
)
L1 = PenaltyKernels(
    lambda theta, lam, m: (lam * abs(theta), lam * np.copysign(1, theta + 0.0), 0 * theta),
    lambda target, step, lam, m: target - np.clip(target, -lam * step, lam * step),
    places=lambda theta, lam, m: (0 * theta,),
    is_convex=True,
)
KINDS = {
    "small": (300, np.asarray),
    "in place": (45_000, np.asarray),
    "by column": (45_000, np.asfortranarray),
    "copied": (45_000, lambda X: X.astype(np.float32)),
    "sparse": (300, sparse.csr_array),
    "sparse by column": (300, sparse.csc_array),
}


def data_of(X, y, kept=None):
    read = read_sparse if sparse.issparse(X) else read_dense
    return read(X, kept, Rows(y, None, None), True, range(X.shape[1]))


def problem(rows, columns, correlation=0.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns)) + correlation * rng.normal(size=(rows, 1)) + 1
    return X, X[:, :3] @ [1, -1, 0.5] + rng.normal(size=rows)


@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_data_is_the_same_matrix(kind, has_gaps):
    (count, convert), rng = KINDS[kind], np.random.default_rng(1)
    X, y = problem(count, 7)
    X, kept = np.round(8 * X) * (rng.random(X.shape) < 0.7), np.flatnonzero(y > -9 + 9 * has_gaps)
    data = data_of(convert(X), y[kept], kept if has_gaps else None)
    A = np.insert(X[kept], 0, 0, axis=1) + data.layout.shift
    thetas, weights = rng.normal(size=(3, 8)), rng.random(len(kept))
    gram = (A.T * weights) @ A / len(A)

    def weigh(block):
        return weights[block.place]

    def close(found, expected, digits=11):
        np.testing.assert_allclose(found, expected, atol=10.0**-digits * np.abs(expected).max())

    close(data.scores(thetas), thetas @ A.T)
    close(data.correlate(weights), weights @ A)
    close(data.gram(weigh), gram)
    close(data.gram(weigh, np.float32), gram, digits=5)
    close(data.gram_diagonal(weigh), gram.diagonal())
    close(data.gram_times(weigh, thetas[0]), gram @ thetas[0])
    close((root := data.gram_root(weigh)).T @ root, gram)
    close(data.by_row(lambda b: b.mapped(np.abs).scores(thetas[0])), np.abs(A) @ thetas[0])
    close(data.select(np.array([0, 2, 5])).scores(thetas[0, :3]), A[:, [0, 2, 5]] @ thetas[0, :3])
    if count < 1_000:
        close(data.outer(np.arange(8.0), np.float64), (A * np.arange(8)) @ A.T)


@pytest.mark.parametrize("kind", KINDS)
def test_a_huge_cell_sets_neither_the_centre_nor_the_unit_of_its_column(kind):
    count, convert = KINDS[kind]
    X, y = problem(count, 7)
    X[0, 2], X[:, 4] = 1e15, 0.1
    layout = data_of(convert(X), y).layout
    assert 0.3 < layout.scale[3] < 3 and abs(layout.shift[3]) < 2
    assert layout.live.tolist() == [True] * 5 + [False] + [True] * 2


def test_a_stack_of_thetas_gives_what_each_gives_alone():
    X, y = problem(20_000, 20)
    penalty, thetas = KinkedPenalty(L1, 1.0), np.random.default_rng(0).normal(size=(3, 21)).round()
    objective, lams = Objective(data_of(X, 1.0 * (y > 0)), LOGISTIC, penalty, True), [0.3, 0.2, 0.1]
    stack = objective.at_strength(np.array(lams)[:, None]).at(thetas)
    for k, lam in enumerate(lams):
        alone = objective.at_strength(lam).at(thetas[k])
        assert stack.value[k] == pytest.approx(alone.value, rel=1e-13)
        np.testing.assert_allclose(stack.violations[k], alone.violations, atol=1e-13)


def test_a_quadratic_summary_gives_points_with_no_pass_over_the_data(monkeypatch):
    X, y = problem(200, 5)
    objective = QuadraticObjective(data := data_of(X, y), SQUARES, Penalty(), True)
    expected = objective.at(theta := np.linspace(0, 1, 6))
    objective.loss_hessian(objective.at(np.zeros(6)), lambda block: np.ones(200))
    monkeypatch.setattr(data, "each", None)
    for found, truth in zip(objective.at(theta).loss, expected.loss, strict=True):
        np.testing.assert_allclose(found, truth, rtol=1e-12)


@pytest.mark.parametrize("overshoot", [1, 50, 1e12])
def test_the_line_search_goes_down_however_long_the_step(overshoot):
    X, y = problem(200, 5)
    objective = Objective(data_of(X, 1.0 * (y > 0)), LOGISTIC, Penalty(), True)
    point = objective.at(np.zeros(6))
    following, length = line_search(objective, point, -overshoot * point.gradient)
    assert following.value < point.value and (length == 1) == (overshoot == 1)
    assert line_search(objective, point, point.gradient) == (point, 0)


def test_a_larger_problem_starts_from_a_rougher_hessian():
    def first_level(*shape):
        X, y = problem(*shape)
        return levels_for(Objective(data_of(X, y), LOGISTIC, Penalty(), True), 1e-4, 1)[0]

    assert first_level(500, 10).error == 0
    assert 0 < first_level(60_000, 60).rows < 60_000


def test_newton_steps_give_scikit_learn_s_logistic_fit():
    X, y = problem(500, 6, correlation=2)
    objective = Objective(data_of(X, 1.0 * (y > 0)), LOGISTIC, Penalty(), True)
    outcome = QuasiNewton().minimize(objective, objective.at(np.zeros(7)), 1e-10, 20)
    peer = lm.LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-12).fit(X, y > 0)
    assert outcome.converged
    theta = objective.layout.centred(outcome.point.theta, -1)
    np.testing.assert_allclose(theta, np.append(peer.intercept_, peer.coef_), rtol=1e-7)


@pytest.mark.parametrize("shape", [(300, 30), (900, 450), (60, 500)])
@pytest.mark.parametrize("correlation", [0, 2])
def test_a_working_set_gives_the_lasso_of_least_angle_regression(shape, correlation):
    X, y = problem(*shape, correlation)
    objective = QuadraticObjective(data_of(X, y), SQUARES, KinkedPenalty(L1, 0.03), True)
    outcome = WorkingSet().minimize(objective, objective.at(np.zeros(shape[1] + 1)), 1e-10, 50)
    assert outcome.converged
    peer = lm.LassoLars(alpha=0.03, max_iter=5_000).fit(X, y)
    np.testing.assert_allclose(outcome.point.theta[1:], peer.coef_, atol=1e-8)


def test_one_subproblem_solves_a_stack_of_lassos():
    X, y = problem(300, 30, correlation=2)
    objective, lams = Objective(data_of(X, y), SQUARES, Penalty(), True), np.array([[0.3], [0.01]])
    model = Subproblem(
        objective, Curvature(objective, 1e-9, 1), point := objective.at(np.zeros(31))
    )
    now = np.zeros((2, 31)), np.tile(point.gradient, (2, 1))
    thetas = model.minimize(KinkedPenalty(L1, lams), now, np.full((2, 31), 1e-11))
    for theta, (lam,) in zip(thetas, lams, strict=True):
        np.testing.assert_allclose(theta[1:], lm.LassoLars(alpha=lam).fit(X, y).coef_, atol=1e-8)


@pytest.mark.parametrize("size", [5, 130])
def test_inverses_and_conjugate_gradients_agree_with_lapack(size):
    X = problem(3 * size, size)[0] * np.logspace(-5, 5, size)
    gram, ridge, target = X.T @ X, np.ones(size), X[0]
    expected = np.linalg.solve(gram + np.diag(ridge), target)
    inverse, condition = linear_algebra.invert(gram, ridge)
    factor = linear_algebra.factorize(gram, ridge)[0]
    iterated, is_solved = linear_algebra.conjugate_gradients(
        lambda v: gram @ v + v, lambda v: v / (gram.diagonal() + 1), target, 1e-13, 500
    )
    assert is_solved and condition < 1e3
    for found in (inverse @ target, factor.T @ factor @ target, iterated):
        np.testing.assert_allclose(found, expected, rtol=1e-5)
    assert linear_algebra.invert(np.ones((size, size)))[1] > 1e14


def test_sums_and_products_in_twice_the_precision_lose_nothing():
    product, error = refinement.exact_product(np.array(2.0**30 + 1), np.array(2.0**30 - 1))
    assert int(product) + int(error) == 2**60 - 1
    assert sum(refinement.exact_sum(np.array([[1e20], [3.0], [-1e20]]))) == 3


def test_inlining_takes_only_what_is_used():
    source = standalone("from symreg.runtime.layout import Layout\n\nsize = Layout.size_of\n")
    exec(source, namespace := {})
    assert "symreg" not in source and "def describe" not in source and "EPSILON" not in source
    assert namespace["size"](namespace["Layout"](0, np.ones(2), 0, 0), [3, -4]) == 7


def test_no_two_modules_define_one_name():
    names = collections.Counter(symreg.solver("lasso").__all__[4:])
    for path in Path(runtime.__file__).parent.rglob("*.py"):
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.Assign):
                names.update(n.id for n in ast.walk(node.targets[0]) if isinstance(n, ast.Name))
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                names[node.name] += 1
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize(("name", "limit"), [("logistic", 1_650), ("lasso", 2_000)])
def test_a_generated_module_stays_short(name, limit):
    assert len(symreg.generate(name).splitlines()) <= limit


def test_a_module_holds_only_the_methods_that_its_model_needs():
    held = {
        "linear": {"QuasiNewton"},
        "ridge": {"QuasiNewton", "FewRows"},
        "lasso": {"WorkingSet"},
        "logistic": {"QuasiNewton", "RunawayGuard"},
        "logistic_l2": {"QuasiNewton", "FewRows", "RunawayGuard"},
    }
    solvers = {"InteriorPoint", "WithinDomain", "SaddleEscape"}.union(*held.values())
    for name, (model, penalty) in catalog.DOCUMENTED.items():
        assert solvers & set(vars(symreg.solver(model, penalty=penalty))) == held[name]
