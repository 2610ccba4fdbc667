"""Chat logs in files. Every reader streams: it holds a few lines, however long the file is."""
