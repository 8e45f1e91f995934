import re

from scripts import write_settings_page
from tests.support.runs import ROOT


def test_the_settings_page_is_current():
    assert write_settings_page.PAGE.read_text(encoding="utf-8") == write_settings_page.page()


def test_links_lead_somewhere():
    links = [
        page.parent / target
        for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
