"""What is in the shop: the tag ledger, tag positions, coverage and EPCs."""
