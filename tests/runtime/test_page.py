from html.parser import HTMLParser
from pathlib import Path

from runtime.checking import run
from support import write

HOSTILE = '<img src=x onerror="alert(1)">'


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


def test_the_page_shows_cause_and_map_and_keeps_the_users_text_as_text(project):
    source = f"""
        import random, jaxcheck
        for step in range(3):
            noise = random.random()  # {HOSTILE}
            jaxcheck.mark(step=True, state={{{HOSTILE!r}: noise}})
    """
    write(project, {f"{HOSTILE}.py": source})
    status, _ = run("--html", "report.html", f"{HOSTILE}.py")
    page = Page(Path("report.html").read_text())
    assert status == 1
    assert {"mark", "table"} <= page.tags
    assert not {"img", "script", "link"} & page.tags
    assert not {"src", "href", "onerror"} & page.attributes
    for expected in (f"{HOSTILE}.py:3", f"state[{HOSTILE!r}]", "random.seed", "step 3"):
        assert expected in page.text
