from tests.web.serving import serve, server

__all__ = ["serve", "server"]
