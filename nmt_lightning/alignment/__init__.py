"""Word alignment without a network: link files, the EM aligner and its dictionary."""
