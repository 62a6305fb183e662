"""The Space: the explorer, open on the demo, with the limits for a public machine."""

import os

from genx_metric.explorer.app import serve, wait_for_interrupt

if __name__ == "__main__":
    # Hugging Face sets SPACE_ID, and reaches the app from outside its container.
    host = "0.0.0.0" if os.environ.get("SPACE_ID") else "127.0.0.1"
    with serve(host=host) as app:
        wait_for_interrupt(lambda: print(f"The explorer is at {app.url}", flush=True))
