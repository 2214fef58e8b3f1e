"""What tagwire's processes say to each other, and what its daemons share. Nothing in this package is public.

It imports nothing of the other packages. Ranks and the start of `tagwire run` import parts of it, so no `__init__`
here imports anything.
"""
