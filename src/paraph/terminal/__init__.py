"""What commands share, the packs' own included. Importing it loads no database or web library."""

from paraph.terminal.console import As, Language, RunId, Terminal, Who, terminal

__all__ = ["As", "Language", "RunId", "Terminal", "Who", "terminal"]
