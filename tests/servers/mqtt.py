import getpass
import json
import subprocess

from paho.mqtt import publish

from tests.servers.process import Server, free_port, program, write_certificates


class Mosquitto(Server):
    """`port` needs no login. `tls_port` needs the user "unbraid" and the password "opensesame"."""

    def __init__(self, folder):
        port, self.tls_port, self.ca_file = free_port(), free_port(), write_certificates(folder)
        passwd = program("mosquitto_passwd", "mosquitto")
        subprocess.run([passwd, "-c", "-b", folder / "users", "unbraid", "opensesame"], check=True)
        (folder / "mosquitto.conf").write_text(
            f"user {getpass.getuser()}\nper_listener_settings true\nmax_queued_messages 0\n"
            "log_type error\nlog_type subscribe\n"
            f"persistence true\npersistence_location {folder}/\n"
            f"listener {self.tls_port} 127.0.0.1\npassword_file {folder}/users\n"
            f"certfile {folder}/cert.pem\nkeyfile {folder}/key.pem\n"
            f"listener {port} 127.0.0.1\nallow_anonymous true\n"
        )
        command = [program("mosquitto"), "-c", folder / "mosquitto.conf"]
        super().__init__(command, folder / "mosquitto.log", port)

    def table(self, **settings):
        plain = {"name": "mqtt", "host": "127.0.0.1", "port": self.port, "topics": ["chat/#"]}
        return [plain | settings]

    def send(self, payloads, topic="chat/help", retain=False):
        texts = (each if isinstance(each, bytes) else json.dumps(each) for each in payloads)
        publish.multiple([(topic, text, 1, retain) for text in texts], "127.0.0.1", self.port)
