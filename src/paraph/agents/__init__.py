"""The ways in for agents. Importing this package loads none of them."""
