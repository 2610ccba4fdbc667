"""The live path: connector → inbox → SQL → decider → SQL.

A message is stored before it is decided, and the decider reads it back. So the table is the one
queue between them: a slow scorer holds up no connector, and a crash loses no place in line.
"""
