"""Commands that serve a page until Ctrl-C: `ui` and `show_prefs`."""

import argparse
import time
from contextlib import closing

from rlhp.core.errors import UsageError
from rlhp.runs.browsing.many import ManyRuns
from rlhp.runs.browsing.stored_page import StoredPage
from rlhp.runs.output.console import offer_link
from rlhp.runs.output.terminal import Terminal, say
from rlhp.runs.setup.resume import stored_settings
from rlhp.runs.setup.settings import validate
from rlhp.runtime import signals
from rlhp.runtime.spawning import exit_status
from rlhp.storage.run_folder import RunFolder
from rlhp.web.server import Server
from rlhp.web.site import open_site


def ui(arguments: argparse.Namespace) -> int:
    if not (folder := arguments.folder.expanduser()).is_dir():
        raise UsageError(f"There is no folder {folder.absolute()}. Give one that holds runs, or a run's own.")
    return _serve(ManyRuns(folder), arguments, f"The runs in {folder}")


def show_prefs(arguments: argparse.Namespace) -> int:
    folder = RunFolder.find(arguments.run)
    with folder.open_database() as database:
        labels = database.counts().labels
    spec = stored_settings(folder, supplied=arguments.supplied)[1]
    return _serve(StoredPage(folder, spec, arguments.supplied), arguments, f"{labels:,} labels")


def _serve(page: ManyRuns | StoredPage, arguments: argparse.Namespace, what: str) -> int:
    address = validate(arguments.given).web  # not a run's own: its host may be open to others, its port in use
    site = open_site(address.host, address.port, None, Terminal().warn)
    with signals.listening() as heard, closing(page), closing(Server(site, page)) as server:
        offer_link(what, site.link)
        say("Ctrl-C ends this, and any run that was resumed from it. Changes are saved as they are made.")
        while not heard.signal:
            server.check_alive()
            page.tidy()
            time.sleep(0.1)
    return exit_status(heard.signal)
