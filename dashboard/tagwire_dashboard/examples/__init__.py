"""Programs for the Submit view and `tagwire demo`. Each stands alone, and paces itself so that it can be watched."""
