"""Install the project three ways, each into an empty environment, and catch a leak there."""

import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def run(*command, cwd):
    subprocess.run([str(word) for word in command], cwd=cwd, check=True)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)
        shutil.copy(ROOT / "examples" / "test_feature_selection.py", folder)
        sources = [*folder.glob("*.whl"), *folder.glob("*.tar.gz"), f"git+{ROOT.as_uri()}"]
        for number, source in enumerate(sources):
            print(f"installing {source}", flush=True)
            environment = folder / f"environment{number}"
            venv.create(environment, with_pip=True)
            python = environment / ("Scripts" if sys.platform == "win32" else "bin") / "python"
            run(python, "-m", "pip", "install", "--quiet", "--no-compile", source, cwd=folder)
            # The option proves that pytest found the plugin by its entry point.
            options = ["--quiet", "--leakaudit-json=report.json", "test_feature_selection.py"]
            run(python, "-m", "pytest", *options, cwd=folder)


if __name__ == "__main__":
    main()
