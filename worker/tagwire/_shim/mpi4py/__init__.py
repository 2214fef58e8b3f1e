"""Makes `mpi4py` another name for `tagwire.mpi`. Only a job's ranks have this folder on their path."""

from tagwire.mpi import _alias

_alias.install()
