"""Jobs' files, as workers and clients both handle them: their transfer, their names, and their way to disk."""
