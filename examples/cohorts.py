"""Two gut-microbiome cohorts on type 2 diabetes, read from the folder in `LEAKAUDIT_DATA`.

The files come from the benchmark of Perciballi et al. (2026), MIT licence, © 2026 UMMISCO / IRD /
Sorbonne Université / Inria / INSERM. Pasolli et al. (2016) compiled the profiles and diagnoses
from the original cohort studies.
"""

import csv
import hashlib
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

SOURCE = (
    "https://github.com/UMMISCO/metagenomics-fm/tree/"
    "5db607250f78eba95369fc74d8a9e8f2edefb24d/datasets/data"
)


class Cohort(NamedTuple):
    file: str
    sha256: str
    k: int  # how many features the benchmark protects


COHORTS = {
    "WT2D": Cohort(
        "abundance_WT2D.txt", "aea09a7e09f61ad022b059af789a0f09795e617493e08a0f6e92dff64b25b388", 18
    ),
    "T2D": Cohort(
        "abundance_t2d.txt", "642b71cc48655d7c816960b707147a5e55ee23cdd834217befaf4930a77e0164", 36
    ),
}


def load_cohort(name):
    """Relative abundances (samples × species, rows summing to 1) and labels (1 for a case)."""
    cohort = COHORTS[name]
    folder = os.environ.get("LEAKAUDIT_DATA")
    if not folder or not (path := Path(folder, cohort.file)).is_file():
        raise FileNotFoundError(
            f"download {cohort.file} from {SOURCE} and set LEAKAUDIT_DATA to its folder"
        )
    # Git on Windows may have rewritten the line ends.
    text = path.read_text("utf-8")
    if hashlib.sha256(text.encode()).hexdigest() != cohort.sha256:
        raise ValueError(f"{path} is not the published file (its SHA-256 differs): see {SOURCE}")
    rows = {row[0]: row[1:] for row in csv.reader(text.splitlines(), delimiter="\t")}
    X = np.array([values for key, values in rows.items() if key.startswith("k__")], dtype=float).T
    y = np.array([disease != "n" for disease in rows["disease"]], dtype=int)
    return np.ascontiguousarray(X / X.sum(axis=1, keepdims=True)), y
