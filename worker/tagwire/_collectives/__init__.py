"""Collective algorithms, each written once for every front, blocking or not.

For buffers, an algorithm (moves.py, reductions.py, spans.py) writes a *schedule*, a list of steps that serves any
buffers in a range of sizes. selection.py has the table that chooses the algorithm, and execution.py runs the steps.
Objects branch on what arrives, so their algorithms (objects.py, folds.py) are generators that yield what they wait for.

Whatever can be wrong with the caller's arguments raises before the collective is counted, so the call can be repeated.
"""
