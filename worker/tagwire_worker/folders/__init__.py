"""The folders in which submitted jobs run: what goes into them, and how their results come back."""
