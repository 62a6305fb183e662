"""Assemble the Space from this clone, and upload it as OWNER/genx."""

import argparse
import re
import shutil
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

SPACE = Path(__file__).resolve().parent
ROOT = SPACE.parent
PACKAGE = "genx_metric"


def assemble(owner: str, folder: Path) -> None:
    """Write the Space's files to a new or empty folder, which pip can also install.

    They are the metric card (README.md), the app (app.py), what `evaluate.load("OWNER/genx")` runs
    (genx.py), the requirements, and the package with its pyproject.toml and licence.
    """
    # A Space installs its requirements before its files arrive, so the package lies beside app.py.
    shutil.copytree(
        ROOT / PACKAGE, folder / PACKAGE, ignore=shutil.ignore_patterns("__pycache__", ".*")
    )
    for name in ("LICENSE", "pyproject.toml"):
        shutil.copyfile(ROOT / name, folder / name)
    for name in ("README.md", "app.py", "genx.py"):
        text = (SPACE / name).read_text("utf-8")
        (folder / name).write_text(text.replace("<owner>", owner), "utf-8")
    (folder / "requirements.txt").write_text(_requirements(), "utf-8")


def upload(owner: str, folder: Path) -> str:
    """Create or update the Space in one commit, and give its address."""
    from huggingface_hub import HfApi

    api, name = HfApi(), f"{owner}/genx"
    address = api.create_repo(name, repo_type="space", space_sdk="gradio", exist_ok=True)
    api.upload_folder(
        repo_id=name,
        repo_type="space",
        folder_path=folder,
        delete_patterns=f"{PACKAGE}/*",
        commit_message="Update GenX",
    )
    return str(address)


def _requirements() -> str:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    own = (SPACE / "requirements.txt").read_text("utf-8").splitlines()
    lines = [line for line in own if not line.startswith("#")] + project["dependencies"]
    return "".join(f"{line}\n" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("owner", metavar="OWNER", help="your user or organization on the Hub")
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="assemble in this new folder, and do not upload"
    )
    args = parser.parse_args()
    if not re.fullmatch(r"\w[\w.-]*", args.owner, re.ASCII):
        parser.error(f"OWNER is {args.owner!r}. Give a user's or organization's name alone.")
    if args.output is None:
        with TemporaryDirectory() as folder:
            assemble(args.owner, Path(folder))
            try:
                print(f"Uploaded to {upload(args.owner, Path(folder))}")
            except OSError as error:
                parser.exit(2, f"The upload failed: {error}\nLog in with `hf auth login`.\n")
    elif args.output.exists() and (args.output.is_file() or any(args.output.iterdir())):
        parser.error(f"{args.output} is in use. Name a new or empty folder.")
    else:
        assemble(args.owner, args.output)
        print(f"Assembled in {args.output}")


if __name__ == "__main__":
    main()
