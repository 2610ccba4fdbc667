"""Kafka, as one member of a consumer group. Each partition is a shard."""
