"""librdkafka's mock cluster, whose brokers can be taken down and whose leaders can be moved."""

import ctypes
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, files

from tests.servers.process import missing


class MockCluster:
    """Brokers 1 to 3. It runs in this process, and cannot rebalance a group of aiokafka's.

    confluent-kafka has no Python API to control it, so this calls the C library in its wheel.
    """

    def __enter__(self):
        self._library = library = _load_librdkafka()
        for name in ("conf_new", "new", "mock_cluster_new"):
            getattr(library, f"rd_kafka_{name}").restype = ctypes.c_void_p
        library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
        error = ctypes.create_string_buffer(512), ctypes.c_size_t(512)
        settings = ctypes.c_void_p(library.rd_kafka_conf_new())
        library.rd_kafka_conf_set(settings, b"log_level", b"0", *error)
        self._client = ctypes.c_void_p(library.rd_kafka_new(0, settings, *error))
        self._cluster = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(self._client, 3))
        self.addresses = library.rd_kafka_mock_cluster_bootstraps(self._cluster).decode().split(",")
        library.rd_kafka_mock_group_initial_rebalance_delay_ms(self._cluster, 0)
        return self

    def __exit__(self, *_):
        self._library.rd_kafka_mock_cluster_destroy(self._cluster)
        self._library.rd_kafka_destroy(self._client)

    def call(self, name, *arguments):
        """Call rd_kafka_mock_NAME of rdkafka_mock.h, which must return no error."""
        values = (each.encode() if isinstance(each, str) else each for each in arguments)
        assert getattr(self._library, f"rd_kafka_mock_{name}")(self._cluster, *values) == 0


def _load_librdkafka():
    with suppress(PackageNotFoundError):
        for file in files("confluent-kafka"):
            if file.name.startswith("librdkafka"):
                return ctypes.CDLL(str(file.locate()))
    return missing("confluent-kafka is not installed from a wheel; it is on PyPI")
