from typing import final

@final
class Kernel:
    @staticmethod
    def find(ufunc: str, dtype: str) -> Kernel | None:
        """By the name of a NumPy function, and a dtype's `str`."""
