"""cloudpickle, which only runs with Python in them need. It is imported on first use."""

from types import ModuleType


def dumps(value: object) -> bytes:
    """By value, for whatever another process could not import."""
    import cloudpickle

    return bytes(cloudpickle.dumps(value))


def send_by_value(module: ModuleType) -> None:
    import cloudpickle

    cloudpickle.register_pickle_by_value(module)
