"""`python -m mpi4py`."""

from tagwire.mpi.run import main

if __name__ == "__main__":
    main()
