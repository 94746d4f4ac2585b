"""The packs that ship with Paraph. They register exactly as a user's own would."""
