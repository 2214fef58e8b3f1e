from tagwire._native.buffers import Buffer

class Reduction:
    itemsize: int
    name: str | None
    """Of a kernel. A function of the program's has none."""
    code: int
    """Names a kernel to another rank."""
    def combine(self, left: Buffer, right: Buffer, out: Buffer) -> None:
        """The three hold equally many whole items. `out` may be one of the operands."""

def kernel(operation: str, item: str, use_avx2: bool = True) -> Reduction | None:
    """For a name such as "SUM" and a type such as "f8", or "f8_i4" for a value with an index. None if MPI has none."""

def kernel_with_code(code: int) -> Reduction | None: ...
