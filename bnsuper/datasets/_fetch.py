"""Benchmark networks from the bnlearn Bayesian Network Repository."""

import os
import re
import shutil
import tempfile
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from .._utils._checks import require
from ..network._network import BayesianNetwork

_REPOSITORY = "https://www.bnlearn.com/bnrepository"


def fetch_network(
    name: str, data_home: str | os.PathLike[str] | None = None, *, download_if_missing: bool = True
) -> BayesianNetwork:
    """Load a discrete network of the bnlearn repository, downloading it the first time.

    Parameters
    ----------
    name : str
        Such as ``"alarm"``, ``"insurance"`` or ``"munin1"``.
    data_home : str or path, default=None
        The folder that holds ``<name>.bif.gz``. By default it is the environment variable
        ``BNSUPER_DATA``, or else ``~/bnsuper_data``.
    download_if_missing : bool, default=True
        If false, a missing file is an ``OSError``.

    Returns
    -------
    BayesianNetwork

    Examples
    --------
    >>> from bnsuper.datasets import fetch_network
    >>> len(fetch_network("alarm").edges)  # doctest: +SKIP
    46
    """
    require(isinstance(name, str) and bool(re.fullmatch(r"[\w-]+", name, re.ASCII)), "name", "like 'alarm'", name)
    name = name.lower()
    folder = Path(data_home or os.environ.get("BNSUPER_DATA") or "~/bnsuper_data").expanduser()
    path = folder / f"{name}.bif.gz"
    if path.exists():
        return BayesianNetwork.from_bif(path)
    if not download_if_missing:
        raise OSError(f"{path} does not exist, and download_if_missing is false.")
    url = f"{_REPOSITORY}/{'munin4' if re.fullmatch('munin[1-4]', name) else name}/{path.name}"
    folder.mkdir(parents=True, exist_ok=True)
    # The file takes its place only once it has been read, so a broken download is never kept.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        download = Path(scratch, path.name)
        try:
            with urlopen(url, timeout=60) as response, download.open("wb") as file:
                shutil.copyfileobj(response, file)
            network = BayesianNetwork.from_bif(download)
        except (OSError, HTTPException, ValueError) as error:
            raise OSError(f"Could not download {url} ({error}). Check the name, or put the file at {path}.") from error
        download.replace(path)
    return network
