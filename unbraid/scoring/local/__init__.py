"""`--review local`: a multilingual model that reads the stretch of chat around a doubtful link.

    encoder     turns each message into a vector, with a pretrained transformer run in NumPy
    stretch     chooses the messages to read, and says how each stands to the doubtful one
    network     scores the candidates anew, from those vectors and features
    reviewer    puts the three together, and loads the reviewer's folder

It needs no torch. `batch.training.local` trains it.
"""
