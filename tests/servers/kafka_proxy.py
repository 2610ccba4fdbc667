"""A proxy that adds TLS and SASL PLAIN to the test broker, which has neither."""

import asyncio
import ssl
import struct
from contextlib import suppress

from tests.servers.background import Background
from tests.servers.process import free_port, write_certificates

_HANDSHAKE, _VERSIONS, _AUTHENTICATE = 17, 18, 36


class SaslProxy(Background):
    def __init__(self, folder, broker, user, password):
        self.port, self.ca_file, self._broker = free_port(), write_certificates(folder), broker
        self._credentials = f"\0{user}\0{password}".encode()
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(folder / "cert.pem", folder / "key.pem")

    async def open(self):
        self._server = await asyncio.start_server(
            self._serve, "127.0.0.1", self.port, ssl=self._tls
        )

    async def close(self):
        self._server.close()

    async def _serve(self, reader, writer):
        from_broker, to_broker = await asyncio.open_connection("127.0.0.1", self._broker.port)
        real, proxied = (b"127.0.0.1" + struct.pack(">i", x.port) for x in (self._broker, self))
        admitted = False
        with suppress(asyncio.IncompleteReadError, OSError):
            while True:
                request = await _read(reader)
                (api, version), reply = struct.unpack(">hh", request[:4]), request[4:8]
                if api == _HANDSHAKE:
                    reply += struct.pack(">hih5s", 0, 1, 5, b"PLAIN")
                elif api == _AUTHENTICATE:
                    admitted = request.endswith(self._credentials)
                    reply += struct.pack(">hhi", 0 if admitted else 58, -1, 0) + bytes(8 * version)
                elif admitted or api == _VERSIONS:
                    _write(to_broker, request)
                    reply = (await _read(from_broker)).replace(real, proxied)
                else:
                    break
                if api == _VERSIONS:  # in version 0: a correlation id, an error code, and a list
                    (count,) = struct.unpack(">i", reply[6:10])
                    more = struct.pack(">6h", _HANDSHAKE, 0, 1, _AUTHENTICATE, 0, 1)
                    reply = (
                        reply[:6] + struct.pack(">i", count + 2) + reply[10:][: 6 * count] + more
                    )
                _write(writer, reply)
        writer.close()
        to_broker.close()


async def _read(reader):
    return await reader.readexactly(int.from_bytes(await reader.readexactly(4)))


def _write(writer, frame):
    writer.write(len(frame).to_bytes(4) + frame)
