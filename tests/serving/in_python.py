"""Each signature's answer, as a user of the Python model would get it."""

import re

import pandas as pd

from tfgraphrec.serving.pipeline import PADDING_SCORE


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

    def recommend(self, **inputs):
        rows = zip(*inputs.values(), strict=True)
        return self._lists(self._page(dict(zip(inputs, row, strict=True))) for row in rows)

    def _page(self, row):
        def listed(name, count=None):
            return list(row[name])[: row[f"{count or name}_count"]]

        options = {"exclude": listed("exclude"), "where": {}, "max_per": {}}
        options["candidates"] = None if row["candidates_count"] < 0 else listed("candidates")
        for rule in listed("rules"):
            column, sign, value = re.split("([<>]?=)", rule.removeprefix("max_per:"))
            if rule.startswith("max_per:"):
                options["max_per"][column] = int(value)
            elif sign == "=":
                options["where"].setdefault(column, []).append(value)
            else:
                bounds = None, float(value)
                options["where"][column] = bounds if sign == "<=" else bounds[::-1]
        if row["similar_to"]:
            similar = self._model.similar_items(row["similar_to"], self._k, **options)
            return similar.assign(item=similar["similar"], source="model")
        columns = {
            "item": "events",
            "rating": "event_ratings",
            "time": "event_times",
            "event": "event_kinds",
        }
        events = {column: listed(name, "events") for column, name in columns.items() if name in row}
        user = row["user_id"] or "anonymous"
        history = pd.DataFrame(events).assign(user=user) if row["events_count"] else None
        return self._model.recommend(
            user, self._k, history=history, exclude_seen=row["exclude_seen"], **options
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
