"""One question of each kind that a model of the sample shop answers, through its public verbs.

A fixture's answers.json holds what the release that wrote the save said. So a question never
changes, and nothing here depends on how the sample shop is generated today.
"""

import pandas as pd

import tfgraphrec as gr

K = 5
USERS, ITEMS = ["u000", "u003", "u007", "u011"], ["sku-001", "sku-004", "sku-009", "sku-000"]
PAIRS = pd.DataFrame({"user": [*USERS, "nobody", "u005"], "item": [*ITEMS, "sku-002", "nothing"]})
HISTORY = pd.DataFrame(
    {
        "user": ["ann", "ann", "ann", "bob"],
        "item": ["sku-002", "sku-005", "sku-007", "sku-003"],
        "rating": [5, 2, 4, 4],
    }
)
VISITORS = pd.DataFrame({"user": ["ann", "bob"], "age": [31, 58], "region": ["harbour", None]})
NEW_ITEMS = pd.DataFrame(
    {
        "item": ["new-0", "new-1"],
        "title": ["Sturdy tent and stove set", "Classic guitar"],
        "category": ["camping", "music"],
        "tags": ["outdoor|new", "sale"],
        "price": [24.5, 120.0],
    }
)
NEW_PAIRS = pd.DataFrame({"user": USERS, "item": ["new-0", "new-1"] * 2})


def _lists(table):
    """Per user or item, its list as [id, score]."""
    owner, listed = table.columns[:2]
    return {x: rows[[listed, "score"]].to_numpy().tolist() for x, rows in table.groupby(owner)}


def _timed_scores(model):
    """Half a minute after each user's first rating."""
    first = model.data.interactions.groupby("user")["time"].min()[USERS]
    pairs = PAIRS[: len(USERS)].assign(time=first.to_numpy() + 30)
    return model.predict(pairs).tolist()


QUESTIONS = {
    "scores": lambda model: model.predict(PAIRS).tolist(),
    "timed_scores": _timed_scores,
    "new_item_scores": lambda model: model.predict(NEW_PAIRS, items=NEW_ITEMS).tolist(),
    "user_embeddings": lambda model: model.embeddings("user").loc[USERS].to_numpy().tolist(),
    "item_embeddings": lambda model: model.embeddings("item").loc[ITEMS].to_numpy().tolist(),
    "lists": lambda model: _lists(model.recommend([*USERS, "nobody"], K)),
    "lists_with_seen": lambda model: _lists(model.recommend(USERS, K, exclude_seen=False)),
    "history_lists": lambda model: _lists(model.recommend(history=HISTORY, k=K)),
    "attribute_lists": lambda model: _lists(model.recommend(attributes=VISITORS, k=K)),
    "similar_items": lambda model: _lists(model.similar_items(ITEMS, K)),
}


def all_answers(model):
    """By question, but for those that this kind of model refuses."""
    answers = {}
    for name, ask in QUESTIONS.items():
        try:
            answers[name] = ask(model)
        except (gr.DataError, TypeError) as refusal:
            print(f"{model.name} has no {name}: {refusal}")
    return answers
