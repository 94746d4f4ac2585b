"""What a server runs beside its API and pages.

Each module here may have `install(app)`, called as the app is made, and `lifespan(app)`, an async context
manager that is open while it serves.
"""
