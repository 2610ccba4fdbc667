"""Each platform as the fault run drives it."""

import signal
from datetime import timedelta

from msgspec.structs import replace

from tests.chat import payload
from tests.servers.kafka import Noida, Topics
from tests.servers.mqtt import Mosquitto
from tests.servers.slack import Slack


class KafkaFeed:
    #: What the daemon logs once nothing that is sent can pass it by.
    ready = "assigned"

    def __init__(self, folder, stack):
        self.broker = stack.enter_context(Noida(folder))
        self.topics = Topics(self.broker.address, partitions=6)

    def tables(self, **settings):
        settings = settings or {"instance": "first"}  # static, since it is to be killed
        return {"kafka": self.topics.table(output_topic=self.topics.out, **settings)}

    def adapt(self, messages):
        """The messages as the daemon should store them."""
        return [replace(message, origin="kafka") for message in messages]

    def send(self, messages):
        self.topics.send(map(payload, messages))

    def stop_broker(self, daemon):
        """Unlike Kafka, it acknowledges records while it shuts down, and then loses them."""
        daemon.process.send_signal(signal.SIGSTOP)
        self.topics.assignments()  # meanwhile it takes in what was already on its way
        self.broker.stop()
        daemon.process.send_signal(signal.SIGCONT)


class MqttFeed:
    ready = "connected"

    def __init__(self, folder, stack):
        self.broker = stack.enter_context(Mosquitto(folder))

    def tables(self):
        return {"mqtt": self.broker.table()}

    def adapt(self, messages):
        return [replace(message, origin="mqtt") for message in messages]

    def send(self, messages):
        self.broker.send(map(payload, messages))

    def stop_broker(self, daemon):
        self.broker.stop()


class SlackFeed:
    ready, broker = "caught up", None

    def __init__(self, folder, stack):
        self.slack = stack.enter_context(Slack())
        self.slack.page_size = 100

    def tables(self):
        return {"slack": self.slack.table()}

    def adapt(self, messages):
        """Ids become times, and a reply goes into the thread of its parent."""
        adapted, roots, clocks = [], {}, {}
        for message in messages:
            channel = message.channel
            later = clocks.get(channel, message.time) + timedelta(milliseconds=1)
            time = clocks[channel] = max(message.time, later)
            ts, root = f"{time.timestamp():.6f}", roots.get((channel, message.reply_to))
            roots[channel, message.id] = root or ts
            changes = {"id": ts, "time": time, "reply_to": root, "in_thread": root is not None}
            adapted.append(replace(message, origin="slack", kind="message", **changes))
            self.slack.titles[channel] = channel
        return adapted

    def send(self, messages):
        for each in messages:
            text = each.text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
            fields = {"ts": each.id, "username": each.speaker}
            fields |= {"thread_ts": each.reply_to} if each.reply_to else {}
            self.slack.say(text, None, each.channel, **fields)


FEEDS = {"kafka": KafkaFeed, "mqtt": MqttFeed, "slack": SlackFeed}
