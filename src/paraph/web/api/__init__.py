"""The routes under /api/v1. The `router` of each module here is included."""
