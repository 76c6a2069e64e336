"""A slow network link, on loopback."""

import asyncio
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass

HOST = "127.0.0.1"
MOST_CONNECTIONS = 64
MOST_SECONDS = 60


@dataclass
class Traffic:
    port: int = 0  # where the relay listens
    connections: int = 0
    returned: int = 0  # bytes from the server to its clients


@contextmanager
def slow_relay(port, bytes_a_second, most_bytes):
    """Relay TCP to `port`. Past any of its limits it hangs up, so a client that loops fails."""
    traffic, loop = Traffic(), asyncio.new_event_loop()
    link, deadline = asyncio.Lock(), loop.time() + MOST_SECONDS

    def is_open():
        return traffic.returned < most_bytes and loop.time() < deadline

    async def copy(reader, writer, is_reply):
        try:
            while (chunk := await reader.read(65_536)) and is_open():
                if is_reply:
                    async with link:  # all connections share the bandwidth
                        await asyncio.sleep(len(chunk) / bytes_a_second)
                    traffic.returned += len(chunk)
                writer.write(chunk)
                await writer.drain()
        except OSError:
            pass  # one end has hung up
        finally:
            writer.close()

    async def serve(from_client, to_client):
        traffic.connections += 1
        with suppress(OSError, asyncio.CancelledError):
            if traffic.connections <= MOST_CONNECTIONS and is_open():
                from_server, to_server = await asyncio.open_connection(HOST, port)
                await asyncio.gather(
                    copy(from_client, to_server, False), copy(from_server, to_client, True)
                )
        to_client.close()

    async def stop():
        server.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    server = loop.run_until_complete(asyncio.start_server(serve, HOST, 0))
    traffic.port = server.sockets[0].getsockname()[1]
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield traffic
    finally:
        asyncio.run_coroutine_threadsafe(stop(), loop).result(10)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
