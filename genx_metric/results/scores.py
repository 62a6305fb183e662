"""What each score means, in a line, for every view that shows scores."""

MEANINGS = {
    "distinctiveness": "Mean distance to the nearest corpus sentence. 0 means copied.",
    "diversity": "Source documents per sentence. Low means much from one source.",
    "copied_fraction": "Share of words that stand in long runs found in the corpus.",
    "memorized_rate": "Share of predictions judged to be copies, whole or in part.",
    "copying_z": "Distinctiveness against that of human text. Below -3 means copying.",
    "empty_rate": "Share of predictions with no words, which the means leave out.",
    "bleu": "Precision of runs of 1 to 4 words against the references.",
    "rouge1": "Overlap of single words with the best reference.",
    "rouge2": "Overlap of word pairs with the best reference.",
    "rougeL": "Longest word sequence shared with the best reference.",
    "rougeLsum": "The same as rougeL, taken line by line.",
    "meteor": "Overlap with the best reference, with stems, synonyms and order.",
    "Bleu_1": "COCO toolkit: precision of single words against the references.",
    "Bleu_2": "COCO toolkit: precision of runs of 1 to 2 words.",
    "Bleu_3": "COCO toolkit: precision of runs of 1 to 3 words.",
    "Bleu_4": "COCO toolkit: precision of runs of 1 to 4 words.",
    "ROUGE_L": "COCO toolkit: longest sequence of words shared with a reference.",
    "METEOR": "COCO toolkit: Meteor 1.5, counting stems, synonyms and paraphrases.",
}
