"""Who may use the dashboard, and from which web sites."""
