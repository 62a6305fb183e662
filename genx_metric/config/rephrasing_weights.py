"""The rephrasing score's weights, by encoder. scripts/fit_rephrasing.py writes them."""

WEIGHTS: dict[str, dict[str, float]] = {
    "lexical": {
        "bias": -7.21,
        "evidence_margin": 5.12,
        "stems_margin": 3.66,
        "same_numbers": 1.32,
        "new_numbers": -2.15,
        "fragment": -4.02,
        "is_code": -1.01,
        "code_margin": 10.96,
        "order": 7.12,
        "long": -0.71,
    },
    "sentence-transformers/all-MiniLM-L6-v2": {
        "bias": -12.88,
        "evidence_margin": 4.15,
        "stems_margin": 2.45,
        "same_numbers": 1.11,
        "new_numbers": -2.05,
        "fragment": -3.78,
        "is_code": 0.66,
        "code_margin": 5.49,
        "cosine": 6.49,
        "reverse_cosine": 7.62,
        "crowding": -9.95,
    },
}
