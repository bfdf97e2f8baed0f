"""The HTTP server and its page: thin callers of the Python API."""
