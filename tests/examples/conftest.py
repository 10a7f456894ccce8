from tests.operators.dynamic.conftest import clock, installed, lab

__all__ = ["clock", "installed", "lab"]
