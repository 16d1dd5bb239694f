"""The HTTP interface: the routes of the page, the public API, and the limits on both."""
