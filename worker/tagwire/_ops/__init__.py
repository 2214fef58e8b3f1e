"""Every point-to-point operation, once and compiled. The fronts check ranks and tags, and convert errors.

Arguments are C integers, Buffers and statuses in C's layout, so any front can call these.
"""
