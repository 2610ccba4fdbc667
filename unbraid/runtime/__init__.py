"""The engine that runs channels through the core, and the replay of logs that is built on it."""
