"""`--review bert`: a cross-encoder that rechecks the best candidates of low-confidence links."""
