from tests.web.pages.browsing import browse, chromium, client

__all__ = ["browse", "chromium", "client"]
