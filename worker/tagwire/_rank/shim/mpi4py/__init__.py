"""Makes `mpi4py` another name for `tagwire.mpi`. Only the processes of a job have this folder on their path."""

__import__("_tagwire_site")  # A `sitecustomize` of the user's may have hidden ours.
__import__("tagwire.mpi._alias", fromlist=["install"]).install()
