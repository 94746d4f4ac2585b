from tests.packs.claude_code.laptop import laptop, served
from tests.web.pages.browsing import client

__all__ = ["client", "laptop", "served"]
