import io
from pathlib import PurePath

from unbraid.formats.files.series import day_of, stem
from unbraid.formats.files.walking import File
from unbraid.formats.finding import Log
from unbraid.formats.reading import Options


def read(content, name="2016-12-19_20.raw.txt", **options):
    content, path = content.encode() if isinstance(content, str) else content, PurePath(name)
    file = File(path, len(content), lambda: io.BufferedReader(io.BytesIO(content)))
    log = Log(stem(path), {day_of(path): file})
    return list(log.read(Options(**options)))
