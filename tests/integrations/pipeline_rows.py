"""Model-written rows for the tests of pipelines: two leaks, a variant, and three clean ones."""

ITEM = (
    "Marisol bakes 48 almond biscuits every Thursday for the harbour market. She sells 17 of them "
    "to a ferry captain and gives 6 to her nephew. How many biscuits does Marisol carry home?"
)
OTHER_ITEM = "Which river flows through Vienna, Bratislava and Budapest?"
AGAINST = {"quiz": [ITEM, OTHER_ITEM]}

_EXCHANGES = {
    "clean": ("When did the boats come in?", "At noon, and the gulls followed them."),
    "asked": (ITEM, "She carries 25 home."),
    "variant": (ITEM.replace("48", "72").replace("17", "25"), "She carries 41 home."),
    "unanswered": ("Why do comets grow tails?", None),
    "answered": ("Write a quiz question about Europe.", OTHER_ITEM),
    "last": ("How do I keep plums from sinking in a cake?", "Dust them with flour first."),
}
RECORDS = [{"id": n, "text": asked, "answer": said} for n, (asked, said) in _EXCHANGES.items()]
CHATS = [
    {
        "id": name,
        "messages": [
            {"role": role, "content": content}
            for role, content in zip(("user", "assistant"), exchange, strict=True)
            if content
        ],
    }
    for name, exchange in _EXCHANGES.items()
]
KEPT = {"all": ["clean", "unanswered", "last"], "same": ["clean", "variant", "unanswered", "last"]}
"""The ids that stay under each `drop`."""
