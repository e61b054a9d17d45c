"""Opens a saved fit."""


def load(path: object) -> object:
    raise NotImplementedError
