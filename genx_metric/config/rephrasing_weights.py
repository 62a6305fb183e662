"""The rephrasing score's weights, by encoder. scripts/fit_rephrasing.py writes them."""

WEIGHTS: dict[str, dict[str, float]] = {
    "code": {
        "bias": -5.69,
        "evidence_margin": 2.25,
        "code_margin": 5.61,
        "order": 12.43,
    },
    "lexical": {
        "bias": -6.55,
        "evidence_margin": 5.43,
        "stems_margin": 4.39,
        "same_numbers": 2.19,
        "new_numbers": -4.12,
        "fragment": -3.44,
        "order": 4.56,
        "long": -1.41,
    },
    "sentence-transformers/all-MiniLM-L6-v2": {
        "bias": -11.71,
        "evidence_margin": 4.67,
        "stems_margin": 1.51,
        "same_numbers": 2.18,
        "new_numbers": -3.38,
        "fragment": -2.98,
        "cosine": 3.12,
        "reverse_cosine": 8.62,
        "parallel": 1.36,
        "crowding": -17.97,
    },
}
