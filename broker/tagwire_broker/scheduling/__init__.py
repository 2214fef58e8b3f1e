"""Which job runs where, and how it ends. Events go in and instructions come out: there is no I/O and no clock."""
