"""Simulation-based calibration, short enough for a test."""


def calibration_p_value(model, backend, replications=100, draws=120, seed=1):
    """The adjusted p-value against uniform ranks, from one short chain for each replication."""
    result = model.calibrate(
        replications, backend=backend, chains=1, draws=draws, seed=seed, cores=1
    )
    assert not result.failures
    return result.p_value
