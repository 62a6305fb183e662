"""The rephrasing score's weights, by encoder. scripts/fit_rephrasing.py writes them."""

WEIGHTS: dict[str, dict[str, float]] = {
    "code": {
        "bias": -5.68,
        "evidence_margin": 2.32,
        "code_margin": 5.63,
        "order": 12.34,
    },
    "lexical": {
        "bias": -6.52,
        "evidence_margin": 5.5,
        "stems_margin": 3.96,
        "same_numbers": 2.15,
        "new_numbers": -3.13,
        "lost_numbers": -2.24,
        "fragment": -3.38,
        "order": 4.52,
        "long": -0.91,
    },
    "sentence-transformers/all-MiniLM-L6-v2": {
        "bias": -7.5,
        "evidence_margin": 4.43,
        "stems_margin": 1.29,
        "same_numbers": 2.25,
        "new_numbers": -2.69,
        "lost_numbers": -1.82,
        "fragment": -2.59,
        "cosine_margin": 8.07,
        "reverse_cosine": 4.98,
        "parallel": 1.12,
        "crowding": -15.86,
    },
}
