"""Copies built wheels from the bucket into the wheelhouse. It never deletes or replaces one."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from s3transfer.exceptions import RetriesExceededError

_FAILURES = (BotoCoreError, ClientError, RetriesExceededError, OSError)


@dataclass(frozen=True)
class Syncer:
    """`on_progress` is called for each new wheel, since filling an empty wheelhouse outlasts the liveness probe."""

    s3: Any
    bucket: str
    wheelhouse: Path
    slugs: Sequence[str]
    on_progress: Callable[[], None]

    def cycle(self) -> None:
        """One failure does not stop the rest; at the end, OSError names them all."""
        failed = []
        for slug in self.slugs:
            try:
                missing = self._missing(slug)
            except _FAILURES as error:
                logging.error("cannot list %s/: %s", slug, error)
                failed.append(f"{slug}/")
                continue
            for key in missing:
                try:
                    self._download(key)
                except _FAILURES as error:
                    logging.error("cannot copy %s: %s", key, error)
                    failed.append(key)
        if failed:
            raise OSError(f"not synced from s3://{self.bucket}: {', '.join(failed)}")

    def _missing(self, slug: str) -> list[str]:
        folder = self.wheelhouse / slug
        folder.mkdir(parents=True, exist_ok=True)
        present = {f"{slug}/{file.name}" for file in folder.iterdir()}
        return [key for key in self._keys(slug) if key.endswith(".whl") and key not in present]

    def _keys(self, slug: str) -> Iterator[str]:
        # The delimiter leaves out every key with a further slash, so none can point outside the slug's folder.
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=f"{slug}/", Delimiter="/")
        for page in pages:
            yield from (entry["Key"] for entry in page.get("Contents", ()))

    def _download(self, key: str) -> None:
        # pypiserver lists only finished names. A fixed temporary one lets a retry reuse what a killed pod left.
        partial = self.wheelhouse / f"{key}.tmp"
        try:
            with partial.open("wb") as file:
                self.s3.download_fileobj(self.bucket, key, file)
            partial.rename(self.wheelhouse / key)
        finally:
            partial.unlink(missing_ok=True)
        logging.info("added %s", key)
        self.on_progress()
