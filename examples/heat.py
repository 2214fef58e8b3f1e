"""Solves the heat equation on a square plate whose top edge is held at 100 degrees and the others at 0.

    tagwire run -n 4 examples/heat.py [--size 256] [--steps 500] [--output plate.npy]

Each rank owns a band of rows. In each step it swaps its outer rows with its neighbours (the halo exchange), and
updates its inner rows while those are on their way.
"""

import argparse

import numpy as np

import tagwire

RATE = 0.2  # Stable up to 0.25.
HOT = 100.0


def diffuse(old: np.ndarray, new: np.ndarray, first: int, stop: int) -> None:
    """Computes rows `first` to `stop - 1` of the next step."""
    centre = old[first:stop, 1:-1]
    around = (
        old[first - 1 : stop - 1, 1:-1] + old[first + 1 : stop + 1, 1:-1] + old[first:stop, :-2] + old[first:stop, 2:]
    )
    new[first:stop, 1:-1] = centre + RATE * (around - 4 * centre)


def main() -> None:
    parser = argparse.ArgumentParser(description="Solves the heat equation on a square plate.")
    parser.add_argument("--size", type=int, default=256, help="cells along each side")
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--output", help="a .npy file for the final temperatures")
    args = parser.parse_args()
    comm = tagwire.world()
    if args.size < comm.size:
        parser.error(f"--size must be at least {comm.size}, so that each rank has a row")

    rows = args.size * (comm.rank + 1) // comm.size - args.size * comm.rank // comm.size
    band = np.zeros((rows + 2, args.size + 2))
    if comm.rank == 0:
        band[0] = HOT
    following = band.copy()
    # For each neighbour: the row that it needs, and the halo row that it fills.
    borders = [(comm.rank - 1, 1, 0), (comm.rank + 1, rows, rows + 1)]
    borders = [border for border in borders if 0 <= border[0] < comm.size]

    for _ in range(args.steps):
        requests = [comm.irecv_into(band[halo], neighbour) for neighbour, _, halo in borders]
        requests += [comm.isend_buffer(band[edge], neighbour) for neighbour, edge, _ in borders]
        diffuse(band, following, 2, max(rows, 2))
        tagwire.wait_all(requests)
        diffuse(band, following, 1, 2)
        diffuse(band, following, rows, rows + 1)
        band, following = following, band

    cells = band[1:-1, 1:-1]
    total = comm.reduce(cells.sum())
    change = comm.reduce(np.abs(band - following)[1:-1].max(), tagwire.MAX)
    bands = comm.gather(cells) if args.output else None
    if comm.rank == 0:
        print(f"after {args.steps} steps: mean temperature {total / args.size**2:.6f}, last change {change:.6f}")
        if bands:
            np.save(args.output, np.vstack(bands))


if __name__ == "__main__":
    main()
