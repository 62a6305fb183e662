from genx_metric import demo
from tests.support import demo_texts

CORPUS = demo_texts(demo.CORPUS)
HELD_OUT = demo_texts(demo.HELD_OUT)
PREDICTIONS = [CORPUS[0].replace("Forty", "Sixty"), HELD_OUT[0], CORPUS[1]]
FAST = "--corpus train.txt --encoder tfidf"
