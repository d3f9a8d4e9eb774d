"""Downloads a ZIP archive for temporary use."""

import logging
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from nmt_lightning.errors import UserError

TIMEOUT_SECONDS = 30  # for the connection and for each read

logger = logging.getLogger("nmt_lightning")


@contextmanager
def download_archive(url: str, directory: Path, error_hint: str) -> Iterator[zipfile.Path]:
    """Yield the root of the archive at `url`, stored in `directory` for the block. Errors end with `error_hint`."""
    logger.info("Downloading %s", url)
    path = directory / "download.zip"
    try:
        try:
            with urlopen(url, timeout=TIMEOUT_SECONDS) as response, path.open("wb") as stream:
                shutil.copyfileobj(response, stream)
        except (OSError, HTTPException) as error:
            raise UserError(f"cannot download {url} ({' '.join(str(error).split())}); {error_hint}") from None
        with zipfile.ZipFile(path) as archive:
            yield zipfile.Path(archive)
    except zipfile.BadZipFile, zlib.error:
        raise UserError(f"the download of {url} is truncated or not a ZIP archive; {error_hint}") from None
    finally:
        path.unlink(missing_ok=True)
