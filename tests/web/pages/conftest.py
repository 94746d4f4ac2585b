from tests.web.pages.desk import desk

__all__ = ["desk"]
