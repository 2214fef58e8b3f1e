"""Targets for the calls whose arguments the table's kinds cannot express. They only convert, too."""
