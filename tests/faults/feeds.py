"""Adapters that send chat through each platform for the fault run."""

import signal
import time
from datetime import timedelta

from msgspec.structs import replace

from tests.chat import payload
from tests.faults.chat import kafka_record
from tests.servers.kafka import Noida, Topics
from tests.servers.mqtt import Mosquitto
from tests.servers.slack import Slack


class KafkaFeed:
    #: The daemon logs this event once it is sure to receive everything that is sent.
    ready = "assigned"

    def __init__(self, folder, stack):
        self.broker = stack.enter_context(Noida(folder))
        self.topics = Topics(self.broker.address, partitions=6)

    def tables(self, **settings):
        settings = settings or {"instance": "first"}  # a static member, since it will be killed
        return {"kafka": self.topics.table(output_topic=self.topics.out, **settings)}

    def adapt(self, messages):
        """Return the messages as the daemon should store them."""
        return [replace(message, origin="kafka") for message in messages]

    def send(self, messages):
        self.topics.send_batches(list(map(kafka_record, messages)))

    def stop_broker(self, daemon):
        """Pause the daemon first: unlike Kafka, Noida loses records that it accepts on shutdown."""
        daemon.process.send_signal(signal.SIGSTOP)
        time.sleep(0.3)  # This gives the broker time to receive the records in flight.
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
        """Give each message a `ts` as its id, and put each reply into a native thread."""
        adapted, roots, clocks = [], {}, {}
        for message in messages:
            channel = message.channel
            later = clocks.get(channel, message.time) + timedelta(milliseconds=1)
            moment = clocks[channel] = max(message.time, later)
            ts, root = f"{moment.timestamp():.6f}", roots.get((channel, message.reply_to))
            roots[channel, message.id] = root or ts
            changes = {"id": ts, "time": moment, "reply_to": root, "in_thread": root is not None}
            changes["text"] = message.text or "hm"  # Nobody can send Slack an empty message.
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
