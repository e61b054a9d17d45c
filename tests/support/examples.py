"""Models and data that many tests use."""

from lavbridge import dataset

HS = "visual =~ x1 + x2 + x3\ntextual =~ x4 + x5 + x6\nspeed =~ x7 + x8 + x9"
PISA_ITEMS = ["M192Q01", "M406Q01", "M423Q01", "M496Q01", "M564Q01", "M571Q01", "M603Q01"]


def holzinger():
    """Holzinger and Swineford (1939), from lavaan."""
    return dataset("HolzingerSwineford1939")


def democracy():
    """Bollen (1989), from lavaan."""
    return dataset("PoliticalDemocracy")


def bfi():
    """Revelle's SAPA project, from psych."""
    return dataset("bfi", "psych")


def pisa():
    """PISA 2009, Austria, from sirt."""
    return dataset("data.pisaMath", "sirt")
