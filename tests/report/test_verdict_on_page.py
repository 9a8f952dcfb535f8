import html
import json
import re


def test_the_page_says_what_the_terminal_does(reported):
    stored = json.loads((reported.results / "summary.json").read_text())["verdict"]
    page = (reported.results / "report/index.html").read_text(encoding="utf-8")
    words = " ".join(re.findall(r"[\w.%]+", html.unescape(re.sub("<[^>]+>", " ", page))))
    assert len(stored["sentences"]) >= 5 and "within 5 cm" in stored["terms"]["F-score"]
    for text in (*stored["sentences"], *stored["doubts"], *map(" ".join, stored["rows"])):
        assert " ".join(re.findall(r"[\w.%]+", text)).rstrip(".") in words
