from tests.released.observe import http_answer, metrics, serving
from tests.released.openapi import breaking_changes
from tests.released.releases import for_each_release, read_json

pytestmark = for_each_release


def test_every_released_route_parameter_and_field_is_still_there(release, run):
    with serving(run) as client:
        today = http_answer(client, "/openapi.json")
        assert client.get("/").headers["content-type"].startswith("text/html")
    assert list(breaking_changes(read_json(release / "openapi.json"), today)) == []


def test_every_released_metric_has_its_type_and_its_labels(release, run, mosquitto):
    today, released = metrics(run, mosquitto), read_json(release / "metrics.json")
    assert today.keys() >= released.keys()
    for name, metric in released.items():
        assert today[name]["type"] == metric["type"], name
        assert set(today[name]["series"]) >= set(metric["series"])
