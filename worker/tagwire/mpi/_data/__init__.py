"""What a message is made of: memory, datatypes, buffer specifications, operations and pickles."""
