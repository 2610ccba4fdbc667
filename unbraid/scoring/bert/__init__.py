"""`--review bert`: a cross-encoder's second opinion on the best few candidates."""
