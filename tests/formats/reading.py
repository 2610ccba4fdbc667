import io
from pathlib import PurePath

from unbraid.formats.finding import Log, _File, _stem
from unbraid.formats.reading import Options


def read(content, name="2016-12-19_20.raw.txt", **options):
    content, path = content.encode() if isinstance(content, str) else content, PurePath(name)
    log = Log(
        _stem(path), [_File(path, len(content), lambda: io.BufferedReader(io.BytesIO(content)))]
    )
    return list(log.read(Options(**options)))
