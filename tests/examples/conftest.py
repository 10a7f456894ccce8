from tests.operators.dynamic.conftest import installed, lab

__all__ = ["installed", "lab"]
