"""The live service: connector → inbox → database → decider → database.

The inbox stores each message, and the decider reads it back to link it. The table is the only
queue between the two, so a slow scorer holds up no connector, and a crash loses no message.
"""
