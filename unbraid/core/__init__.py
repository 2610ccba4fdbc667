"""The rules of the stream, with no I/O: messages in, assignments out."""
