"""The messages between a rank and its worker (`control`), and between a worker and its broker (`messages`)."""
