from tests.data.conftest import write

__all__ = ["write"]
