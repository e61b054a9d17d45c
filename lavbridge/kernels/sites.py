"""Inverts one covariance matrix many times over, with each row's own noise and holes."""

from lavbridge.arrays import Bools, Floats
from lavbridge.kernels.jit import entry
from lavbridge.kernels.linalg import invert_positive


@entry
def invert_with_noise(
    cov: Floats, noise: Floats, seen: Bools, precision: Floats, log_determinant: Floats
) -> None:
    """For each row, the inverse and log determinant of cov + diag(noise) on the cells that it has.

    The inverse is zero in the other cells.
    """
    p = cov.shape[0]
    for r in range(noise.shape[0]):
        matrix = precision[r]
        for i in range(p):
            for j in range(i):
                matrix[i, j] = cov[i, j] if seen[r, i] and seen[r, j] else 0.0
            matrix[i, i] = cov[i, i] + noise[r, i] if seen[r, i] else 1.0
        log_determinant[r] = invert_positive(matrix, p)
        for i in range(p):
            if not seen[r, i]:
                matrix[i, i] = 0.0
