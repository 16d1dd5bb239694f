"""Many concurrent API users on loopback: python benchmarks/visitors.py DIRECTORY

Each user keeps searching with photos from the gallery DIRECTORY, and must get the library's first match.
"""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
from gradio_client import Client, handle_file

import posehub
from harness import get_memory_megabytes, start_app

MAX_PHOTOS, MEMORY_SAMPLE_COUNT = 400, 10


@click.command()
@click.argument("directory", type=click.Path(exists=True, path_type=Path))
@click.option("--visitors", "user_count", default=20)
@click.option("--seconds", default=300)
def main(directory: Path, user_count: int, seconds: int) -> None:
    gallery = posehub.open_gallery(directory)
    photos = [name for name, _, person in gallery.store.list_labelled_photos() if person is not None][:MAX_PHOTOS]
    expected = {photo: gallery.search(photo, top=1)[0].photo for photo in photos}
    with start_app(directory) as (url, pid), ThreadPoolExecutor(user_count) as pool:
        deadline = time.monotonic() + seconds

        def simulate_user(seed: int) -> Counter[str]:
            client, rng = Client(url, verbose=False, analytics_enabled=False), random.Random(seed)
            outcomes = Counter[str]()
            while time.monotonic() < deadline:
                photo = rng.choice(photos)
                try:
                    first = client.predict(handle_file(photo), api_name="/search")["matches"][0]["photo"]
                    outcomes["correct" if first == expected[photo] else "another user's result"] += 1
                except Exception as error:
                    outcomes[f"error: {error}"] += 1
            return outcomes

        results, memory_samples = pool.map(simulate_user, range(user_count)), []
        for _ in range(MEMORY_SAMPLE_COUNT):
            time.sleep(seconds / MEMORY_SAMPLE_COUNT)
            memory_samples.append(get_memory_megabytes(pid))
        print(dict(sum(results, Counter())), "; the server's MB over the run:", memory_samples)


if __name__ == "__main__":
    main()
