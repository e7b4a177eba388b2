"""Each signature's answer, as a user of the Python model would get it."""

import pandas as pd
from tfgraphrec.serving.answers import PADDING_SCORE


class InPython:
    """One method for each signature, with its name, inputs and outputs."""

    def __init__(self, model, k):
        self._model, self._k = model, k

    def __call__(self, signature, **inputs):
        return getattr(self, signature)(**inputs)

    def serving_default(self, user_id):
        return self._lists(self._model.recommend(user, self._k) for user in user_id)

    def score(self, user_id, item_id, **time):
        pairs = pd.DataFrame({"user": user_id, "item": item_id, **time})
        return {"score": self._model.predict(pairs)}

    def recommend_filtered(self, user_id, exclude, count, tag):
        return self._lists(
            self._model.recommend(user, self._k, exclude=exclude[row][: count[row]], tag=tag[row])
            for row, user in enumerate(user_id)
        )

    def recommend_from_history(self, item_id, count, tag, **fields):
        def history(row):
            own = {name: values[row] for name, values in fields.items()}
            return pd.DataFrame({"user": "visitor", "item": item_id[row], **own})[: count[row]]

        return self._lists(
            self._model.recommend(history=history(row), k=self._k, tag=tag[row])
            for row in range(len(count))
        )

    def recommend_from_attributes(self, **features):
        visitors = _newcomers("user", features)
        return self._lists(
            self._model.recommend(attributes=visitors.iloc[[row]], k=self._k)
            for row in visitors.index
        )

    def score_new_items(self, user_id, **features):
        items = _newcomers("item", features)
        pairs = pd.DataFrame({"user": user_id, "item": items["item"]})
        return {"score": self._model.predict(pairs, items=items)}

    def similar_items(self, item_id):
        return self._lists(
            self._model.similar_items(item, self._k)[["similar", "score"]].rename(
                columns={"similar": "item"}
            )
            for item in item_id
        )

    def embed_users(self, user_id):
        return {"embedding": self._model.embeddings("user").loc[user_id].to_numpy()}

    def embed_items(self, item_id):
        return {"embedding": self._model.embeddings("item").loc[item_id].to_numpy()}

    def _lists(self, tables):
        tables = list(tables)
        answer = {
            name: [[*table[column], *[padding] * (self._k - len(table))] for table in tables]
            for name, column, padding in [
                ("item_id", "item", ""),
                ("score", "score", PADDING_SCORE),
            ]
        }
        if "source" in tables[0]:
            answer["source"] = [table["source"][0] for table in tables]
        return answer


def _newcomers(side, features):
    table = pd.DataFrame({name.removeprefix(f"{side}_"): x for name, x in features.items()})
    return table.assign(**{side: [f"new-{row}" for row in table.index]})
