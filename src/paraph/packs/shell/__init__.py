"""`paraph run -- COMMAND`: any command as a delegated action, which its caller runs once it is signed."""
