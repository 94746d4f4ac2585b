"""The Merkle log's formats, receipts and the offline verifier. Nothing here uses a database or a network."""
