"""Default priors on quantities that do not depend on how a model is written.

Each term is a normalized density for some parameters given those of earlier terms. So the whole is
proper, can be drawn from in order, and leaves a stated prior exactly what it says.
"""
