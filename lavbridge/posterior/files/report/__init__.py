"""One self-contained HTML page about a fit, for someone who will not run any code."""

import warnings
from pathlib import Path

import jinja2

from lavbridge.errors import LavbridgeWarning
from lavbridge.posterior.convergence import problems
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.files.report.chapters import chapters, headline


def html_bytes(posterior: Posterior, title: str = "Model report") -> bytes:
    """The page. What cannot be computed for this fit is replaced by the reason."""
    source = Path(__file__).with_name("page.html").read_text("utf-8")
    page = jinja2.Template(
        source, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    with warnings.catch_warnings():
        # The page says what these would, and without naming rows of the data.
        warnings.simplefilter("ignore", LavbridgeWarning)
        text = page.render(
            title=title,
            headline=headline(posterior),
            converged=not problems(posterior),
            chapters=chapters(posterior),
        )
    return text.encode()
