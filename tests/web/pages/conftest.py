from tests.web.pages.browsing import browse, chromium, client
from tests.web.pages.desk import desk

__all__ = ["browse", "chromium", "client", "desk"]
