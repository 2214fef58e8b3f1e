"""What messages are made of: datatypes, buffer specifications and pickles."""
