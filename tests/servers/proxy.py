import re
from pathlib import Path

from tests.servers.process import Server, free_port, program, write_certificates

_DOCS = Path(__file__).parents[2] / "docs/how-to/page.md"


class Nginx(Server):
    """A TLS proxy, with the `location` block that the docs give."""

    def __init__(self, folder, upstream_port):
        port = free_port()
        write_certificates(folder)
        block = re.search(r"```nginx\n(.*?)```", _DOCS.read_text(), re.DOTALL)[1]
        block = block.replace("8710", str(upstream_port))
        kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
        (folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}\n"
            f"http {{ access_log off; {''.join(f'{k}_temp_path {folder}/{k};' for k in kinds)}\n"
            f"server {{ listen 127.0.0.1:{port} ssl; ssl_certificate {folder}/cert.pem;\n"
            f"ssl_certificate_key {folder}/key.pem; {block} }} }}"
        )
        command = [program("nginx", "nginx-light"), "-e", "stderr", "-c", folder / "nginx.conf"]
        super().__init__(command, folder / "nginx.log", port)
