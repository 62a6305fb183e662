"""The rephrasing score's weights, by encoder. scripts/fit_rephrasing.py writes them."""

WEIGHTS: dict[str, dict[str, float]] = {
    "code": {
        "bias": -5.72,
        "evidence_margin": 3.13,
        "code_margin": 5.66,
        "order": 11.75,
    },
    "lexical": {
        "bias": -6.49,
        "evidence_margin": 5.54,
        "stems_margin": 4.91,
        "same_numbers": 2.16,
        "new_numbers": -4.25,
        "fragment": -3.45,
        "order": 4.27,
        "long": -1.22,
    },
    "sentence-transformers/all-MiniLM-L6-v2": {
        "bias": -11.66,
        "evidence_margin": 4.93,
        "stems_margin": 1.43,
        "same_numbers": 2.34,
        "new_numbers": -3.37,
        "fragment": -3.11,
        "cosine": 3.45,
        "reverse_cosine": 8.27,
        "crowding": -17.24,
    },
}
