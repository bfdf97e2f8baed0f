"""The HTTP server and its page: thin callers of the Python API."""

from tonedown.errors import require

require("serve", "fastapi", "fastapi_offline", "prometheus_client", "uvicorn")
