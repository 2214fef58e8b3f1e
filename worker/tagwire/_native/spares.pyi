def keep(cls: type) -> None:
    """Has a final, compiled class reuse its instances. Its `__new__` takes no arguments. Others do not change."""
