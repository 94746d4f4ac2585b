from tests.packs.claude_code.laptop import laptop, served

__all__ = ["laptop", "served"]
