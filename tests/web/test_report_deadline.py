"""A report's helper process that hangs."""

import contextlib
import re
import shutil

import psutil
import pytest

from rlhp.runs.browsing.stored_page import StoredPage
from rlhp.storage.run_folder import RunFolder
from rlhp.web.server import Server
from rlhp.web.site import open_site
from tests.support.runs import wait_for
from tests.support.stored import STORED
from tests.web.test_many_runs import client_of


@pytest.mark.parametrize("kind", ["audit", "explanation"])
def test_it_is_given_up_and_ended(tmp_path, kind):
    folder = RunFolder(shutil.copytree(STORED / "format_1_pendulum", tmp_path / "run"))
    folder.config.write_text(re.sub(r"hang_timeout = .*", "hang_timeout = 2.0", folder.config.read_text()))
    site, page = open_site("127.0.0.1", None, None, print), StoredPage(folder)
    with contextlib.closing(page), contextlib.closing(Server(site, page)), client_of(site.link) as http:
        assert http.post(f"/api/{kind}", json={}).json()["state"] == "working"
        children = psutil.Process().children()  # one that an earlier test has ended has no command line
        (helper,) = [one for one in children if f"rlhp-{kind}" in (one.as_dict(["cmdline"])["cmdline"] or ())]
        helper.suspend()
        error = wait_for(lambda: http.get(f"/api/{kind}").json()["error"], "the deadline", 60)
        assert f"The {kind} hung" in error
        wait_for(lambda: not helper.is_running(), "the helper to end")
