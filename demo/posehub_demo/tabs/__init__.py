"""The actions behind each tab. Each takes an `ActionContext` and validated arguments, and returns JSON data."""
