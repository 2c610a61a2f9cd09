"""python -m actions_cache serve|sweep. The settings come from the environment."""

import argparse
import logging
import os
from datetime import UTC, datetime, timedelta

from aiohttp import web

from .allowance import Allowance
from .app import make_app
from .bucket import Bucket
from .sweep import sweep

# Less than the pod's grace period, so that transfers which are under way can end first.
_SHUTDOWN_SECONDS = 100


def main() -> None:
    parser = argparse.ArgumentParser(description="Serve the cache, or delete what it should no longer keep.")
    parser.add_argument("command", choices=["serve", "sweep"])
    command, environ = parser.parse_args().command, os.environ
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    # It would quote the headers of a malformed request, and so a token.
    logging.getLogger("aiohttp").setLevel(logging.CRITICAL)

    bucket = Bucket(environ["BUCKET"], environ["BUCKET_REGION"])
    repository_bytes, all_bytes = int(environ["MAX_REPOSITORY_BYTES"]), int(environ["MAX_BYTES"])
    if command == "sweep":
        unused_for = timedelta(days=int(environ["UNUSED_DAYS"]))
        sweep(bucket, datetime.now(UTC), unused_for=unused_for, repository_bytes=repository_bytes, all_bytes=all_bytes)
        return
    app = make_app(
        bucket,
        Allowance(repository_bytes, all_bytes),
        signing_key=environ["SIGNING_KEY"],
        issuer=environ["TOKEN_ISSUER"],
        results_url=environ["RESULTS_URL"],
        max_entry_bytes=int(environ["MAX_ENTRY_BYTES"]),
    )
    # There is no access log, since a signed URL is as good as a token.
    host, port = environ.get("LISTEN_ADDRESS"), int(environ["PORT"])
    web.run_app(app, host=host, port=port, access_log=None, print=logging.info, shutdown_timeout=_SHUTDOWN_SECONDS)


if __name__ == "__main__":
    main()
