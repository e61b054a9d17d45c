"""A kernel runs uncompiled when Python calls it, which is enough to check its arithmetic."""

import numpy as np
import pytest

from lavbridge.kernels import linalg


def positive_definite(n, rank=None):
    root = np.random.default_rng(n).standard_normal((n, rank or n + 2))
    return root @ root.T


@pytest.mark.parametrize("n", [1, 2, 7])
def test_inverse_and_determinant_of_the_leading_part(n):
    a, padded = positive_definite(n), np.full((9, 9), np.nan)
    padded[:n, :n] = a
    assert linalg.invert_positive(padded, n) == pytest.approx(np.linalg.slogdet(a)[1])
    np.testing.assert_allclose(padded[:n, :n], np.linalg.inv(a))


def test_determinant_survives_extreme_units():
    assert linalg.cholesky(np.eye(40) * 1e-30, 40) == pytest.approx(40 * np.log(1e-30))


def test_singular_matrix_is_signalled():
    assert np.isnan(linalg.cholesky(positive_definite(5, rank=3), 5))


def test_semidefinite_root_reproduces_a_singular_matrix():
    a = positive_definite(6, rank=3)
    root = a.copy()
    linalg.semidefinite_cholesky(root, 6)
    np.testing.assert_allclose(root @ root.T, a, atol=1e-6)


def test_general_solve_pivots():
    a, b = np.array([[0.0, 2.0, 1.0], [1.0, 0.0, 3.0], [4.0, 1.0, 0.0]]), np.eye(3)
    assert linalg.solve_general(a.copy(), b) == pytest.approx(np.linalg.slogdet(a)[1])
    np.testing.assert_allclose(b, np.linalg.inv(a))
