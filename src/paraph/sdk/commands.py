"""For a pack's commands. Importing it loads no database or web library."""

from paraph.terminal import As, Terminal, Who, terminal

__all__ = ["As", "Terminal", "Who", "terminal"]
